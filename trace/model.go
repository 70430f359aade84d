package trace

import "time"

// Identifiers are stable: they mean the same thing every time a file is opened.
type (
	// ModuleID indexes a trace's modules.
	ModuleID uint32
	// FunctionID indexes a trace's functions.
	FunctionID uint32
	// ThreadID indexes a trace's threads.
	ThreadID uint32
	// CallID names one call. Within a thread, ids rise in the order in which
	// calls started. Zero is no call.
	CallID uint64
)

// Module is an executable or library that was mapped in a traced process.
type Module struct {
	Name    string // the file's base name
	Path    string
	BuildID string // hexadecimal; empty when the file has none
	Hash    string // SHA-256 of the file, for recorded modules
	PID     int
	Base    uint64 // the address of offset zero
	Size    uint64
	// Loaded and Unloaded are times since the recording began. Zero means
	// before it began and after it ended, respectively.
	Loaded, Unloaded time.Duration
	// Recorded says that calls inside the module were recorded, not just calls into it.
	Recorded bool
	Skipped  []Skipped
}

// Skipped is a function of a recorded module that was not recorded in full.
type Skipped struct {
	Function string
	Reason   string
}

// Registers is a set of argument registers: bit i is the calling convention's
// register for argument i.
type Registers uint8

// Has reports whether argument register i is in the set.
func (r Registers) Has(i int) bool { return r>>i&1 != 0 }

// The most integer and floating-point arguments that travel in registers.
const (
	MaxArgs      = 6
	MaxFloatArgs = 8
)

// Function is a function that the trace has calls of.
type Function struct {
	Name     string // "module+0x1f0" when it has none
	Module   ModuleID
	Offset   uint64 // from the module's base
	Category string
	// Args and FloatArgs are the registers kept for each call: all but those
	// proven unread.
	Args, FloatArgs Registers
	// UsedArgs and UsedFloatArgs are the subsets that the function is known to
	// read. The rest it may only hand on, untouched, to code chosen at run time,
	// and often they hold leftovers.
	UsedArgs, UsedFloatArgs Registers
	// FloatResult says that the function may return a floating-point value.
	FloatResult bool
	// Values describes what is read from memory for each call.
	Values []ValueSpec
	// Inferred says that the function has no symbol, and that Name comes from its role.
	Inferred bool
}

// ValueKind says how a value's bytes are to be read.
type ValueKind uint8

// The kinds of value.
const (
	Bytes          ValueKind = iota
	Integer                  // little-endian, 1 to 8 bytes
	Text                     // without its terminator
	StackArguments           // 8 bytes each, following the register arguments
)

// ValueSpec names a value that is read from memory at a call or its return.
type ValueSpec struct {
	Name string
	Kind ValueKind
}

// Value is memory that was read for one call.
type Value struct {
	Spec       int // index into the function's Values
	Data       []byte
	Unreadable bool // the pointer was bad
	Truncated  bool // the text went on beyond Data
}

// Thread is a thread of a traced process.
type Thread struct {
	PID, TID int
	Name     string
}

// Flags are facts about how a call began and ended.
type Flags uint16

// Flags set when a call begins.
const (
	// External marks a call into code that was not recorded. It has no
	// instructions of its own, and its only children are callbacks.
	External Flags = 1 << iota
	// TailCall marks a call that its parent made by jumping; they end together.
	TailCall
	// Signal marks a signal handler, whose parent is the call it interrupted.
	Signal
	// StartedBefore marks a call that began before the recording did. It has no arguments.
	StartedBefore
)

// Flags set when a call ends without a result.
const (
	// Unwound marks a call that a longjmp or an exception left.
	Unwound Flags = 1 << (8 + iota)
	// Unfinished marks a call that was still running when the recording ended.
	Unfinished
	// ReturnUnseen marks a call that returned through unrecorded code. It ends
	// where recorded code next ran.
	ReturnUnseen
)

// Call is one call of a function.
type Call struct {
	ID       CallID
	Parent   CallID // zero at the top of a thread
	Thread   ThreadID
	Function FunctionID
	Depth    int // zero at the top of a thread
	Flags    Flags

	// Start and End are wall time since the recording began.
	Start, End time.Duration
	// TimeEstimated says that Start or End was not read from the clock but
	// placed between two readings, by instructions.
	TimeEstimated bool
	// StartInstructions and EndInstructions count the recorded instructions
	// that the thread had executed.
	StartInstructions, EndInstructions uint64

	Args         [MaxArgs]uint64
	HasArgs      Registers
	FloatArgs    [MaxFloatArgs]uint64 // the low 64 bits of each register
	HasFloatArgs Registers

	Result         uint64 // meaningful when Returned
	FloatResult    uint64
	HasFloatResult bool

	Values []Value
}

// Returned reports whether the call was seen to return, and so has a Result.
func (c *Call) Returned() bool { return c.Flags&(Unwound|Unfinished|ReturnUnseen) == 0 }

// Node totals the calls that reached one function by one path on one thread.
type Node struct {
	Parent   int // index of the caller's node, always lower than this one's; -1 at the top
	Thread   ThreadID
	Function FunctionID
	Calls    uint64
	// Time, Stalled and Instructions include callees. Stalled is the part of
	// Time that the thread spent waiting for the recorder.
	Time, Stalled time.Duration
	Instructions  uint64
}

// Context says what was traced.
type Context struct {
	Started       time.Time
	Engine        string
	EngineVersion string
	Statement     string
	Parameters    []string
	Settings      map[string]string
	// Rows counts the rows returned or changed. Native and Traced are the
	// statement as the client timed it, untraced and recorded. Nil is unknown.
	Rows           *int64
	Native, Traced *time.Duration
	Committed      bool
	// Error is the engine's message, when the statement failed.
	Error string
	// Crop names the functions whose outermost calls make up the query.
	Crop []string
	// Notes are things to know when reading this trace, a sentence each.
	Notes []string
}
