package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/ptracer"
	"github.com/qtrace/qtrace/internal/record/replay"
	"github.com/qtrace/qtrace/internal/record/spool"
	"github.com/qtrace/qtrace/trace"
)

// patience is how long a full ring may block a thread, which could be holding a
// spinlock. With the time that leaving takes, it stays under a second.
const patience = 900 * time.Millisecond

// Helper is the process that holds ptrace.
type Helper = ptracer.Helper

// Launch starts cmd as a child of a helper, in a new session. Under Yama's default
// setting, only an ancestor may attach to a process. It takes the place of
// cmd.Start, and cmd.Wait returns once the command has exited.
func Launch(cmd *exec.Cmd) (*Helper, error) { return ptracer.Launch(cmd) }

// Recording is one recording of one process. Only Progress may be called
// concurrently with its other methods.
type Recording struct {
	options   Options
	out       *trace.Writer
	target    *ptracer.Target
	modules   []*module
	libraries *libraries
	arena     *arena
	spool     *spool.File
	clock     replay.Clock
	// cleanups release all the above, last first.
	cleanups []func()

	rings     []*ring           // the drain's own until drained
	replayers map[int]*replayer // by slot; the encoder's own until encoded
	stopTicks uint64

	drained, encoded chan struct{} // nil until Start
	stopped          atomic.Bool
	mayEncode        atomic.Bool
	cut, discarding  atomic.Bool
	recorded, saved  atomic.Uint64
}

// Prepare gets a process ready to be recorded into out. The process runs its own
// code until Start. Finish must follow.
func Prepare(ctx context.Context, pid int, out *trace.Writer, o Options) (*Recording, error) {
	o.SpoolDir = cmp.Or(o.SpoolDir, ".")
	r := &Recording{options: o, out: out, replayers: map[int]*replayer{}}
	if err := r.prepare(ctx, pid); err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

func (r *Recording) prepare(ctx context.Context, pid int) (err error) {
	began := now()
	if err := Supported(); err != nil {
		return err
	}
	if r.spool, err = spool.Create(r.options.SpoolDir); err != nil {
		return fmt.Errorf("make a spool file: %w; save the trace elsewhere with -o", err)
	}
	r.cleanups = append(r.cleanups, func() { _ = r.spool.Close() })
	if err := r.checkDisk(maxBatch); err != nil {
		return err
	}
	if err := r.lock(pid); err != nil {
		return err
	}
	maps, err := r.target.Maps()
	if err != nil {
		return err
	}
	exe, err := loadExecutable(r.target.Process, maps, r.options)
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // what translating used, before the rings and the encoder need theirs
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.install(exe); err != nil {
		return err
	}
	if err := r.target.Populate(); err != nil {
		return err
	}
	r.clock.NanosPerTick = nanosPerTick(began)
	r.arena.long(layout.HeaderPatience).Store(uint64(float64(patience) / r.clock.NanosPerTick))
	return nil
}

func (r *Recording) lock(pid int) (err error) {
	helper := r.options.Helper
	if helper == nil {
		if helper, err = ptracer.Start(); err != nil {
			return err
		}
		r.cleanups = append(r.cleanups, func() { _ = helper.Close() })
	}
	if r.target, err = helper.Lock(pid); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.target.Release)
	return checkTarget(r.target.Process)
}

// install maps the arena and the images in the process, and fills them.
func (r *Recording) install(m *module) error {
	memory, err := r.target.OpenFile("mem", os.O_RDONLY)
	if err != nil {
		return err
	}
	defer memory.Close()
	maps, err := r.target.Maps()
	if err != nil {
		return err
	}
	plan, err := planMemory(memory, maps, []*module{m})
	if err != nil {
		return err
	}
	if r.arena != nil {
		plan.Stale = nil
	}
	mapped, err := r.target.Map(plan)
	if err != nil {
		return err
	}
	defer mapped.Close()
	if r.arena == nil {
		if r.arena, err = openArena(mapped.ArenaFile); err != nil {
			return fmt.Errorf("allocate the ring: %w; free some memory", err)
		}
		r.cleanups = append(r.cleanups, r.arena.close)
	}
	if err := fillImage(m, plan.Images[0].Image, mapped.Tables[0], mapped.Code[0]); err != nil {
		return fmt.Errorf("allocate the translation of %s: %w; free some memory", m.Name, err)
	}
	m.Translation.Code, m.Translation.Targets, m.Translation.Outside = nil, nil, nil
	m.code, r.modules = plan.Images[0].Code, append(r.modules, m)
	return nil
}

