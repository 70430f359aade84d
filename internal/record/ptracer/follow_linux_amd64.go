package ptracer

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/procfs"
)

// follower traces a recorded process's parent, and has the children that turn out
// to work for that process recorded too. It changes nothing in the parent, and
// leaves every stop uncollected, so it may end or die at any moment: the kernel
// then lets all its tracees go on, with their signals.
type follower struct {
	Kinship
	leader *target
	// images are the leader's, which workers get at the same addresses.
	images   []*image
	arrivals *net.UnixConn
	register func(*target)

	children   map[int]*child
	prepared   chan *adoption
	quit, done chan struct{}
	tid        int
	// met counts the workers so far.
	met int
}

// follow starts a follower, and returns the socket on which it announces workers.
func (t *target) follow(kin Kinship, register func(*target)) (*os.File, error) {
	t.unfollow()
	f := &follower{
		Kinship: kin, leader: t, register: register, children: map[int]*child{},
		prepared: make(chan *adoption), quit: make(chan struct{}), done: make(chan struct{}),
	}
	var err error
	if f.images, err = t.shareableImages(); err != nil {
		return nil, err
	}
	var theirs *os.File
	if f.arrivals, theirs, err = socketPair(); err != nil {
		return nil, err
	}
	seized := make(chan error, 1)
	go f.run(seized)
	if err := <-seized; err != nil {
		_ = theirs.Close()
		return nil, err
	}
	t.follower = f
	return theirs, nil
}

// unfollow returns once the parent and its children are free.
func (t *target) unfollow() {
	f := t.follower
	if f == nil {
		return
	}
	t.follower = nil
	close(f.quit)
	<-f.done
	for deadline := time.Now().Add(holdTime); time.Now().Before(deadline) && unix.Tgkill(os.Getpid(), f.tid, 0) == nil; {
		time.Sleep(100 * time.Microsecond)
	}
}

func (f *follower) run(seized chan<- error) {
	// Never unlocked: the end of this thread is what detaches, and it stops nobody.
	runtime.LockOSThread()
	f.tid = unix.Gettid()
	defer close(f.done)
	defer f.arrivals.Close()
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, unix.SIGCHLD)
	defer signal.Stop(stops)
	deadman, err := newDeadman()
	if err == nil {
		defer deadman.close()
		err = f.seize()
	}
	if seized <- err; err != nil {
		return
	}
	tick := time.NewTicker(2 * feedEvery)
	defer tick.Stop()
	for {
		deadman.feed()
		if !f.serveParent() {
			return
		}
		for _, c := range f.children {
			f.serveChild(c)
		}
		if f.met > f.Limit && !f.holdsWorker() {
			f.announce(arrival{Err: fmt.Sprintf("only the first %d are, to bound qtrace's memory", f.Limit)})
			return
		}
		select {
		case <-stops:
		case a := <-f.prepared:
			deadman.feed()
			f.adopt(a)
		case <-tick.C:
			if !f.leaderIsRecording() {
				return
			}
		case <-f.quit:
			return
		}
	}
}

func (f *follower) holdsWorker() bool {
	for _, c := range f.children {
		if !c.heldSince.IsZero() {
			return true
		}
	}
	return false
}

func (f *follower) seize() error {
	parent, err := procfs.Open(f.Parent)
	if err != nil {
		return err
	}
	defer parent.Close()
	// Its children must have the leader's code, and so its variables, at the same addresses.
	maps, err := parent.Maps()
	if err != nil {
		return explainRefusal(parent, err)
	}
	own, _ := f.leader.Maps()
	theirs, _ := maps.At(f.images[0].Text)
	if ours, _ := own.At(f.images[0].Text); !theirs.IsText() || theirs.Inode != ours.Inode {
		return fmt.Errorf("process %d was not forked from its parent, %d", f.leader.PID, f.Parent)
	}
	if err := ptrace(unix.PTRACE_SEIZE, f.Parent, 0, unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACESYSGOOD); err != nil {
		return explainRefusal(parent, err)
	}
	return nil
}

