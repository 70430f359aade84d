package layout

// An image is one module's translation as mapped in the process: its table,
// one page of state, and its code, in that order.
//
// The table has an int32 for each byte of the module's text: the distance to
// that address's translation, or zero. The state page is private and is wiped
// in a forked child. The code is never unmapped, since blocked calls and jump
// buffers hold addresses in it.

// Fields of the state page, by offset from the code.
const (
	// StateActive is the size of the text while recording, and otherwise zero,
	// which makes every look-up in the table miss.
	StateActive = -PageSize + 0
	StateText   = -PageSize + 8
	StateTable  = -PageSize + 16
	StateArena  = -PageSize + 24
)

// Fields at the start of the code, which let a later recorder clean up after
// one that died. All are uint64. The ptrace helper writes them, but for the
// magic number, which says that the rest of the code has been filled in.
const (
	CodeMagic      = 0
	CodeText       = 8
	CodeTextSize   = 16
	CodeRuntimeEnd = 24 // offset of the end of the routines that change the process
	// CodeStub is room for the ptrace helper's system call stub.
	CodeStub       = 64
	CodeHeaderSize = 256

	Magic = 0x3165636172747121
)

// DoorSize is the length of the jump that replaces the start of a function.
const DoorSize = 5

// Image locates an image and the text that it translates. Text and TextSize are
// whole pages.
type Image struct {
	Code, CodeSize uint64
	RuntimeEnd     uint64
	Text, TextSize uint64
}

// TableSize returns the size of the table for a text.
func TableSize(textSize uint64) uint64 { return 4 * textSize }

// State returns the address of the state page.
func (i Image) State() uint64 { return i.Code - PageSize }

// Table returns the address of the table, which is where the image begins.
func (i Image) Table() uint64 { return i.State() - TableSize(i.TextSize) }

// Size returns the size of the whole image.
func (i Image) Size() uint64 { return TableSize(i.TextSize) + PageSize + i.CodeSize }
