// Package spool holds records between the ring and the trace.
//
// A busy thread logs gigabytes a second, far faster than a trace can be encoded,
// and whatever the ring cannot absorb the target feels. So records are only
// packed, in a few nanoseconds each, and queued on disk; they are encoded when
// there is time.
//
// Packing relies on programs repeating themselves. A record, with its count made
// relative to the one before, is cut into units of 64 bytes. Each is compared
// with the unit that last followed the same few tags and stack pointers, and
// written as a 16-bit mask of the 32-bit words that differ, then those words.
package spool

import (
	"encoding/binary"
	"unsafe"

	"github.com/qtrace/qtrace/internal/record/layout"
)

const (
	unitSize  = 64
	unitWords = unitSize / 4

	// The context is a hash of the last contextBits/contextShift units.
	contextBits  = 12
	contextShift = 3
	contextMix   = 0x9e3779b97f4a7c15

	// Overrun is how far past a record's end packing may read.
	Overrun = unitSize
)

// MaxPacked bounds what n bytes of records pack to, with the room that packing needs to work.
func MaxPacked(n int) int {
	// At worst each smallest record becomes a whole unit.
	return (n+layout.MaxRecordSize)/layout.HeaderSize*(2+unitSize) + unitSize
}

// model is what the packer and unpacker of one thread both know.
type model struct {
	units   [1 << contextBits][unitWords]uint32
	_       Record // so that any unit can be read as the start of one
	context uint64
	count   uint64
}

// advance moves to the context after a unit of the record that starts with head.
func (m *model) advance(head uint64) {
	m.context = (m.context<<contextShift ^ head*contextMix>>(64-contextBits)) & (1<<contextBits - 1)
}

// Packer packs one thread's records.
type Packer struct {
	model
	calls uint64
}

// Calls returns how many of the records packed so far began a call.
func (p *Packer) Calls() uint64 { return p.calls }

// Pack appends to dst the records of src that start before limit, up to the first
// that is incomplete, and returns how many bytes of src they take. src must extend
// a largest record and Overrun past limit, and dst must have room for MaxPacked(limit).
func (p *Packer) Pack(dst, src []byte, limit int) (packed []byte, read int) {
	if limit <= 0 {
		return dst, 0
	}
	_ = src[limit+layout.MaxRecordSize+Overrun-1]
	out := dst[len(dst) : len(dst)+MaxPacked(limit)]
	written, read := routines[len(routines)-1](p, out, src, limit)
	return dst[:len(dst)+written], read
}

// routines are the ways to pack that this processor has, the fastest last. They may
// differ in what they make of a unit's words past the record's end.
var routines = []func(p *Packer, dst, src []byte, limit int) (written, read int){(*Packer).packPortable}

func (p *Packer) packPortable(dst, src []byte, limit int) (written, read int) {
	for read < limit {
		head := binary.LittleEndian.Uint64(src[read:])
		size := layout.Tag(head).Size()
		if size < layout.HeaderSize {
			break
		}
		p.calls += uint64(layout.Tag(head).Kind() & 1)
		for at := 0; at < size; at += unitSize {
			var unit [unitSize / 8]uint64
			copy((*[unitSize]byte)(unsafe.Pointer(&unit))[:], src[read+at:read+size])
			if at == 0 {
				unit[1], p.count = unit[1]-p.count, unit[1]
			}
			written += p.packUnit(dst[written:], (*[unitWords]uint32)(unsafe.Pointer(&unit)))
			p.advance(head)
		}
		read += size
	}
	return written, read
}

func (p *Packer) packUnit(dst []byte, unit *[unitWords]uint32) int {
	last := &p.units[p.context]
	var changed uint16
	n := 2
	for i, word := range unit {
		if word != last[i] {
			changed |= 1 << i
			binary.LittleEndian.PutUint32(dst[n:], word)
			n += 4
		}
	}
	*last = *unit
	binary.LittleEndian.PutUint16(dst, changed)
	return n
}