// leaderIsRecording is false once the client has died, stalled or asked it to stop.
func (f *follower) leaderIsRecording() bool {
	header, err := f.leader.read(f.leader.arena, layout.HeaderStop+4)
	return err == nil && word(header[layout.HeaderOwner:])&layout.OwnerDied == 0 && word(header[layout.HeaderStop:]) == uint32(layout.Running)
}

// serveParent sends the parent on from a stop, and reports whether it is still there.
func (f *follower) serveParent() bool {
	status, stopped, err := poll(f.Parent)
	if !stopped {
		return err == nil
	}
	if status>>eventShift == unix.PTRACE_EVENT_FORK {
		if pid, err := unix.PtraceGetEventMsg(f.Parent); err == nil {
			f.children[int(pid)] = &child{pid: int(pid)}
		}
	}
	resume(unix.PTRACE_CONT, f.Parent, status)
	return true
}

// resume sends a tracee on as if it were not traced. It fails only if that has
// died, which the next poll says.
func resume(request, pid int, status int32) {
	if status>>eventShift == unix.PTRACE_EVENT_STOP && unix.Signal(status&0xff) != unix.SIGTRAP {
		request = unix.PTRACE_LISTEN // someone has stopped it, and may continue it
	}
	_ = ptrace(request, pid, 0, signalOf(status))
}

// signalOf returns the signal that a stop holds up, or zero.
func signalOf(status int32) uintptr {
	if status == syscallStop || status>>eventShift != 0 {
		return 0
	}
	return uintptr(status)
}

// child is a new process that is still traced.
type child struct {
	pid   int
	stops int
	// unwanted says that it is let go at its next stop.
	unwanted bool
	// heldSince is when it was found to be a worker. It stays stopped until adopted.
	heldSince time.Time
}

const (
	// maxStops ends the wait for a child that never says what it is.
	maxStops = 1000
	// maxPreparation and adoptionTime together keep a worker's pause under a second.
	maxPreparation = 550 * time.Millisecond
	adoptionTime   = 400 * time.Millisecond
)

// serveChild steps a child from one system call to the next until it says what
// it is. A breakpoint would be quicker, but would kill it if we died.
func (f *follower) serveChild(c *child) {
	if !c.heldSince.IsZero() {
		if time.Since(c.heldSince) < maxPreparation {
			return
		}
		c.heldSince, c.unwanted = time.Time{}, true
		f.announce(arrival{Err: errWorkerWaited.Error()})
	}
	status, stopped, err := poll(c.pid)
	if err != nil {
		// Its parent hears of its exit only once we have collected that.
		_, _ = unix.Wait4(c.pid, nil, unix.WNOHANG|unix.WALL|unix.WNOTHREAD, nil)
		delete(f.children, c.pid)
	}
	if !stopped {
		return
	}
	if c.stops++; c.stops == 1 {
		_ = unix.PtraceSetOptions(c.pid, unix.PTRACE_O_TRACESYSGOOD) // its own children are not our concern
	}
	if status == syscallStop && !c.unwanted {
		known, worker := f.identify(c.pid)
		if worker {
			f.met++
		}
		if worker && f.met <= f.Limit && f.leaderIsRecording() {
			c.heldSince = time.Now()
			go f.prepare(c)
			return
		}
		c.unwanted = known || c.stops > maxStops
	}
	if !c.unwanted {
		resume(unix.PTRACE_SYSCALL, c.pid, status)
	} else if ptrace(unix.PTRACE_DETACH, c.pid, 0, signalOf(status)) == nil {
		delete(f.children, c.pid)
	}
}

var errWorkerWaited = errors.New("a worker would have had to wait too long for the recorder; try again when the machine is less busy")

// identify says whether a stopped child has shown what it is, and whether that is a worker of the leader's.
func (k Kinship) identify(pid int) (known, worker bool) {
	peek := func(addr uint64, size int) []byte {
		data := make([]byte, size)
		_, _ = unix.PtracePeekData(pid, uintptr(addr), data) // what cannot be read stays zero
		return data
	}
	if entry := long(peek(k.Entry, 8)); entry != 0 {
		for offset, want := range k.Fields {
			if string(peek(entry+offset, len(want))) != want {
				return true, false
			}
		}
		return true, true
	}
	for _, addr := range k.Others {
		if long(peek(addr, 8)) != 0 {
			return true, false
		}
	}
	return false, false
}
