package replay

import (
	"bytes"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/spool"
	"github.com/qtrace/qtrace/trace"
)

// value gives the top frame something that was read from memory for it.
func (t *Thread) value(r *spool.Record) {
	f := t.functions.translated(r.Tag().Payload())
	spec, read := int(uint32(r.Word(layout.ValueSpec))), int(int32(r.Word(layout.ValueSpec)>>32))
	if f == nil || spec >= len(f.values) || r.Tag().Size() < layout.ValueData+f.values[spec].Size {
		t.Losses.Damaged++
		return
	}
	top, wanted := t.top(), f.values[spec]
	if top == nil || top.function != f {
		return // the call began before the recording
	}
	if wanted.AtReturn && top.valuesDue > 0 {
		top.valuesDue--
	}
	v := trace.Value{Spec: spec, Data: r.Bytes()[layout.ValueData:][:max(0, min(read, wanted.Size))]}
	if end := bytes.IndexByte(v.Data, 0); wanted.Kind == trace.Text && end >= 0 {
		v.Data = v.Data[:end]
	} else if read < wanted.Size {
		v.Data, v.Unreadable = nil, true
	} else {
		v.Truncated = wanted.Kind == trace.Text
	}
	t.out.Value(v)
}
