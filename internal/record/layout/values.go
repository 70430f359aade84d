package layout

// A batch holds values that were read together. It is the body of a Value record,
// or follows the arguments of an Enter record. After these fields come the values'
// bytes, each at a multiple of four.
const (
	BatchFirst = 0 // uint16: the index of its first value among the site's
	// BatchMissing has, for each value, a uint16: how many of its bytes could not be
	// read. The ring starts out as zeros, so a read that succeeds leaves it alone.
	BatchMissing = 2

	// MaxBatchSize lets a batch follow any arguments.
	MaxBatchSize = MaxRecordSize - HeaderSize - 6*8
)

// HeaderThreadFlag is a uint64 in the arena's header: the address of a byte that the C
// library clears before it starts a thread, or zero.
const HeaderThreadFlag = 1024

// Fields of a slot that reading values needs, by offset from its GS base.
const (
	SlotDueTop = -128 // uint16: the offset in SlotDue of its top entry
	// SlotEpoch goes up whenever code that we cannot see may have unmapped memory.
	SlotEpoch = -120 // uint64
	// SlotConduct is, during a library call, its rsp plus a number for what it may do.
	SlotConduct = -112 // uint64
	// SlotCallee is the address that translated code has just gone to, or zero.
	SlotCallee = -104 // uint64
	// SlotAlone is not zero while the process is known to have one thread, and
	// SlotThreaded once it has been seen to have more.
	SlotAlone    = -96 // uint64
	SlotThreaded = -88 // uint64
	// SlotThreadFlag is HeaderThreadFlag, once the kernel has shown one thread.
	SlotThreadFlag = -80 // uint64

	// SlotDue is a stack of the calls that have values to be read at their return.
	// It wraps around, so that the deepest recursion only loses the outermost.
	SlotDue = BlockSize
	// SlotPages remembers, by the low bits of their numbers, pages that were readable.
	SlotPages = 2 * BlockSize
)

// An entry of SlotDue.
const (
	// DueSP is the call's rsp, negated: adding rsp carries once the call is over,
	// and never for an empty entry.
	DueSP      = 0
	DueRoutine = 8  // what to call at its return; zero marks a call from native code
	DuePointer = 16 // for the routine: as a rule an argument, as it was passed
	DueSize    = 32
)

// An entry of SlotPages.
const (
	PageLast      = 0 // the address of its last byte, which is never zero
	PageEpoch     = 8
	PageEntrySize = 16
)
