package trace

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// chunkValueBytes is how much value content fills a chunk.
	chunkValueBytes = 2 << 20
	// maxHeldBytes bounds the values kept in memory until their calls end.
	maxHeldBytes = 16 << 20
	// valueOverhead is what a value counts for besides its data.
	valueOverhead = 64
)

// ThreadWriter takes the events of one thread, in the order in which they
// happened, from one goroutine at a time. Its methods only collect: encoding
// happens in the background, so a misuse may reach Writer.Err some time later.
//
// The instructions parameter is the thread's running count, from zero. One
// that falls is raised to the count before, and counted as a loss.
type ThreadWriter struct {
	writer *Writer
	chunk  chunk
	// A chunk ends at the first reading once it has fullAt events, and
	// without one at overfullAt.
	fullAt, overfullAt int
	carried            int // events that only restate how the last chunk ended
	valueBytes         int

	open         []frame
	nextCall     uint64
	instructions uint64
	// The latest reading, if there has been one.
	clockRead bool
	now       time.Duration
	nowAt     uint64
	floats    floatState

	// held is the values of calls that began in earlier chunks, outermost first.
	// They are saved with the ends of those calls, where a reader will look.
	held      []heldValue
	heldBytes int

	unmatchedReturns, fallenCounts, droppedValues uint64
}

type heldValue struct {
	depth int
	Value
}

// Enter starts a call of f inside the innermost open call. flags may hold
// External, TailCall, Signal and StartedBefore. args has one value for each
// register of the function's Args, in order, and is ignored with StartedBefore.
func (t *ThreadWriter) Enter(f FunctionID, flags Flags, instructions uint64, args []uint64) {
	t.makeRoom()
	if flags&^(startFlags&^StartedBefore) != 0 {
		if flags&^startFlags != 0 {
			t.writer.fail(fmt.Errorf("a call cannot start with flags %#x", flags))
		}
		args = nil
	}
	t.add(opEnter, instructions, uint32(f), flags, uint8(min(len(args), math.MaxUint8)))
	t.chunk.words = append(t.chunk.words, args...)
	t.open = append(t.open, frame{t.nextCall, f})
	t.nextCall++
}

// Return ends the innermost open call. With none open, it counts a loss.
func (t *ThreadWriter) Return(instructions, result uint64) {
	t.makeRoom()
	if len(t.open) == t.chunk.leastDepth && !t.endEarlierCall(instructions, 0, result) {
		return
	}
	t.add(opReturn, instructions, 0, 0, 1)
	t.chunk.words = append(t.chunk.words, result)
	t.open = t.open[:len(t.open)-1]
}

// Leave ends the innermost open call without a result. how is one of Unwound,
// Unfinished and ReturnUnseen.
func (t *ThreadWriter) Leave(instructions uint64, how Flags) {
	t.makeRoom()
	if !validEnd(how) {
		t.writer.fail(fmt.Errorf("a call cannot end with flags %#x", how))
	}
	if len(t.open) == t.chunk.leastDepth && !t.endEarlierCall(instructions, how, 0) {
		return
	}
	t.add(opLeave, instructions, 0, how, 0)
	t.open = t.open[:len(t.open)-1]
}

// Clock notes a reading of the wall clock, as time since the recording began.
// Calls get their times from the readings around them. A reading that goes
// backwards is raised to the one before.
func (t *ThreadWriter) Clock(now time.Duration, instructions uint64) {
	// Telling which reading starts a library call takes a look at the next one,
	// so that must be in the same chunk.
	c := &t.chunk
	full := len(c.events) >= t.fullAt && c.externalEnterBefore(len(c.events)) < 0
	t.read(opClock, now, instructions)
	if full {
		t.flush()
	}
}

// Stall notes two readings, between which the thread waited for the recorder.
func (t *ThreadWriter) Stall(from, to time.Duration, instructions uint64) {
	t.read(opClock, from, instructions)
	from = t.now
	t.read(opStall, to, t.instructions)
	t.chunk.stalled += t.now - from
	if len(t.chunk.events) >= t.fullAt {
		t.flush()
	}
}

// Floats notes the content of the floating-point registers from now on: values[i]
// for each register i in known. Call it before the Enter or Return that it is for.
func (t *ThreadWriter) Floats(known Registers, values *[MaxFloatArgs]uint64) {
	t.makeRoom()
	var changed Registers
	for rest := uint8(known); rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros8(rest) % MaxFloatArgs
		if v := values[i]; v != t.floats.values[i] {
			changed |= 1 << i
			t.floats.values[i] = v
			t.chunk.floats = append(t.chunk.floats, v)
		}
	}
	if changed != 0 || known != t.floats.known {
		t.floats.known = known
		t.add(opFloats, t.instructions, uint32(known)|uint32(changed)<<8, 0, 0)
	}
}

