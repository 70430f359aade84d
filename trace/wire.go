package trace

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// encoder builds a run of fields.
type encoder []byte

func (e *encoder) uint(v uint64)            { *e = binary.AppendUvarint(*e, v) }
func (e *encoder) int(v int64)              { *e = binary.AppendVarint(*e, v) }
func (e *encoder) count(n int)              { e.uint(uint64(n)) }
func (e *encoder) duration(d time.Duration) { e.uint(uint64(d)) }
func (e *encoder) byte(b byte)              { *e = append(*e, b) }

func (e *encoder) bool(b bool) {
	if b {
		e.byte(1)
	} else {
		e.byte(0)
	}
}

func (e *encoder) bytes(b []byte) {
	e.count(len(b))
	*e = append(*e, b...)
}

func (e *encoder) string(s string) {
	e.count(len(s))
	*e = append(*e, s...)
}

func (e *encoder) strings(list []string) {
	e.count(len(list))
	for _, s := range list {
		e.string(s)
	}
}

// decoder reads a run of fields. After the first bad one it yields zeros and
// stays bad, so callers need to look only once, at the end.
type decoder struct {
	rest []byte
	bad  bool
	// following is how many records of a list come after this one, so that
	// their reader can make room for all at once.
	following int
}

func (d *decoder) fail() { d.rest, d.bad = nil, true }

// finished reports whether every byte was read, and read well.
func (d *decoder) finished() bool { return !d.bad && len(d.rest) == 0 }

func (d *decoder) uint() uint64 {
	v, n := getNumber(d.rest, 0)
	if n < 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) int() int64 { return int64(unzigzag(d.uint())) }

func (d *decoder) upTo(limit uint64) uint64 {
	v := d.uint()
	if v > limit {
		d.fail()
		return 0
	}
	return v
}

// index reads a position in a list of n items.
func (d *decoder) index(n int) int {
	v := d.uint()
	if v >= uint64(n) {
		d.fail()
		return 0
	}
	return int(v)
}

// count reads the length of a list whose items take at least a byte each.
func (d *decoder) count() int {
	n := d.uint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) duration() time.Duration { return time.Duration(d.upTo(math.MaxInt64)) }

func (d *decoder) byte() byte {
	if len(d.rest) == 0 {
		d.fail()
		return 0
	}
	b := d.rest[0]
	d.rest = d.rest[1:]
	return b
}

func (d *decoder) bool() bool { return d.upTo(1) == 1 }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) bytes() []byte  { return d.take(d.uint()) }
func (d *decoder) string() string { return string(d.bytes()) }

func (d *decoder) strings() []string {
	var list []string
	for range d.count() {
		list = append(list, d.string())
	}
	return list
}

// eachRecord calls read on each length-prefixed record of a list, and reports
// whether all were well formed. Fields that read leaves are from a later writer.
func eachRecord(list []byte, read func(*decoder)) bool {
	var record decoder
	for at := 0; at < len(list); record.following++ {
		size, start := getNumber(list, at)
		if start < 0 || size > uint64(len(list)-start) {
			return false
		}
		at = start + int(size)
	}
	for records := (decoder{rest: list}); record.following > 0 && !record.bad; {
		record.rest = records.bytes()
		record.following--
		read(&record)
	}
	return !record.bad
}

// putNumber and getNumber let the hottest loops keep their place in a
// register. Each returns the next place; getNumber's is negative on bad input.
func putNumber(out []byte, at int, v uint64) int {
	for ; v >= 0x80; v >>= 7 {
		out[at] = byte(v) | 0x80
		at++
	}
	out[at] = byte(v)
	return at + 1
}

func getNumber(in []byte, at int) (v uint64, next int) {
	for shift := uint(0); uint(at) < uint(len(in)) && shift < 64; shift += 7 {
		b := in[at]
		at++
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v, at
		}
	}
	return 0, -1
}

func zigzag(v uint64) uint64   { return v<<1 ^ uint64(int64(v)>>63) }
func unzigzag(v uint64) uint64 { return v>>1 ^ -(v & 1) }

// appendRecord appends what a record held to a list. When that is full it makes
// room for the records that follow, up to a bound, since they may be malformed.
func appendRecord[T any](list []T, item T, d *decoder) []T {
	const trusted = 1 << 15
	if len(list) == cap(list) {
		list = slices.Grow(list, 1+min(d.following, trusted+len(list)))
	}
	return append(list, item)
}

// resize returns n items of unspecified content, in the storage of s if it is large enough.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}
