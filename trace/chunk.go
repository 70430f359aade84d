package trace

import "time"

// Limits that a reader may rely on.
const (
	sequenceBits   = 40 // of a CallID; the thread is above them
	maxThreads     = 1 << (64 - sequenceBits)
	maxDepth       = 1 << 20
	maxChunkEvents = 1 << 18
	maxLateValues  = 1 << 19 // in the endings of one chunk
	maxValueSize   = 1 << 20
)

const (
	startFlags = External | TailCall | Signal | StartedBefore
	endFlags   = Unwound | Unfinished | ReturnUnseen
)

// validEnd reports whether how is exactly one way to end without a result.
func validEnd(how Flags) bool { return how == Unwound || how == Unfinished || how == ReturnUnseen }

func callID(thread ThreadID, sequence uint64) CallID {
	return CallID(uint64(thread)<<sequenceBits | sequence)
}

// op is a kind of event. The numbers are part of the format.
type op uint8

const (
	opReturn       op = iota
	opLeave           // ends a call without a result
	opEnter           // in memory, with or without flags
	opEnterFlagged    // only in the file
	opClock
	opStall // a reading that ends a wait, which began at the reading before
	opFloats
	opValue
)

// event is one thing that a thread did. There are millions, so it holds no pointers.
type event struct {
	instructions uint64
	// operand is an enter's function, a value's spec, or for floats the known
	// registers and, a byte higher, the changed ones.
	operand uint32
	flags   Flags
	op      op
	words   uint8 // how many of the chunk's words are this event's
}

func (e *event) entersOrEnds() bool { return e.op <= opEnter }
func (e *event) isReading() bool    { return e.op == opClock || e.op == opStall }

// frame is an open call.
type frame struct {
	sequence uint64
	function FunctionID
}

// reading is the time of the clock or stall event at an index.
type reading struct {
	event int
	time  time.Duration
}

// floatState is what is known of the floating-point registers.
type floatState struct {
	known  Registers
	values [MaxFloatArgs]uint64
}

// ending is how a call ended, kept apart when it began in an earlier chunk.
type ending struct {
	event        int // its index in the chunk; only while writing
	stamp        stamp
	instructions uint64
	flags        Flags
	result       uint64
	floatResult  uint64
	floatKnown   bool
	values       []Value // those read since the chunk in which the call began
}

// chunkInfo is a chunk's entry in the index.
type chunkInfo struct {
	thread ThreadID
	// The calls that start here have sequence numbers firstCall, firstCall+1, ...
	firstCall uint64
	calls     int
	from, to  time.Duration
	// fromMeasured says that the clock read from at startInstructions.
	fromMeasured                       bool
	startInstructions, endInstructions uint64
	stalled                            time.Duration
	// The number of open calls at the start, at the lowest point and at the end.
	// So the chunk ends those at depths [leastDepth, openDepth) and leaves its own
	// at [leastDepth, closeDepth) for later chunks to end.
	openDepth, leastDepth, closeDepth int
}

// chunk is a stretch of one thread's events: what the writer collects, and
// what the reader decodes.
type chunk struct {
	chunkInfo
	stack    []frame  // the calls open at the start, outermost first
	endings  []ending // of those of them that end here, innermost first
	events   []event
	words    []uint64 // arguments and results, in event order
	readings []reading
	floats   []uint64 // changed registers, in event order
	values   encoder  // the content of value events, in order
}

// reset empties the chunk and keeps its storage.
func (c *chunk) reset() {
	clear(c.endings)
	*c = chunk{
		stack: c.stack[:0], endings: c.endings[:0], events: c.events[:0], words: c.words[:0],
		readings: c.readings[:0], floats: c.floats[:0], values: c.values[:0],
	}
}
