package trace

import (
	"math/bits"
	"slices"
)

// cursor holds one decoded chunk, and keeps its buffers for the next.
type cursor struct {
	reader *Reader
	loaded *indexedChunk // nil unless calls is complete
	chunk  chunk
	layout
	filter valueFilter

	calls  []callEvents
	floats []floatState // every state that the registers take, the first being unknown
	values []valueEvent // after an unused first
	later  []ending     // of the calls that the chunk leaves open, outermost first

	open        []int32
	body, block []byte
}

// callEvents says where in a cursor the parts of a call are.
type callEvents struct {
	parent                   uint64 // its sequence number
	depth                    int32
	enter, end               int32 // events; end is -1 for a call left open
	args, result             int32 // words
	floatsAtEnter, floatsEnd int32
	lastValue                int32 // zero for none
}

// valueEvent says where in a chunk's values one is.
type valueEvent struct {
	spec, offset int32
	previous     int32 // the same call's value before it, or zero
	count        int32 // of the call's values so far
}

func (r *Reader) takeCursor() *cursor {
	if k, ok := r.cursors.Get().(*cursor); ok {
		return k
	}
	return &cursor{reader: r}
}

func (k *cursor) release() { k.reader.cursors.Put(k) }

// load makes the calls that start in c available.
func (k *cursor) load(c *indexedChunk) error {
	if k.loaded == c {
		return nil
	}
	if err := k.decode(c); err != nil {
		return err
	}
	if !k.pairEvents() {
		return damaged("the parts of the chunk at byte %d disagree", c.offset)
	}
	k.later = resize(k.later, len(k.open))
	var misfit bool
	err := k.reader.eachEnding(c, c.position+1, c.closeDepth, c.leastDepth, func(depth int, end *ending) bool {
		k.later[depth-c.leastDepth] = *end
		f := k.function(&k.calls[k.open[depth-c.leastDepth]])
		misfit = slices.ContainsFunc(end.values, func(v Value) bool { return v.Spec >= len(f.Values) })
		return !misfit
	})
	if err != nil {
		return err
	}
	if misfit {
		return damaged("a call in the chunk at byte %d has a value that its function lacks", c.offset)
	}
	k.loaded = c
	return nil
}

// decode turns a chunk's sections back into what the writer collected.
func (k *cursor) decode(at *indexedChunk) error {
	r, c := k.reader, &k.chunk
	k.loaded = nil
	c.reset()
	c.chunkInfo = at.chunkInfo
	h, err := r.readHead(at)
	if err != nil {
		return err
	}
	if c.endings, err = h.decodeEndings(&c.chunkInfo); err != nil {
		return err
	}
	if err := h.decodeStack(c, len(r.functions)); err != nil {
		return err
	}
	s, err := r.source.expect(location{bodySection, h.end()}, k.body)
	if err != nil {
		return err
	}
	k.filter, k.body = h.filter, s.payload

	body := decoder{rest: s.payload}
	readBlock := func(read func(*decoder)) bool {
		k.block = body.unpack(k.block, streamExpansion)
		d := decoder{rest: k.block}
		read(&d)
		return !body.bad && d.finished()
	}
	ok := readBlock(func(d *decoder) { d.events(c, r.argCounts) }) &&
		readBlock(func(d *decoder) { d.readings(c) }) &&
		k.derive(c, r.functions) == nil &&
		readBlock(func(d *decoder) { k.columns.each(c, &k.paths, columnDecoder{d, d.rest}.decode) }) &&
		readBlock(func(d *decoder) { d.floats(c) })
	// Not a reused buffer: callers may keep the values of a call.
	if c.values = body.unpack(nil, streamExpansion); !ok || body.bad {
		return s.malformed()
	}
	return nil
}

// pairEvents matches enters with ends, and leaves the unmatched in k.open. It
// reports whether the events agree with the values and the head's endings.
func (k *cursor) pairEvents() bool {
	c := &k.chunk
	k.calls = resize(k.calls, c.calls)
	k.floats = append(slices.Grow(k.floats[:0], 1+len(c.floats)), floatState{})
	k.values = append(k.values[:0], valueEvent{})
	open, earlier := k.open[:0], c.stack
	values, floats := decoder{rest: c.values}, c.floats
	var started, word int32
	for i := range c.events {
		e := &c.events[i]
		switch e.op {
		case opEnter:
			call := &k.calls[started]
			call.parent, call.depth = 0, int32(len(earlier)+len(open))
			call.enter, call.end, call.args = int32(i), -1, word
			call.floatsAtEnter, call.lastValue = int32(len(k.floats)-1), 0
			if len(open) > 0 {
				call.parent = c.firstCall + uint64(open[len(open)-1])
			} else if len(earlier) > 0 {
				call.parent = earlier[len(earlier)-1].sequence
			}
			open = append(open, started)
			started++
		case opReturn, opLeave:
			if len(open) > 0 {
				call := &k.calls[open[len(open)-1]]
				call.end, call.result, call.floatsEnd = int32(i), word, int32(len(k.floats)-1)
				open = open[:len(open)-1]
				break
			}
			end := &c.endings[len(c.stack)-len(earlier)]
			if end.stamp != k.stamps[i] || end.instructions != e.instructions || end.flags != e.flags ||
				e.op == opReturn && end.result != c.words[word] {
				return false
			}
			earlier = earlier[:len(earlier)-1]
		case opFloats:
			k.floats = append(k.floats, k.floats[len(k.floats)-1])
			state := &k.floats[len(k.floats)-1]
			state.known = Registers(e.operand)
			for changed := uint8(e.operand >> 8); changed != 0; changed &= changed - 1 {
				state.values[bits.TrailingZeros8(changed)], floats = floats[0], floats[1:]
			}
		case opValue:
			if len(open) == 0 {
				return false
			}
			call, offset := &k.calls[open[len(open)-1]], len(c.values)-len(values.rest)
			if values.valueContent(0); int(e.operand) >= len(k.function(call).Values) {
				return false
			}
			k.values = append(k.values, valueEvent{int32(e.operand), int32(offset), call.lastValue, k.values[call.lastValue].count + 1})
			call.lastValue = int32(len(k.values) - 1)
		}
		word += int32(e.words)
	}
	k.open = open
	return values.finished()
}

