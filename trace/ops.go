package trace

import (
	"encoding/binary"
	"math"
)

// An event starts with one byte: its op, and above that the instructions since
// the event before, or longStep when they follow as a number.
const (
	opBits   = 3
	longStep = 0xff >> opBits
)

func (e *encoder) events(c *chunk) {
	out, previous := []byte(*e), c.startInstructions
	for i := range c.events {
		ev := &c.events[i]
		kind, step := ev.op, ev.instructions-previous
		previous = ev.instructions
		if kind == opEnter && ev.flags != 0 {
			kind = opEnterFlagged
		}
		out = append(out, byte(kind)|byte(min(step, longStep))<<opBits)
		if step >= longStep {
			out = binary.AppendUvarint(out, step-longStep)
		}
		switch kind {
		case opEnter, opValue:
			out = binary.AppendUvarint(out, uint64(ev.operand))
		case opEnterFlagged:
			out = binary.AppendUvarint(append(out, byte(ev.flags)), uint64(ev.operand))
		case opLeave:
			out = append(out, byte(ev.flags>>8))
		case opFloats:
			out = append(out, byte(ev.operand), byte(ev.operand>>8))
		}
	}
	*e = out
}

// events reads the ops, and makes room for the words, readings and floats that
// they call for. It fails unless they agree with the chunk's index entry.
func (d *decoder) events(c *chunk, functions []Function) {
	at, depth, least := c.startInstructions, c.openDepth, c.openDepth
	calls, words, floats := 0, 0, 0
	for len(d.rest) > 0 && len(c.events) < maxChunkEvents {
		first := d.byte()
		step := uint64(first >> opBits)
		if step == longStep {
			step += d.upTo(math.MaxUint64 - longStep)
		}
		if step > c.endInstructions-at {
			d.fail()
		}
		at += step
		kind := op(first & (1<<opBits - 1))
		var flags Flags
		var operand uint32
		var count uint8
		switch kind {
		case opEnterFlagged:
			kind, flags = opEnter, Flags(d.byte())
			fallthrough
		case opEnter:
			f := d.uint()
			if f >= uint64(len(functions)) {
				d.fail()
				return
			}
			if operand = uint32(f); flags&StartedBefore == 0 {
				count = functions[f].Args.count()
			}
			calls++
			depth++
		case opReturn:
			count = 1
			depth--
		case opLeave:
			if flags = Flags(d.byte()) << 8; !validEnd(flags) {
				d.fail()
			}
			depth--
		case opClock, opStall:
			c.readings = append(c.readings, reading{event: len(c.events)})
		case opFloats:
			known, changed := d.byte(), d.byte()
			operand = uint32(known) | uint32(changed)<<8
			floats += int(Registers(changed).count())
		case opValue:
			operand = uint32(d.upTo(math.MaxInt32))
		}
		least = min(least, depth)
		words += int(count)
		c.events = append(c.events, event{})
		e := &c.events[len(c.events)-1]
		e.instructions, e.operand, e.flags, e.op, e.words = at, operand, flags, kind, count
	}
	if calls != c.calls || at != c.endInstructions || least != c.leastDepth || depth != c.closeDepth {
		d.fail()
	}
	c.words, c.floats = resize(c.words, words), resize(c.floats, floats)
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
