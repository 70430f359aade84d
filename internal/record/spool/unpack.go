package spool

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"unsafe"

	"github.com/qtrace/qtrace/internal/record/layout"
)

// Record is one record as 64-bit words. Those past its size mean nothing.
type Record [(layout.MaxRecordSize + unitSize - 1) / unitSize * unitSize / 8]uint64

// Tag returns the record's tag.
func (r *Record) Tag() layout.Tag { return layout.Tag(r[0]) }

// SP returns the low half of the stack pointer.
func (r *Record) SP() uint32 { return uint32(r[0] >> 32) }

// Word returns the eight bytes at an offset.
func (r *Record) Word(offset int) uint64 { return r[offset/8] }

// Words returns the record from an offset to its end.
func (r *Record) Words(offset int) []uint64 { return r[offset/8 : r.Tag().Size()/8] }

// Bytes returns the whole record.
func (r *Record) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(r)), r.Tag().Size()) }

// Unpacker reverses one thread's Packer.
type Unpacker struct {
	model
	record Record
}

var errDamaged = errors.New("the spool file is damaged")

// Unpack calls visit with each record in packed, which holds whole records, and with
// its instruction count: the record's own is relative. It is valid during the call.
func (u *Unpacker) Unpack(packed []byte, visit func(r *Record, count uint64)) error {
	for len(packed) > 0 {
		var r *Record
		if r, packed = u.unit(packed); r == nil {
			return errDamaged
		}
		u.advance(r[0])
		if r.Tag().Size() > unitSize {
			if r, packed = u.long(r, packed); r == nil {
				return errDamaged
			}
		}
		u.count += r.Word(layout.RecordCount)
		visit(r, u.count)
	}
	return nil
}

// unit brings the current context's unit up to date, or returns nil.
func (u *Unpacker) unit(packed []byte) (unit *Record, rest []byte) {
	if len(packed) < 2 {
		return nil, nil
	}
	words, at := &u.units[u.context%(1<<contextBits)], 2
	for changed := binary.LittleEndian.Uint16(packed); changed != 0; changed &= changed - 1 {
		if len(packed) < at+4 {
			return nil, nil
		}
		words[bits.TrailingZeros16(changed)%unitWords] = binary.LittleEndian.Uint32(packed[at:])
		at += 4
	}
	return (*Record)(unsafe.Pointer(words)), packed[at:]
}

// long gathers a record of several units.
func (u *Unpacker) long(unit *Record, packed []byte) (r *Record, rest []byte) {
	const words = unitSize / 8
	for at := 0; unit != nil; at += words {
		*(*[words]uint64)(u.record[at:]) = [words]uint64(unit[:])
		if (at+words)*8 >= u.record.Tag().Size() {
			return &u.record, packed
		}
		unit, packed = u.unit(packed)
		u.advance(u.record[0])
	}
	return nil, nil
}
