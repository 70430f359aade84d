package trace

// A chunk's head holds what other chunks and searches need from it, so that
// they can leave its body unread.

import "math"

func (e *encoder) chunkInfo(c *chunkInfo) {
	e.uint(uint64(c.thread))
	e.uint(c.firstCall)
	e.count(c.calls)
	e.duration(c.from)
	e.duration(c.to - c.from)
	e.bool(c.fromMeasured)
	e.uint(c.startInstructions)
	e.uint(c.endInstructions - c.startInstructions)
	e.duration(c.stalled)
	e.count(c.openDepth)
	e.count(c.leastDepth)
	e.count(c.closeDepth)
}

func (d *decoder) chunkInfo() chunkInfo {
	var c chunkInfo
	c.thread = ThreadID(d.index(maxThreads))
	c.firstCall = d.upTo(1<<sequenceBits - maxChunkEvents)
	c.calls = int(d.upTo(maxChunkEvents))
	c.from = d.duration()
	c.to = c.from + d.duration()
	c.fromMeasured = d.bool()
	c.startInstructions = d.uint()
	c.endInstructions = c.startInstructions + d.upTo(math.MaxUint64-c.startInstructions)
	c.stalled = d.duration()
	c.openDepth = int(d.upTo(maxDepth))
	c.leastDepth = int(d.upTo(uint64(c.openDepth)))
	c.closeDepth = int(d.upTo(maxDepth))
	if c.to < c.from || c.stalled > c.to-c.from || c.closeDepth < c.leastDepth || c.closeDepth-c.leastDepth > c.calls {
		d.fail()
	}
	return c
}

const (
	valueUnreadable = 1 << iota
	valueTruncated
	valueFlagBits = iota
)

// valueContent writes all of a value but its spec.
func (e *encoder) valueContent(v Value) {
	header := len(v.Data) << valueFlagBits
	if v.Unreadable {
		header |= valueUnreadable
	}
	if v.Truncated {
		header |= valueTruncated
	}
	e.count(header)
	*e = append(*e, v.Data...)
}

// valueContent reads a value whose Data points into the decoder's input.
func (d *decoder) valueContent(spec int) Value {
	header := d.uint()
	v := Value{Spec: spec, Unreadable: header&valueUnreadable != 0, Truncated: header&valueTruncated != 0}
	if size := header >> valueFlagBits; size > 0 {
		v.Data = d.take(size)
	}
	return v
}

func (e *encoder) endings(c *chunk) {
	for i := range c.endings {
		end := &c.endings[i]
		e.duration(end.stamp.time() - c.from)
		e.bool(end.stamp.estimated())
		e.uint(end.instructions - c.startInstructions)
		e.byte(byte(end.flags >> 8))
		e.uint(end.result)
		e.bool(end.floatKnown)
		e.uint(end.floatResult)
		e.count(len(end.values))
		for _, v := range end.values {
			e.count(v.Spec)
			e.valueContent(v)
		}
	}
}

func (d *decoder) endings(c *chunkInfo) []ending {
	var endings []ending
	valuesLeft := uint64(maxLateValues)
	for i := c.leastDepth; i < c.openDepth && !d.bad; i++ {
		end := ending{stamp: stamp(c.from) + stamp(d.upTo(uint64(c.to-c.from)))}
		if d.bool() {
			end.stamp |= estimate
		}
		end.instructions = c.startInstructions + d.upTo(c.endInstructions-c.startInstructions)
		end.flags = Flags(d.byte()) << 8
		end.result = d.uint()
		end.floatKnown = d.bool()
		end.floatResult = d.uint()
		for range d.upTo(valuesLeft) {
			valuesLeft--
			if v := d.valueContent(d.index(math.MaxInt32)); !d.bad {
				end.values = append(end.values, v)
			}
		}
		if end.flags != 0 && !validEnd(end.flags) {
			d.fail()
		}
		endings = append(endings, end)
	}
	return endings
}

func (e *encoder) stack(frames []frame) {
	var previous uint64
	for _, f := range frames {
		e.uint(f.sequence - previous - 1)
		e.uint(uint64(f.function))
		previous = f.sequence
	}
}

func (d *decoder) stack(frames []frame, c *chunkInfo, functions int) []frame {
	var sequence uint64
	for i := 0; i < c.openDepth && !d.bad; i++ {
		if sequence += 1 + d.upTo(c.firstCall); sequence >= c.firstCall {
			d.fail()
		}
		frames = append(frames, frame{sequence, FunctionID(d.index(functions))})
	}
	return frames
}

// head is a head section with its larger parts still packed.
type head struct {
	section
	filter         valueFilter
	endings, stack decoder
}

func (r *Reader) readHead(c *indexedChunk) (head, error) {
	s, err := r.source.expect(location{headSection, c.offset}, nil)
	if err != nil {
		return head{}, err
	}
	d := decoder{rest: s.payload}
	info := decoder{rest: d.bytes()}
	h := head{section: s, filter: d.bytes(), endings: decoder{rest: d.bytes()}, stack: decoder{rest: d.bytes()}}
	if info.chunkInfo() != c.chunkInfo || info.bad {
		return head{}, damaged("the chunk at byte %d is not the one that the index describes", c.offset)
	}
	if d.bad || !h.filter.valid() {
		return head{}, s.malformed()
	}
	return h, nil
}

func (h head) decodeEndings(c *chunkInfo) ([]ending, error) {
	d := decoder{rest: h.endings.unpack(nil, streamExpansion)}
	endings := d.endings(c)
	if h.endings.bad || !d.finished() {
		return nil, h.malformed()
	}
	return endings, nil
}

func (h head) decodeStack(c *chunk, functions int) error {
	d := decoder{rest: h.stack.unpack(nil, streamExpansion)}
	c.stack = d.stack(c.stack[:0], &c.chunkInfo, functions)
	if h.stack.bad || !d.finished() {
		return h.malformed()
	}
	return nil
}
