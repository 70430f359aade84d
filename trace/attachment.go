package trace

import (
	"fmt"
	"slices"
)

// attachmentPart is the most of an attachment that one section holds.
const attachmentPart = 16 << 20

// Attach adds named data to the trace, such as what an analysis made of it. Of
// several with one name, the last counts. After Close it adds to the end of the
// file and completes that again; a Reader that is already open is not disturbed.
func (w *Writer) Attach(name string, data []byte) error {
	turn := make(chan struct{})
	defer close(turn)
	w.mu.Lock()
	previous, closed := w.lastTurn, w.closed
	w.lastTurn = turn
	w.mu.Unlock()
	<-previous
	if closed {
		_ = w.Close() // only to wait for it; its error is sticky
	}
	if err := w.Err(); err != nil {
		return err
	}
	for start := 0; start == 0 || start < len(data); start += attachmentPart {
		var record, list encoder
		record.string(name)
		record.bool(start > 0)
		record.bytes(data[start:min(start+attachmentPart, len(data))])
		list.bytes(record)
		w.file.writeList(attachmentSection, list)
	}
	if closed {
		w.file.writeDirectory()
	}
	w.fail(w.file.err)
	return w.Err()
}

// Attachment returns the data attached under a name, or nil if there is none.
func (r *Reader) Attachment(name string) ([]byte, error) {
	var data []byte
	err := r.readLists(attachmentSection, func(d *decoder) {
		if d.string() != name {
			return
		}
		if continues := d.bool(); !continues {
			data = []byte{}
		}
		data = append(data, d.bytes()...)
	})
	if err != nil {
		return nil, fmt.Errorf("read the attachment %q: %w", name, err)
	}
	return slices.Clip(data), nil
}
