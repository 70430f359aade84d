package record

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/spool"
)

const (
	// queuedBatches is how many may be on their way to the spool.
	queuedBatches = 32

	// With fewer processors than spareProcessors, encoding would slow the process
	// or the drain, so it waits while rings fill faster than quietBytes a quietWindow.
	spareProcessors = 6
	quietWindow     = 20 * time.Millisecond
	quietBytes      = 4 << 20
)

// drain moves records from the rings towards the spool until recording stops.
func (r *Recording) drain() {
	batches, spare := make(chan batch, queuedBatches), make(chan []byte, queuedBatches)
	defer close(batches)
	for range queuedBatches {
		spare <- make([]byte, 0, maxBatch)
	}
	go r.spoolBatches(batches, spare)
	send := func(p *process, ring *ring) {
		next := <-spare
		batches <- batch{p.lane(ring.slot), ring.batch}
		ring.batch = next[:spool.BatchHeader]
	}

	window, inWindow := time.Now(), 0
	var live []*process
	var seen int
	var retiredCalls uint64
	for {
		final := r.stopped.Load()
		newcomers := r.roster.since(seen)
		live, seen = append(live, newcomers...), seen+len(newcomers)
		var taken int
		var calls uint64
		live = slices.DeleteFunc(live, func(p *process) bool {
			ended := p.ended.Load()
			n := p.drainRings(ended, send)
			if taken += n; n > 0 || !ended {
				calls += p.calls()
				return false
			}
			retiredCalls += p.calls()
			r.retire(p)
			batches <- batch{p.lane(endSlot), (<-spare)[:spool.BatchHeader]}
			return true
		})
		r.recorded.Store(retiredCalls + calls)
		if final && len(live) == 0 {
			return
		}
		inWindow += taken
		if time.Since(window) > quietWindow {
			r.mayEncode.Store(inWindow < quietBytes || runtime.GOMAXPROCS(0) >= spareProcessors)
			window, inWindow = time.Now(), 0
		}
		if taken < 1<<20 {
			// time.Sleep rounds up to a millisecond, in which an eighth of a ring can fill.
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 200_000}, nil)
		}
	}
}

// drainRings takes at most a batch from each ring, so that none waits long for its turn.
func (p *process) drainRings(final bool, send func(*process, *ring)) (taken int) {
	for len(p.rings) < p.arena.claimed() {
		ring := newRing(p.arena, len(p.rings)+1)
		tid := int(p.arena.word(ring.field(layout.SlotTID)).Load())
		if tid == 0 && !final {
			break // it is still claiming the slot
		}
		name, _ := p.ReadFile(fmt.Sprintf("task/%d/comm", tid)) // it may have exited
		p.threads[ring.slot].tid, p.threads[ring.slot].name = tid, strings.TrimSuffix(string(name), "\n")
		p.rings = append(p.rings, ring)
	}
	for _, ring := range p.rings {
		cursor, resting := ring.cursor()
		taken += ring.read(cursor, resting, final)
		if len(ring.batch) >= batchSize || len(ring.batch) > spool.BatchHeader && (resting || final) {
			send(p, ring)
		}
	}
	return taken
}

func (p *process) calls() (calls uint64) {
	for _, ring := range p.rings {
		calls += ring.packer.Calls()
	}
	return calls
}

// retire takes what is left in a drained process's arena, and frees a worker's.
func (r *Recording) retire(p *process) {
	if p.arena.word(layout.SlotBase(0)+layout.SlotCursor).Load() != 0 {
		r.out.AddLoss(lossLateStart, 1)
	}
	for _, ring := range p.rings {
		r.out.AddLoss(lossDamaged, ring.holes)
		r.out.AddLoss(lossStrayJumps, p.arena.long(ring.field(layout.SlotStrays)).Load())
		p.threads[ring.slot].instructions = p.arena.long(ring.field(layout.SlotCount)).Load()
	}
	p.rings = nil
	if p != r.leader {
		r.releasing.Go(func() {
			p.closeArena()
			p.Release()
		})
	}
}
