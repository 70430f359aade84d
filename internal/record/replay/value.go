package replay

import (
	"bytes"
	"encoding/binary"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/spool"
	"github.com/qtrace/qtrace/internal/record/translate"
	"github.com/qtrace/qtrace/trace"
)

// heldBatch waits for its call to be the innermost, which alone can be given values.
type heldBatch struct {
	site, sp uint32
	depth    int
	values   int
	data     []byte
}

// heldBatches keeps the buffers of those that it drops, past its length.
type heldBatches []heldBatch

// maxHeld is more than a thread can have due at once.
const maxHeld = layout.BlockSize / layout.DueSize

func (h *heldBatches) hold(b heldBatch) {
	n := len(*h)
	switch {
	case n == maxHeld:
		return
	case n == cap(*h):
		*h = append(*h, heldBatch{})
	}
	*h = (*h)[:n+1]
	b.data = append((*h)[n].data[:0], b.data...)
	(*h)[n] = b
}

func (h *heldBatches) drop(done func(*heldBatch) bool) {
	all, kept := *h, 0
	for i := range all {
		if !done(&all[i]) {
			all[i], all[kept] = all[kept], all[i]
			kept++
		}
	}
	*h = all[:kept]
}

// batchOf returns those of a function's values that a batch holds, and the index of
// the first. It returns none if the batch does not fit them.
func batchOf(values []translate.Value, batch []byte) (held []translate.Value, first int) {
	if len(batch) < layout.BatchMissing {
		return nil, 0
	}
	first = int(binary.LittleEndian.Uint16(batch[layout.BatchFirst:]))
	end := first
	for end < len(values) && values[end].First == first {
		end++
	}
	if end == first || len(batch) < values[end-1].Offset+values[end-1].Size {
		return nil, 0
	}
	return values[first:end], first
}

// value finds the call that a batch was read for.
func (t *Thread) value(r *spool.Record) {
	number, sp, batch := r.Tag().Payload(), r.SP(), r.Bytes()[layout.HeaderSize:]
	if int(number) >= len(t.functions.sites) {
		t.Losses.Damaged++
		return
	}
	s := &t.functions.sites[number]
	values, _ := batchOf(s.Values, batch)
	switch {
	case len(values) == 0:
		t.Losses.Damaged++
	case values[0].AtReturn:
		t.valueAtReturn(s, heldBatch{sp: sp, values: len(values), data: batch})
	case s.Kind == translate.Import:
		// Those of a call that turned out to be of recorded code were never taken.
		t.early.drop(func(b *heldBatch) bool {
			return deeper(b.sp, sp) || b.sp == sp && (b.site != number || values[0].First == 0)
		})
		t.early.hold(heldBatch{site: number, sp: sp, data: batch})
	default:
		if top := t.top(); top != nil && top.function == s.function && top.sp == sp {
			t.giveBatch(batch)
		}
	}
}

// valueAtReturn gives a batch to the innermost call of a site that still lacks it.
// There is none if the call began before the recording.
func (t *Thread) valueAtReturn(s *site, b heldBatch) {
	f := s.function
	if s.Kind == translate.Import && s.last != nil && !s.last.inRecordedModule {
		f = s.last
	}
	for b.depth = len(t.frames); b.depth > 0 && !deeper(b.sp, t.frames[b.depth-1].sp); b.depth-- {
		call := &t.frames[b.depth-1]
		switch {
		case call.sp != b.sp || call.function != f || int(call.valuesDue)-t.late.valuesFor(b.depth) < b.values:
		case b.depth == len(t.frames):
			call.valuesDue -= uint8(b.values)
			t.giveBatch(b.data)
			return
		default:
			t.late.hold(b)
			return
		}
	}
}

func (h *heldBatches) valuesFor(depth int) (n int) {
	for i := range *h {
		if b := &(*h)[i]; b.depth == depth {
			n += b.values
		}
	}
	return n
}

// giveLate gives the top frame, which is returning, what was held for it.
func (t *Thread) giveLate() {
	missing := int(t.top().valuesDue)
	t.late.drop(func(b *heldBatch) bool {
		if b.depth == len(t.frames) {
			missing -= b.values
			t.giveBatch(b.data)
		}
		return b.depth >= len(t.frames)
	})
	t.Losses.ValuesUnread += uint64(max(missing, 0))
}

// giveEarly gives the top frame, a library call that has just begun, what was held for it.
func (t *Thread) giveEarly(site uint32) {
	sp := t.top().sp
	t.early.drop(func(b *heldBatch) bool {
		if b.site == site && b.sp == sp {
			t.giveBatch(b.data)
		}
		return b.sp == sp
	})
}

// giveBatch gives the top frame the values in a batch.
func (t *Thread) giveBatch(batch []byte) {
	values, first := batchOf(t.top().function.values, batch)
	if len(values) == 0 {
		t.Losses.Damaged++
	}
	for i := range values {
		wanted := &values[i]
		missing := int(binary.LittleEndian.Uint16(batch[layout.BatchMissing+2*i:]))
		v := trace.Value{Spec: first + i, Data: batch[wanted.Offset:][:max(0, wanted.Size-missing)]}
		if wanted.Kind == trace.Text {
			if end := bytes.IndexByte(v.Data, 0); end >= 0 {
				v.Data, missing = v.Data[:end], 0
			} else {
				v.Truncated = missing == 0
			}
		}
		if missing > 0 {
			v.Data, v.Unreadable = nil, true
		}
		t.out.Value(v)
	}
}
