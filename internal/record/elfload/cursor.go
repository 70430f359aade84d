package elfload

import "bytes"

// cursor reads the numbers of notes and unwind tables. Once it has failed it
// yields zeros, so that a parser checks once, at its end.
type cursor struct {
	data   []byte
	addr   uint64 // where data is loaded
	failed bool
}

func (c *cursor) more() bool { return len(c.data) > 0 }

func (c *cursor) fail() { c.data, c.failed = nil, true }

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.fail()
		return nil
	}
	b := c.data[:n]
	c.data, c.addr = c.data[n:], c.addr+n
	return b
}

// part returns a cursor over the next n bytes, and skips them.
func (c *cursor) part(n uint64) cursor {
	addr := c.addr
	data := c.bytes(n)
	return cursor{data: data, addr: addr, failed: c.failed}
}

// uint reads a little-endian number of size bytes.
func (c *cursor) uint(size uint64) uint64 {
	var v uint64
	for i, b := range c.bytes(size) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

func (c *cursor) byte() byte { return byte(c.uint(1)) }

// text reads up to a zero byte.
func (c *cursor) text() []byte {
	text, _, _ := bytes.Cut(c.data, []byte{0})
	c.bytes(uint64(len(text)) + 1)
	return text
}

// leb reads a LEB128 number, and returns how many bits it was written with.
func (c *cursor) leb() (v uint64, bits int) {
	for {
		b := c.byte()
		v |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return v, bits
		}
	}
}

func (c *cursor) uleb() uint64 {
	v, _ := c.leb()
	return v
}

func (c *cursor) sleb() int64 {
	v, bits := c.leb()
	unused := max(64-bits, 0)
	return int64(v) << unused >> unused
}

// The DW_EH_PE pointer encodings: a format in the low four bits, and what the
// number is relative to in the next three.
const (
	formatMask    = 0x0f
	formatPointer = 0x00
	formatULEB    = 0x01
	formatUint16  = 0x02
	formatUint32  = 0x03
	formatUint64  = 0x04
	formatSLEB    = 0x09
	formatInt16   = 0x0a
	formatInt32   = 0x0b
	formatInt64   = 0x0c

	relativeToItself = 0x10
	omitted          = 0xff
)

// number reads a value in an encoding's format.
func (c *cursor) number(encoding byte) uint64 {
	switch encoding & formatMask {
	case formatPointer, formatUint64, formatInt64:
		return c.uint(8)
	case formatULEB:
		return c.uleb()
	case formatUint16:
		return c.uint(2)
	case formatUint32:
		return c.uint(4)
	case formatSLEB:
		return uint64(c.sleb())
	case formatInt16:
		return uint64(int16(c.uint(2)))
	case formatInt32:
		return uint64(int32(c.uint(4)))
	}
	c.fail()
	return 0
}

// pointer reads an address. Zero is null in every encoding.
func (c *cursor) pointer(encoding byte) uint64 {
	here := c.addr
	v := c.number(encoding)
	switch base := encoding &^ formatMask; {
	case base == 0 || v == 0:
		return v
	case base == relativeToItself:
		return here + v
	}
	c.fail() // x86-64 uses no other base
	return 0
}
