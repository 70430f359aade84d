package trace

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// How a column is stored after its first value.
const (
	columnConstant = iota
	columnDeltas
	columnSameDeltas // as an earlier column: a value that is handed from call to call
)

// columns arranges a chunk's words by path and slot. Each path has two groups
// of rows: its calls' arguments, and their results.
type columns struct {
	rows   []int32 // offsets into the chunk's words, by group and then in event order
	starts []int32 // where each group starts in rows, and then where the last ends
}

func (t *columns) arrange(p *paths) {
	t.starts = resize(t.starts, 2*len(p.list)+1)
	starts := t.starts
	var total int32
	for i, on := range p.list {
		starts[2*i], starts[2*i+1] = total, total+on.argRows
		total += on.argRows + on.resultRows
	}
	starts[2*len(p.list)] = total
	t.rows = resize(t.rows, int(total))
	rows := t.rows
	for _, place := range p.places {
		rows[starts[place.group]+place.row] = place.word
	}
}

// each visits the columns in file order. A column's values are words[row] for each of its rows.
func (t *columns) each(c *chunk, p *paths, visit func(words []uint64, rows []int32)) {
	for group := range 2 * len(p.list) {
		rows := t.rows[t.starts[group]:t.starts[group+1]]
		if len(rows) == 0 {
			continue
		}
		slots := 1
		if group%2 == 0 {
			slots = int(p.list[group/2].args)
		}
		for slot := range slots {
			visit(c.words[slot:], rows)
		}
	}
}

// columnEncoder writes one chunk's columns, and builds the filter of their values.
type columnEncoder struct {
	filter   filterBuilder
	distinct []uint64 // the deltas of every column written out in full
	written  map[uint64]writtenColumn
}

// writtenColumn is found by a hash of its deltas.
type writtenColumn struct {
	first      uint64
	start, end int // in distinct
	offset     int // of its deltas in the block
}

func (x *columnEncoder) reset() {
	if x.written == nil {
		x.written = map[uint64]writtenColumn{}
	}
	clear(x.written)
	clear(x.filter.words[:])
	x.distinct = x.distinct[:0]
}

func (x *columnEncoder) encode(e *encoder, words []uint64, rows []int32) {
	first := words[rows[0]]
	e.uint(first)
	x.filter.add(first)
	if rows = rows[1:]; len(rows) == 0 {
		return
	}
	if allEqual(words, rows, first) {
		e.byte(columnConstant)
		return
	}
	start := len(x.distinct)
	x.distinct = slices.Grow(x.distinct, len(rows))
	deltas := x.distinct[start : start+len(rows)]
	hash := gatherDeltas(deltas, words, rows, first)
	twin, ok := x.written[hash]
	if ok && slices.Equal(deltas, x.distinct[twin.start:twin.end]) {
		e.byte(columnSameDeltas)
		e.count(twin.offset)
		if first != twin.first {
			x.filter.addSums(first, deltas)
		}
		return
	}
	e.byte(columnDeltas)
	x.distinct = x.distinct[:start+len(rows)]
	x.written[hash] = writtenColumn{first, start, len(x.distinct), len(*e)}
	x.filter.addSums(first, deltas)
	e.deltas(deltas)
}

// warm reads through words in order, which the processor does far sooner than it fetches
// them by column from the cache of the processor that collected them.
//
//go:noinline
func warm(words []uint64) (sum uint64) {
	const perLine = 8
	for i := 0; i < len(words); i += perLine {
		sum += words[i]
	}
	return sum
}

func allEqual(words []uint64, rows []int32, v uint64) bool {
	for _, row := range rows {
		if words[row] != v {
			return false
		}
	}
	return true
}

func gatherDeltas(deltas, words []uint64, rows []int32, previous uint64) (hash uint64) {
	deltas, hash = deltas[:len(rows)], uint64(len(rows))
	for i, row := range rows {
		v := words[row]
		deltas[i] = v - previous
		hash = bits.RotateLeft64(hash, 7)*3 + v - previous
		previous = v
	}
	return hash
}

func (e *encoder) deltas(deltas []uint64) {
	n := len(*e)
	out := slices.Grow(*e, len(deltas)*binary.MaxVarintLen64)
	out = out[:cap(out)]
	for _, delta := range deltas {
		n = putNumber(out, n, zigzag(delta))
	}
	*e = out[:n]
}

// columnDecoder reads one chunk's columns.
type columnDecoder struct {
	*decoder
	block []byte // all of the decoder's input
}

func (d columnDecoder) decode(words []uint64, rows []int32) {
	first := d.uint()
	words[rows[0]] = first
	if rows = rows[1:]; len(rows) == 0 {
		return
	}
	switch d.upTo(columnSameDeltas) {
	case columnConstant:
		for _, row := range rows {
			words[row] = first
		}
	case columnDeltas:
		d.take(d.scatterSums(d.rest, words, rows, first))
	case columnSameDeltas:
		earlier := d.block[:len(d.block)-len(d.rest)]
		d.scatterSums(earlier[d.index(len(earlier)):], words, rows, first)
	}
}

// scatterSums fills rows with the running sum of the deltas in in, and returns their size in bytes.
func (d columnDecoder) scatterSums(in []byte, words []uint64, rows []int32, sum uint64) uint64 {
	n := 0
	for _, row := range rows {
		var delta uint64
		if delta, n = getNumber(in, n); n < 0 {
			d.fail()
			return 0
		}
		sum += unzigzag(delta)
		words[row] = sum
	}
	return uint64(n)
}
