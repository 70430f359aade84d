package trace

import "fmt"

// layout is what both directions derive from a chunk's events.
type layout struct {
	paths   paths
	columns columns
	stamps  []stamp
}

func (l *layout) derive(c *chunk, functions []Function) error {
	if err := l.paths.find(c, functions); err != nil {
		return err
	}
	l.columns.arrange(&l.paths)
	l.stamps = placeEvents(c, l.stamps)
	return nil
}

// chunkEncoder turns a chunk into sections. A writer has a few, which run in
// parallel and keep their buffers from one chunk to the next.
type chunkEncoder struct {
	chunk chunk
	layout
	packer
	words       columnEncoder
	block, part encoder

	head, body encoder
	digest     digest
}

func (x *chunkEncoder) encode(functions []Function) error {
	c := &x.chunk
	if err := x.derive(c, functions); err != nil {
		return err
	}
	x.words.reset()
	if err := x.filterValues(functions); err != nil {
		return err
	}
	x.digest.take(c, &x.layout)
	x.encodeBody()
	x.encodeHead()
	return nil
}

// filterValues adds the numbers in values to the filter, and checks their specs.
func (x *chunkEncoder) filterValues(functions []Function) error {
	c := &x.chunk
	add := func(v Value, f *Function) error {
		if v.Spec >= len(f.Values) {
			return fmt.Errorf("a call of %q has value %d, which its Values lacks", f.Name, v.Spec)
		}
		for n := range v.numbers(f) {
			x.words.filter.add(n)
		}
		return nil
	}
	for i, end := range c.endings {
		for _, v := range end.values {
			if err := add(v, &functions[c.stack[len(c.stack)-1-i].function]); err != nil {
				return err
			}
		}
	}
	values := decoder{rest: c.values}
	for i := 0; len(values.rest) > 0; i++ {
		if e := &c.events[i]; e.op == opValue {
			f := x.paths.list[x.paths.after[i]].function
			if err := add(values.valueContent(int(e.operand)), &functions[f]); err != nil {
				return err
			}
		}
	}
	return nil
}

// flushBlock packs what has been written to x.block onto the end of e.
func (x *chunkEncoder) flushBlock(e *encoder) {
	x.pack(e, x.block, streamExpansion)
	x.block = x.block[:0]
}

func (x *chunkEncoder) encodeBody() {
	c := &x.chunk
	x.body = x.body[:0]
	x.block.events(c)
	x.flushBlock(&x.body)
	x.block.readings(c)
	x.flushBlock(&x.body)
	warm(c.words)
	x.columns.each(c, &x.paths, func(words []uint64, rows []int32) { x.words.encode(&x.block, words, rows) })
	x.flushBlock(&x.body)
	x.block.floats(c)
	x.flushBlock(&x.body)
	x.pack(&x.body, c.values, streamExpansion)
}

func (x *chunkEncoder) encodeHead() {
	c := &x.chunk
	x.head = x.head[:0]
	flushPart := func() {
		x.head.bytes(x.part)
		x.part = x.part[:0]
	}
	x.part.chunkInfo(&c.chunkInfo)
	flushPart()
	x.head.bytes(x.words.filter.finish())
	for i := range c.endings {
		c.endings[i].stamp = x.stamps[c.endings[i].event]
	}
	x.block.endings(c)
	x.flushBlock(&x.part)
	flushPart()
	x.block.stack(c.stack)
	x.flushBlock(&x.part)
	flushPart()
}
