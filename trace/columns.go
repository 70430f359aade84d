package trace

import (
	"encoding/binary"
	"slices"
)

// How a column is stored after its first value.
const (
	columnConstant = iota
	columnDeltas
)

// columns arranges a chunk's words by path and slot. Each path has two groups
// of rows: its calls' arguments, and their results.
type columns struct {
	rows []int32 // offsets into the chunk's words, by group and then in event order
	ends []int32 // for each group, where it ends in rows
}

func (t *columns) arrange(c *chunk, p *paths) {
	t.ends = resize(t.ends, 2*len(p.list))
	var total int32
	for i, on := range p.list {
		t.ends[2*i] = total
		if on.args > 0 {
			total += on.argRows
		}
		t.ends[2*i+1] = total
		total += on.resultRows
	}
	t.rows = resize(t.rows, int(total))
	rows, next := t.rows, t.ends // each starts at its group's first row, and stops at its end
	offset, before := int32(0), int32(len(c.stack))
	for i, after := range p.after {
		if e := &c.events[i]; e.words > 0 {
			group := 2 * after
			if e.op == opReturn {
				group = 2*before + 1
			}
			rows[next[group]] = offset
			next[group]++
			offset += int32(e.words)
		}
		before = after
	}
}

// each visits the columns in file order. A column's values are words[row] for each of its rows.
func (t *columns) each(c *chunk, p *paths, visit func(words []uint64, rows []int32)) {
	var start int32
	for group, end := range t.ends {
		if start == end {
			continue
		}
		slots := 1
		if group%2 == 0 {
			slots = int(p.list[group/2].args)
		}
		for slot := range slots {
			visit(c.words[slot:], t.rows[start:end])
		}
		start = end
	}
}

// column writes one column and adds its values to the filter.
func (e *encoder) column(words []uint64, rows []int32, filter *filterBuilder) {
	previous := words[rows[0]]
	e.uint(previous)
	filter.add(previous)
	if rows = rows[1:]; len(rows) == 0 {
		return
	}
	same := 0
	for same < len(rows) && words[rows[same]] == previous {
		same++
	}
	if same == len(rows) {
		e.byte(columnConstant)
		return
	}
	e.byte(columnDeltas)
	n := len(*e)
	out := slices.Grow(*e, len(rows)*binary.MaxVarintLen64)
	out = out[:cap(out)]
	clear(out[n : n+same])
	n += same
	for _, row := range rows[same:] {
		v := words[row]
		filter.add(v)
		delta := zigzag(v - previous)
		for ; delta >= 0x80; delta >>= 7 {
			out[n] = byte(delta) | 0x80
			n++
		}
		out[n] = byte(delta)
		n++
		previous = v
	}
	*e = out[:n]
}

func (d *decoder) column(words []uint64, rows []int32) {
	v := d.uint()
	words[rows[0]] = v
	if rows = rows[1:]; len(rows) == 0 {
		return
	}
	if d.upTo(columnDeltas) == columnConstant {
		for _, row := range rows {
			words[row] = v
		}
		return
	}
	in, n := d.rest, 0
	for _, row := range rows {
		var delta uint64
		for shift := 0; ; shift += 7 {
			if n >= len(in) || shift > 63 {
				d.fail()
				return
			}
			b := in[n]
			n++
			delta |= uint64(b&0x7f) << shift
			if b < 0x80 {
				break
			}
		}
		v += unzigzag(delta)
		words[row] = v
	}
	d.rest = in[n:]
}
