package record

import (
	"cmp"
	"errors"
	"time"

	"github.com/qtrace/qtrace/internal/record/replay"
	"github.com/qtrace/qtrace/internal/record/spool"
	"github.com/qtrace/qtrace/trace"
)

// replayer turns one slot's batches into calls.
type replayer struct {
	*replay.Thread
	out      *trace.ThreadWriter
	unpacker spool.Unpacker
}

// encode moves records from the spool to the trace until there can be no more.
func (r *Recording) encode() {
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
			if err := r.encodeBatch(buf); err != nil {
				r.discard(err.Error())
			}
		}
	}
}

func (r *Recording) encodeBatch(buf []byte) error {
	lane, records, err := r.spool.Get(buf)
	if err != nil {
		return err
	}
	p, slot := r.roster.at(lane/lanes), lane%lanes
	if p == nil {
		return errors.New("the spool is damaged")
	}
	r.naming.Lock()
	defer r.naming.Unlock()
	if slot == endSlot {
		r.endThreads(p)
		return nil
	}
	if limit := r.options.MaxSize; limit > 0 && r.saved.Load() > 0 && r.expectedSize()+int64(len(records))/4 > limit {
		return errors.New(CutAtMaxSize)
	}
	if err := r.checkDisk(-closingRoom / 2); err != nil { // a little after the drain gives up
		return err
	}
	// Processes get their first threads in the order in which they started.
	for ; r.opened <= p.index; r.opened++ {
		if earlier := r.roster.at(r.opened); earlier != nil {
			r.replayer(earlier, 1)
		}
	}
	t := r.replayer(p, slot)
	before := t.Calls
	if err := t.unpacker.Unpack(records, t.Record); err != nil {
		return err
	}
	r.saved.Add(t.Calls - before)
	return r.out.Err()
}

// expectedSize is a generous guess at the trace's size if it ended now: what is
// written, the calls that are still being encoded, and the summaries that close it.
func (r *Recording) expectedSize() int64 {
	const callsInFlight, bytesPerCall, bytesPerFunction, summaryShare = 80_000, 2, 100, 50
	const bytesPerWorker = 200 << 10 // for the call paths of its start
	written := r.out.Size() + bytesPerWorker*int64(max(r.opened-1, 0))
	return written + written/summaryShare + bytesPerCall*int64(min(r.saved.Load(), callsInFlight)) + bytesPerFunction*int64(r.catalog.Added())
}

func (r *Recording) replayer(p *process, slot int) *replayer {
	t := &p.threads[slot]
	if t.replayer != nil {
		return t.replayer
	}
	// The drain may not have met a worker's first thread yet, or only after its exit.
	described := trace.Thread{PID: p.PID, TID: p.PID, Name: r.leader.threads[1].name}
	if p == r.leader || slot > 1 {
		described.TID, described.Name = t.tid, cmp.Or(t.name, described.Name)
	}
	out := r.out.AddThread(described)
	t.replayer = &replayer{Thread: replay.NewThread(out, p.functions, r.clock), out: out}
	return t.replayer
}

// endThreads ends a process's calls, adds up what they lost, and forgets it.
func (r *Recording) endThreads(p *process) {
	for i := range p.threads {
		t := p.threads[i].replayer
		if t == nil {
			continue
		}
		if !p.exited && !r.cut.Load() {
			t.End(r.stopTicks, p.threads[i].instructions)
		}
		t.out.End()
		r.out.AddLoss(lossDamaged, t.Losses.Damaged)
		r.out.AddLoss(lossUntranslated, t.Losses.Untranslated)
		r.out.AddLoss(lossValuesUnread, t.Losses.ValuesUnread)
		r.out.AddLoss(lossReturnsUnseen, t.Losses.ReturnsUnseen)
	}
	r.roster.forget(p)
}

// account ends what the encoder has not, and adds up what was lost.
func (r *Recording) account() {
	all := r.roster.since(0)
	for _, p := range all {
		if p != nil {
			r.endThreads(p)
		}
	}
	generated, missed := r.catalog.Opaque()
	r.out.AddLoss(lossGenerated, generated)
	r.out.AddLoss(lossModuleCalls, missed)
	if workers := uint64(len(all) - 1); *r.awaited > workers {
		r.out.AddLoss(lossWorkers, *r.awaited-workers)
	}
}
