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

// Unpack calls visit with each record in packed, which holds whole records. The
// record is valid during the call.
func (u *Unpacker) Unpack(packed []byte, visit func(*Record)) error {
	for len(packed) > 0 {
		for at := 0; at == 0 || at*8 < u.record.Tag().Size(); at += unitSize / 8 {
			if len(packed) < 2 {
				return errDamaged
			}
			changed := binary.LittleEndian.Uint16(packed)
			packed = packed[2:]
			unit := &u.units[u.context%(1<<contextBits)]
			for ; changed != 0; changed &= changed - 1 {
				if len(packed) < 4 {
					return errDamaged
				}
				unit[bits.TrailingZeros16(changed)%unitWords] = binary.LittleEndian.Uint32(packed)
				packed = packed[4:]
			}
			*(*[unitWords]uint32)(unsafe.Pointer(&u.record[at])) = *unit
			u.advance(u.record[0])
		}
		u.count += u.record[1]
		u.record[1] = u.count
		visit(&u.record)
	}
	return nil
}
