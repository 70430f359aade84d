package record

import (
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/procfs"
	"github.com/qtrace/qtrace/internal/record/ptracer"
	"github.com/qtrace/qtrace/internal/record/replay"
)

// process is the leader or a worker. One goroutine attends to it, then the drain
// retires it, and last the encoder ends its threads.
type process struct {
	*ptracer.Target
	index int
	arena *arena

	modules []*module
	// unloaded are the images of modules that it no longer has.
	unloaded []layout.Image
	// refused are the libraries that cannot be recorded in it.
	refused []procfs.Mapping
	// ended says that it logs no more, and exited that it was a worker that ran to its end.
	ended  atomic.Bool
	exited bool

	space     *addressSpace
	functions *replay.Functions

	rings   []*ring
	threads [lanes]thread // by slot
}

// thread is filled in by the drain before the batches that need it.
type thread struct {
	tid          int
	name         string
	instructions uint64
	replayer     *replayer // the encoder's own
}

// A lane is a slot of a process, as the spool numbers it. An empty batch for
// endSlot follows all of that process's others.
const (
	lanes   = 1 + layout.MaxThreads
	endSlot = 0
)

func (p *process) lane(slot int) int { return p.index*lanes + slot }

// roster lists a recording's processes in order of start.
type roster struct {
	mu        sync.Mutex
	processes []*process
	// missed is the first reason for which workers were not recorded.
	missed error
}

func (r *roster) add(p *process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.index, r.processes = len(r.processes), append(r.processes, p)
}

func (r *roster) forget(p *process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes[p.index] = nil
}

func (r *roster) since(index int) []*process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.processes[index:])
}

// at returns nil for a process that has been forgotten.
func (r *roster) at(index int) *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	if index >= len(r.processes) {
		return nil
	}
	return r.processes[index]
}

func (r *roster) miss(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.missed == nil {
		r.missed = cause
	}
}

// install maps a module's image in the process and fills it, with the arena if this
// is the first. It frees the images of modules that have been unloaded.
func (p *process) install(m *module) error {
	memory, err := p.OpenFile("mem", os.O_RDONLY)
	if err != nil {
		return err
	}
	defer memory.Close()
	maps, err := p.Maps()
	if err != nil {
		return err
	}
	plan, err := planMemory(memory, maps, m)
	if err != nil {
		return err
	}
	if p.arena != nil {
		plan.Stale = p.unloaded
	}
	mapped, err := p.Map(plan)
	if err != nil {
		return err
	}
	defer mapped.Close()
	p.unloaded = nil
	if p.arena == nil {
		if err := ptracer.AllocateArena(mapped.ArenaFile); err != nil {
			return err
		}
		if p.arena, err = openArena(mapped.ArenaFile); err != nil {
			return fmt.Errorf("map the ring: %w; free some memory", err)
		}
		clear(p.arena.slot(1)) // brings its pages in
	}
	if err := fillImage(m, plan.Images[0].Image, mapped.Tables[0], mapped.Code[0]); err != nil {
		return fmt.Errorf("allocate the translation of %s: %w; free some memory", m.Name, err)
	}
	m.place, p.modules = plan.Images[0].Image, append(p.modules, m)
	return nil
}

func (p *process) closeArena() {
	if p.arena != nil {
		p.arena.close()
	}
}

func (p *process) placed() (modules []replay.Module) {
	for _, m := range p.modules {
		modules = append(modules, m.Module)
	}
	return modules
}

// attend answers a process's requests until it ends or the recording does.
func (r *Recording) attend(p *process) {
	const lookEvery = 5 * time.Millisecond
	for {
		p.exited = p != r.leader && !p.Alive()
		if p.exited || r.stopping.Load() {
			break
		}
		if r.cut.Load() {
			p.arena.stop()
		}
		requests := p.arena.awaitRequests(lookEvery)
		if requests&layout.RequestWorkers != 0 && p == r.leader {
			r.follow()
		}
		if requests&layout.RequestModules != 0 {
			r.addModules(p)
		}
		p.arena.word(layout.HeaderRequests).And(^requests)
	}
	r.conclude(p)
	p.ended.Store(true)
}

// conclude ends a process's recording, and says why if that had ended already.
func (r *Recording) conclude(p *process) {
	switch p.arena.stop() {
	case layout.StopAsked:
	case layout.StopRingFull:
		r.cutShort("qtrace fell behind for almost a second, so the process went on without it")
	case layout.StopNoSlot:
		r.cutShort(fmt.Sprintf("more than %d threads ran recorded code", layout.MaxThreads))
	default:
		r.cutShort("the process stopped the recording")
	}
	if p.exited {
		return
	}
	maps, err := p.Maps()
	// If this fails the process removes the doors itself, now that it has been asked to stop.
	_ = p.Disarm()
	if err != nil {
		return
	}
	if !slices.ContainsFunc(maps, isArena) && p.Alive() {
		r.cutShort("the process replaced its program, and the new one was not recorded")
		return
	}
	r.naming.Lock()
	defer r.naming.Unlock()
	p.space.update(maps, math.MaxInt64)
}
