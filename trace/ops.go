package trace

import (
	"encoding/binary"
	"math"
	"slices"
)

// An event starts with one byte: its op, and above that the instructions since
// the event before, or longStep when they follow as a number.
const (
	opBits   = 3
	longStep = 0xff >> opBits
)

func (e *encoder) events(c *chunk) {
	const largestEvent = 2 + binary.MaxVarintLen64 + binary.MaxVarintLen32
	events, n, previous := c.events, len(*e), c.startInstructions
	out := slices.Grow(*e, largestEvent*len(events))
	out = out[:cap(out)]
	for i := range events {
		ev := &events[i]
		kind, step := ev.op, ev.instructions-previous
		previous = ev.instructions
		if kind == opEnter && ev.flags != 0 {
			kind = opEnterFlagged
		}
		out[n] = byte(kind) | byte(min(step, longStep))<<opBits
		if n++; step >= longStep {
			n = putNumber(out, n, step-longStep)
		}
		switch kind {
		case opEnter, opValue:
			n = putNumber(out, n, uint64(ev.operand))
		case opEnterFlagged:
			out[n] = byte(ev.flags)
			n = putNumber(out, n+1, uint64(ev.operand))
		case opLeave:
			out[n] = byte(ev.flags >> 8)
			n++
		case opFloats:
			binary.LittleEndian.PutUint16(out[n:], uint16(ev.operand))
			n += 2
		}
	}
	*e = out[:n]
}

// events reads the ops. argCounts is by function.
func (d *decoder) events(c *chunk, argCounts []uint8) {
	in, n, at := d.rest, 0, c.startInstructions
	events := resize(c.events, min(len(in), maxChunkEvents))
	count, tally := 0, eventTally{depth: c.openDepth, least: c.openDepth}
	for ; uint(n) < uint(len(in)) && count < len(events); count++ {
		kind, step := op(in[n]&(1<<opBits-1)), uint64(in[n]>>opBits)
		if n++; step == longStep {
			if step, n = getNumber(in, n); step > math.MaxUint64-longStep {
				n = -1
			}
			step += longStep
		}
		if n < 0 || step > c.endInstructions-at || len(in)-n < fixedBytes[kind] {
			d.fail()
			return
		}
		at += step
		var flags Flags
		var operand uint64
		var words uint8
		switch kind {
		case opReturn:
			words = 1
			tally.end()
		case opEnterFlagged:
			kind, flags, n = opEnter, Flags(in[n]), n+1
			fallthrough
		case opEnter:
			if operand, n = getNumber(in, n); operand >= uint64(len(argCounts)) {
				n = -1
			} else if flags&StartedBefore == 0 {
				words = argCounts[operand]
			}
			tally.calls, tally.depth = tally.calls+1, tally.depth+1
		case opClock, opStall:
			c.readings = append(c.readings, reading{event: count})
		case opLeave:
			if flags, n = Flags(in[n])<<8, n+1; !validEnd(flags) {
				n = -1
			}
			tally.end()
		case opFloats:
			operand, n = uint64(binary.LittleEndian.Uint16(in[n:])), n+2
			tally.floats += int(Registers(operand >> 8).count())
		case opValue:
			if operand, n = getNumber(in, n); operand >= math.MaxInt32 {
				n = -1
			}
		}
		tally.words += int(words)
		e := &events[count]
		e.instructions, e.operand, e.flags, e.op, e.words = at, uint32(operand), flags, kind, words
	}
	c.events = events[:count]
	if d.take(uint64(n)); at != c.endInstructions || !c.fit(tally) {
		d.fail()
	}
}

// fixedBytes is how many bytes follow each op before any number.
var fixedBytes = [1 << opBits]int{opLeave: 1, opEnterFlagged: 1, opFloats: 2}

// eventTally is what a chunk's events add up to.
type eventTally struct{ depth, least, calls, words, floats int }

func (t *eventTally) end() {
	t.depth--
	t.least = min(t.least, t.depth)
}

// fit makes room for the words and floats that the events call for, and reports
// whether the events agree with the chunk's index entry.
func (c *chunk) fit(t eventTally) bool {
	c.words, c.floats = resize(c.words, t.words), resize(c.floats, t.floats)
	return t.calls == c.calls && t.least == c.leastDepth && t.depth == c.closeDepth
}

func (e *encoder) readings(c *chunk) {
	previous := c.from
	for _, r := range c.readings {
		e.duration(r.time - previous)
		previous = r.time
	}
}

func (d *decoder) readings(c *chunk) {
	now := c.from
	for i := range c.readings {
		elapsed := d.duration()
		if elapsed > c.to-now {
			d.fail()
			return
		}
		now += elapsed
		c.readings[i].time = now
	}
	if now != c.to {
		d.fail()
	}
}

func (e *encoder) floats(c *chunk) {
	for _, v := range c.floats {
		*e = binary.LittleEndian.AppendUint64(*e, v)
	}
}

func (d *decoder) floats(c *chunk) {
	if raw := d.take(8 * uint64(len(c.floats))); !d.bad {
		for i := range c.floats {
			c.floats[i] = binary.LittleEndian.Uint64(raw[8*i:])
		}
	}
}
