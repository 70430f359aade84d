package record

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/replay"
	"github.com/qtrace/qtrace/internal/record/spool"
	"github.com/qtrace/qtrace/trace"
)

// replayer turns one slot's batches into calls.
type replayer struct {
	*replay.Thread
	unpacker spool.Unpacker
}

// encode moves records from the spool to the trace until there can be no more.
func (r *Recording) encode(functions *replay.Functions) {
	defer close(r.encoded)
	buf := make([]byte, maxBatch)
	for !r.discarding.Load() {
		var drained bool
		select {
		case <-r.drained:
			drained = true
		default:
		}
		switch empty := r.spool.Backlog() == 0; {
		case empty && drained:
			return
		case empty || !drained && !r.mayEncode.Load():
			select {
			case <-r.drained:
			case <-time.After(2 * time.Millisecond):
			}
		default:
			if err := r.encodeBatch(functions, buf); err != nil {
				r.discard(err.Error())
			}
		}
	}
}

func (r *Recording) encodeBatch(functions *replay.Functions, buf []byte) error {
	slot, records, err := r.spool.Get(buf)
	if err != nil {
		return err
	}
	if limit := r.options.MaxSize; limit > 0 && r.saved.Load() > 0 && r.expectedSize(functions)+int64(len(records))/4 > limit {
		return errors.New(CutAtMaxSize)
	}
	if err := r.checkDisk(-closingRoom / 2); err != nil { // a little after the drain gives up
		return err
	}
	p := r.replayers[slot]
	if p == nil {
		p = &replayer{Thread: replay.NewThread(r.out.AddThread(r.describeThread(slot)), functions, r.clock)}
		r.replayers[slot] = p
	}
	before := p.Calls
	if err := p.unpacker.Unpack(records, p.Record); err != nil {
		return err
	}
	r.saved.Add(p.Calls - before)
	return r.out.Err()
}

// expectedSize is a generous guess at the trace's size if it ended now: what is
// written, the calls that are still being encoded, and the summaries that close it.
func (r *Recording) expectedSize(functions *replay.Functions) int64 {
	const callsInFlight, bytesPerCall, bytesPerFunction, summaryShare = 80_000, 2, 100, 50
	written := r.out.Size()
	return written + written/summaryShare + bytesPerCall*int64(min(r.saved.Load(), callsInFlight)) + bytesPerFunction*int64(functions.Added())
}

func (r *Recording) describeThread(slot int) trace.Thread {
	tid := int(r.arena.word(layout.SlotBase(slot) + layout.SlotTID).Load())
	name, _ := r.target.ReadFile(fmt.Sprintf("task/%d/comm", tid)) // it may have exited
	return trace.Thread{PID: r.target.PID, TID: tid, Name: strings.TrimSuffix(string(name), "\n")}
}

// account ends each thread's calls and adds up what was lost.
func (r *Recording) account() {
	if r.arena.word(layout.SlotBase(0)+layout.SlotCursor).Load() != 0 {
		r.out.AddLoss(lossLateStart, 1)
	}
	for _, ring := range r.rings {
		r.out.AddLoss(lossDamaged, ring.holes)
		r.out.AddLoss(lossStrayJumps, r.arena.long(ring.field(layout.SlotStrays)).Load())
		p := r.replayers[ring.slot]
		if p == nil {
			continue
		}
		if !r.cut.Load() {
			p.End(r.stopTicks, r.arena.long(ring.field(layout.SlotCount)).Load())
		}
		r.out.AddLoss(lossDamaged, p.Losses.Damaged)
		r.out.AddLoss(lossUntranslated, p.Losses.Untranslated)
		r.out.AddLoss(lossValuesUnread, p.Losses.ValuesUnread)
		r.out.AddLoss(lossReturnsUnseen, p.Losses.ReturnsUnseen)
	}
}