// valuesOf returns a call's values, in the storage of values if they fit.
func (k *cursor) valuesOf(call *callEvents, values []Value) []Value {
	at := &k.values[call.lastValue]
	values = resize(values, int(at.count))
	for i := len(values) - 1; i >= 0; i-- {
		d := decoder{rest: k.chunk.values[at.offset:]}
		values[i], at = d.valueContent(int(at.spec)), &k.values[at.previous]
	}
	return values
}

func (k *cursor) functionID(call *callEvents) FunctionID {
	return FunctionID(k.chunk.events[call.enter].operand)
}

func (k *cursor) function(call *callEvents) *Function { return &k.reader.functions[k.functionID(call)] }

// endStamp returns when a call of the chunk ended.
func (k *cursor) endStamp(call *callEvents) stamp {
	if call.end < 0 {
		return k.later[int(call.depth)-k.chunk.leastDepth].stamp
	}
	return k.stamps[call.end]
}

// fill sets every field of out to the chunk's call number i.
func (k *cursor) fill(i int, out *Call) { k.fillReusing(i, out, nil) }

// fillReusing is fill that puts the call's values in storage that it is given.
func (k *cursor) fillReusing(i int, out *Call, values []Value) {
	c, call := &k.chunk, &k.calls[i]
	enter, f := &c.events[call.enter], k.function(call)
	start, end := k.stamps[call.enter], k.endStamp(call)
	*out = Call{}
	out.ID, out.Thread, out.Function = callID(c.thread, c.firstCall+uint64(i)), c.thread, FunctionID(enter.operand)
	if call.parent != 0 {
		out.Parent = callID(c.thread, call.parent)
	}
	out.Depth, out.Flags = int(call.depth), enter.flags
	out.Start, out.End, out.TimeEstimated = start.time(), end.time(), (start | end).estimated()
	out.StartInstructions = enter.instructions
	if out.Values = values[:0]; call.lastValue != 0 {
		out.Values = k.valuesOf(call, values)
	}

	if enter.flags&StartedBefore == 0 {
		out.HasArgs = f.Args
		word := call.args
		for rest := uint8(f.Args); rest != 0; rest &= rest - 1 {
			out.Args[bits.TrailingZeros8(rest)] = c.words[word]
			word++
		}
		floats := &k.floats[call.floatsAtEnter]
		out.HasFloatArgs = f.FloatArgs & floats.known
		for rest := uint8(out.HasFloatArgs); rest != 0; rest &= rest - 1 {
			n := bits.TrailingZeros8(rest)
			out.FloatArgs[n] = floats.values[n]
		}
	}

	if call.end < 0 {
		k.later[out.Depth-c.leastDepth].complete(out, f)
		return
	}
	last := &c.events[call.end]
	out.Flags |= last.flags
	out.EndInstructions = last.instructions
	if last.op == opReturn {
		out.Result = c.words[call.result]
		if floats := &k.floats[call.floatsEnd]; f.FloatResult && floats.known.Has(0) {
			out.FloatResult, out.HasFloatResult = floats.values[0], true
		}
	}
}

// complete adds to a call what a later chunk knows of it, apart from its time.
func (end *ending) complete(out *Call, f *Function) {
	out.Flags |= end.flags
	out.EndInstructions, out.Result = end.instructions, end.result
	if f.FloatResult && end.floatKnown {
		out.FloatResult, out.HasFloatResult = end.floatResult, true
	}
	out.Values = append(out.Values, end.values...)
}

// eachEnding visits, innermost first and until visit returns false, the ends of
// the calls at depths [low, high) that are open where the chunk at position
// starts, in the thread of c. Only the heads of chunks that end one are read.
func (r *Reader) eachEnding(c *indexedChunk, position, high, low int, visit func(depth int, end *ending) bool) error {
	line := r.timelines[c.thread]
	for ; position < len(line) && high > low; position++ {
		next := line[position]
		if next.leastDepth >= high {
			continue
		}
		h, err := r.readHead(next)
		if err != nil {
			return err
		}
		endings, err := h.decodeEndings(&next.chunkInfo)
		if err != nil {
			return err
		}
		for ; high > max(low, next.leastDepth); high-- {
			if !visit(high-1, &endings[next.openDepth-high]) {
				return nil
			}
		}
	}
	last := line[len(line)-1]
	cutOff := ending{stamp: stamp(last.to) | estimate, instructions: last.endInstructions, flags: Unfinished}
	for high > low && visit(high-1, &cutOff) {
		high--
	}
	return nil
}