// Start begins recording.
func (r *Recording) Start() error {
	r.addModules()
	memory, err := r.target.OpenFile("mem", os.O_RDONLY)
	if err != nil {
		return err
	}
	defer memory.Close()
	maps, err := r.target.Maps()
	if err != nil {
		return err
	}
	r.libraries = newLibraries(r.target.Process, memory, maps, r.modules, r.out)
	var patches []ptracer.Patch
	for _, m := range r.modules {
		patches = append(patches, m.patch())
	}
	r.awaitRest(50 * time.Millisecond)
	armed, err := r.target.Arm(patches)
	if err != nil {
		r.arena.stop()
		return err
	}
	r.clock.Zero = armed.Ticks
	missing := map[uint64]bool{}
	for _, addr := range armed.Doorless {
		missing[addr] = true
	}
	var modules []replay.Module
	for _, m := range r.modules {
		m.Doorless = missing
		described := m.describe(r.target.PID)
		m.ID = r.out.AddModule(described)
		r.libraries.addRecorded(m, described)
		modules = append(modules, m.Module)
	}
	r.drained, r.encoded = make(chan struct{}), make(chan struct{})
	go r.drain()
	go r.encode(replay.NewFunctions(r.out, modules, r.libraries))
	return nil
}

// Stop ends recording, and gives the process its own code back.
func (r *Recording) Stop() error {
	if r.drained == nil || r.stopped.Load() {
		return nil
	}
	r.awaitRest(250 * time.Millisecond)
	r.stopTicks = ticks()
	switch r.arena.stop() {
	case layout.StopAsked:
	case layout.StopRingFull:
		r.cutShort("qtrace fell behind for almost a second, so the process went on without it")
	case layout.StopNoSlot:
		r.cutShort(fmt.Sprintf("more than %d threads ran recorded code", layout.MaxThreads))
	default:
		r.cutShort("the process stopped the recording")
	}
	r.libraries.refresh()
	if !slices.ContainsFunc(*r.libraries.latest.Load(), isArena) && r.target.Alive() {
		r.cutShort("the process replaced its program, and the new one was not recorded")
	}
	// If this fails the process removes the doors itself, now that it has been asked to stop.
	_ = r.target.Disarm()
	r.stopped.Store(true)
	<-r.drained
	return nil
}

// awaitRest gives the process a while to go back to sleep, unless its log shows that
// it is busy. A server answers before it has finished, and its last few calls would
// otherwise be in some traces only.
func (r *Recording) awaitRest(longest time.Duration) {
	cursor := r.arena.word(layout.SlotBase(1) + layout.SlotCursor)
	began := cursor.Load()
	for deadline := time.Now().Add(longest); time.Now().Before(deadline) && cursor.Load()-began < layout.BlockSize; {
		if state := r.target.ThreadState(r.target.PID); state != 'R' && state != 'D' {
			return
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// cutShort ends recording early. What has been recorded is still saved.
func (r *Recording) cutShort(reason string) {
	r.arena.stop()
	r.cut.Store(true)
	r.out.Cut(reason)
}

// discard is cutShort that saves no more either.
func (r *Recording) discard(reason string) {
	r.cutShort(reason)
	r.discarding.Store(true)
}

// Finish stops recording, encodes what is left and releases everything. If ctx ends
// first, the trace keeps what has been encoded and is marked cut.
func (r *Recording) Finish(ctx context.Context) error {
	defer r.release()
	if r.drained == nil || r.cleanups == nil {
		return nil
	}
	err := r.Stop()
	select {
	case <-r.encoded:
	case <-ctx.Done():
		if r.Progress().Saved < r.Progress().Recorded {
			r.discard("saving was interrupted")
		}
		<-r.encoded
	}
	r.account()
	return errors.Join(err, r.out.Err())
}

func (r *Recording) release() {
	for i := len(r.cleanups) - 1; i >= 0; i-- {
		r.cleanups[i]()
	}
	r.cleanups = nil
}

// Progress says how far the recording has got.
func (r *Recording) Progress() Progress {
	return Progress{Recorded: r.recorded.Load(), Saved: r.saved.Load()}
}
