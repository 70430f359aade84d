package record

import (
	"fmt"
	"math"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/record/spool"
)

const (
	// Recording stops before the spool's disk has less free than the smaller of
	// these, since a server's log may share it.
	diskReserve      = 1 << 30
	diskReserveShare = 20 // one part in
	// closingRoom is for the chunks that are being encoded, and the summaries.
	closingRoom = 1 << 20

	// The spool may run this far ahead of the trace: so many times the room that
	// the trace has left, within bounds. Beyond that the process waits.
	backlogFactor = 8
	minBacklog    = 4 << 20
	maxBacklog    = 8 << 30

	// With fewer processors than spareProcessors, encoding would slow the process
	// or the drain, so it waits while rings fill faster than quietBytes a quietWindow.
	spareProcessors = 6
	quietWindow     = 20 * time.Millisecond
	quietBytes      = 4 << 20
)

// drain moves records from the rings to the spool until recording stops.
func (r *Recording) drain() {
	defer close(r.drained)
	window, inWindow := time.Now(), 0
	for {
		final := r.stopped.Load()
		taken, err := r.drainRings(final)
		if err != nil {
			r.cutShort(err.Error())
			return
		}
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

func (r *Recording) drainRings(final bool) (taken int, err error) {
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
				if err := r.spoolBatch(ring); err != nil {
					return taken, err
				}
			}
		}
		calls += ring.packer.Calls()
	}
	r.recorded.Store(calls)
	return taken, nil
}

func (r *Recording) spoolBatch(ring *ring) error {
	batch := ring.batch
	ring.batch = batch[:spool.BatchHeader]
	// A batch at a time, so that the process never waits long for the next block.
	for r.spool.Backlog() > r.backlogLimit() && !r.discarding.Load() && !r.stopped.Load() {
		r.mayEncode.Store(true)
		time.Sleep(time.Millisecond)
	}
	if r.discarding.Load() {
		return nil
	}
	if err := r.checkDisk(int64(len(batch))); err != nil {
		return err
	}
	if err := r.spool.Put(ring.slot, batch); err != nil {
		return fmt.Errorf("the spool could not be written: %w", err)
	}
	return nil
}

// diskRoom returns how much more may be written before the reserve.
func (r *Recording) diskRoom() int64 {
	total, free, err := r.spool.Space()
	if err != nil || total == 0 {
		return math.MaxInt64
	}
	return free - min(diskReserve, total/diskReserveShare)
}

// checkDisk fails unless there is room for size more bytes, and then to end the trace.
func (r *Recording) checkDisk(size int64) error {
	if r.diskRoom() < size+closingRoom {
		return fmt.Errorf("the disk that holds %s is nearly full, and the rest is left to other programs; free some space, or save the trace elsewhere with -o", r.options.SpoolDir)
	}
	return nil
}

// backlogLimit also keeps the spool to half of the disk's room, so that the trace has the rest.
func (r *Recording) backlogLimit() int64 {
	limit := int64(maxBacklog)
	if r.options.MaxSize != 0 {
		limit = min(limit, max(backlogFactor*min(r.options.MaxSize-r.out.Size(), maxBacklog), minBacklog))
	}
	return max(0, min(limit, r.diskRoom()))
}
