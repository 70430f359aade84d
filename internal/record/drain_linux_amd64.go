package record

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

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
	send := func(ring *ring) {
		next := <-spare
		batches <- batch{ring.slot, ring.batch}
		ring.batch = next[:spool.BatchHeader]
	}

	window, inWindow := time.Now(), 0
	for {
		final := r.stopped.Load()
		taken := r.drainRings(final, send)
		if final && taken == 0 {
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

func (r *Recording) drainRings(final bool, send func(*ring)) (taken int) {
	for len(r.rings) < r.arena.claimed() {
		r.rings = append(r.rings, newRing(r.arena, len(r.rings)+1))
	}
	var calls uint64
	for _, ring := range r.rings {
		cursor, resting := ring.cursor()
		for full := true; full; {
			taken += ring.read(cursor, resting, final)
			full = len(ring.batch) >= batchSize
			if full || len(ring.batch) > spool.BatchHeader && (resting || final) {
				send(ring)
			}
		}
		calls += ring.packer.Calls()
	}
	r.recorded.Store(calls)
	return taken
}