// Value gives a value to the innermost open call. Its Data is copied, and
// truncated past 1 MiB. With no call open, it counts a loss.
func (t *ThreadWriter) Value(v Value) {
	t.makeRoom()
	if v.Spec < 0 || v.Spec >= math.MaxInt32 {
		t.writer.fail(fmt.Errorf("a value cannot have spec %d", v.Spec))
		return
	}
	if len(v.Data) > maxValueSize {
		v.Data, v.Truncated = v.Data[:maxValueSize], true
	}
	size := len(v.Data) + valueOverhead
	switch {
	case len(t.open) > t.chunk.leastDepth:
		t.add(opValue, t.instructions, uint32(v.Spec), 0, 0)
		t.chunk.values.valueContent(v)
		t.countValueBytes(len(v.Data))
	case len(t.open) > 0 && t.heldBytes+size <= maxHeldBytes:
		v.Data = bytes.Clone(v.Data)
		t.held = append(t.held, heldValue{len(t.open) - 1, v})
		t.heldBytes += size
	default:
		t.droppedValues++
	}
}

func (t *ThreadWriter) makeRoom() {
	if len(t.chunk.events) >= t.overfullAt {
		t.flush()
	}
}

func (t *ThreadWriter) add(kind op, instructions uint64, operand uint32, flags Flags, words uint8) {
	if instructions < t.instructions {
		instructions = t.instructions
		t.fallenCounts++
	}
	t.instructions = instructions
	// Filled in place: copying a struct built from narrow stores stalls the CPU.
	n := len(t.chunk.events)
	if n == cap(t.chunk.events) {
		t.chunk.events = slices.Grow(t.chunk.events, 1)
	}
	t.chunk.events = t.chunk.events[:n+1]
	e := &t.chunk.events[n]
	e.instructions, e.operand, e.flags, e.op, e.words = instructions, operand, flags, kind, words
}

func (t *ThreadWriter) read(kind op, now time.Duration, instructions uint64) {
	t.now = max(t.now, now)
	if !t.clockRead {
		t.clockRead, t.chunk.from = true, t.now
	}
	t.chunk.readings = append(t.chunk.readings, reading{len(t.chunk.events), t.now})
	t.add(kind, instructions, 0, 0, 0)
	t.nowAt = t.instructions
}

func (t *ThreadWriter) countValueBytes(n int) {
	if t.valueBytes += n; t.valueBytes >= chunkValueBytes {
		t.fullAt = 0
	}
	if t.valueBytes >= 2*chunkValueBytes {
		t.overfullAt = 0
	}
}

// endEarlierCall notes the end of a call of the chunk's opening stack, and
// reports whether there was one.
func (t *ThreadWriter) endEarlierCall(instructions uint64, how Flags, result uint64) bool {
	if len(t.open) == 0 {
		t.unmatchedReturns++
		return false
	}
	c := &t.chunk
	c.leastDepth--
	end := ending{event: len(c.events), instructions: max(instructions, t.instructions), flags: how, result: result}
	if how == 0 && t.floats.known.Has(0) {
		end.floatResult, end.floatKnown = t.floats.values[0], true
	}
	first := len(t.held)
	for first > 0 && t.held[first-1].depth == c.leastDepth {
		first--
	}
	for _, v := range t.held[first:] {
		end.values = append(end.values, v.Value)
		t.heldBytes -= len(v.Data) + valueOverhead
		t.countValueBytes(len(v.Data) + valueOverhead)
	}
	clear(t.held[first:])
	t.held = t.held[:first]
	c.endings = append(c.endings, end)
	return true
}

// startChunk fills an empty chunk with all that it needs to be decoded alone.
func (t *ThreadWriter) startChunk(thread ThreadID) {
	c := &t.chunk
	c.chunkInfo = chunkInfo{
		thread: thread, firstCall: t.nextCall,
		from: t.now, fromMeasured: t.clockRead && t.nowAt == t.instructions, startInstructions: t.instructions,
		openDepth: len(t.open), leastDepth: len(t.open),
	}
	c.stack = append(c.stack, t.open...)
	t.valueBytes = 0
	t.fullAt = t.writer.chunkEvents()
	t.overfullAt = 2 * t.fullAt

	floats := t.floats
	t.floats = floatState{}
	t.Floats(floats.known, &floats.values)
	t.carried = len(c.events)
}

// flush hands the chunk over to be encoded, and starts another.
func (t *ThreadWriter) flush() {
	c := &t.chunk
	thread := c.thread
	c.calls, c.to, c.endInstructions, c.closeDepth = int(t.nextCall-c.firstCall), t.now, t.instructions, len(t.open)
	if len(t.open) > maxDepth {
		t.writer.fail(fmt.Errorf("calls are nested more than %d deep", maxDepth))
		t.open = t.open[:0]
	}
	if t.nextCall > 1<<sequenceBits-maxChunkEvents {
		t.writer.fail(fmt.Errorf("a thread has too many calls (%d)", t.nextCall))
	}
	t.reportLosses()
	if len(c.events) > t.carried {
		t.writer.submit(c)
	}
	c.reset()
	t.startChunk(thread)
}

func (t *ThreadWriter) reportLosses() {
	t.writer.AddLoss(lossUnmatchedReturn, t.unmatchedReturns)
	t.writer.AddLoss(lossInstructionsFell, t.fallenCounts)
	t.writer.AddLoss(lossDroppedValue, t.droppedValues)
	t.unmatchedReturns, t.fallenCounts, t.droppedValues = 0, 0, 0
}

func (t *ThreadWriter) finish() {
	for len(t.open) > 0 {
		t.Leave(t.instructions, Unfinished)
	}
	t.flush()
}
