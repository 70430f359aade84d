package translate

import (
	"github.com/qtrace/qtrace/internal/record/asm"
	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/x86"
	"github.com/qtrace/qtrace/internal/signature"
)

// The kernel makes the first read from a page, so a bad pointer cannot fault. The
// page is then read directly for as long as nothing can have taken it away.
// Translated code makes no system calls, so in a process with one thread only native
// code can. All ways back from native code are doors and landings, which start a new
// epoch unless they know what ran.

var (
	epoch        = asm.GS(layout.SlotEpoch)
	harmlessCall = asm.GS(layout.SlotHarmless)
	callee       = asm.GS(layout.SlotCallee)
)

// pageEntry leaves in r the offset of the entry for the page that it points into.
func (e *emitter) pageEntry(r x86.Reg) {
	e.ShiftRight(r, 8)
	e.Imm(asm.And, asm.Dword, asm.R(r), layout.BlockSize-layout.PageEntrySize)
}

// requireReadable jumps unless size bytes at RAX are known to be readable. Bytes on two
// pages never are: the entry of the first is compared with the end of the second.
func (e *emitter) requireReadable(size int, unknown asm.Label) {
	e.Load(asm.Dword, x86.RDX, asm.R(x86.RAX))
	e.pageEntry(x86.RDX)
	e.Load(asm.Qword, x86.RCX, epoch)
	e.From(asm.Cmp, asm.Qword, x86.RCX, asm.GSAt(x86.RDX, layout.SlotPages+layout.PageEpoch))
	e.JumpIf(asm.NotEqual, unknown)
	e.Lea(x86.RCX, asm.At(x86.RAX, size-1))
	e.Imm(asm.Or, asm.Qword, asm.R(x86.RCX), layout.PageSize-1)
	e.From(asm.Cmp, asm.Qword, x86.RCX, asm.GSAt(x86.RDX, layout.SlotPages+layout.PageLast))
	e.JumpIf(asm.NotEqual, unknown)
}

func (e *emitter) forgetPages() { e.Imm(asm.Add, asm.Qword, epoch, 1) }

// tagPointerCall sets savedTag for a call through a pointer, which may be to a harmless
// function whose address the program has taken. It changes R11 and the flags.
func (e *emitter) tagPointerCall() {
	e.Set(asm.Dword, asm.Stack(savedTag), e.externalTag(0, 0))
	if !e.signatures.read {
		return
	}
	done := e.NewLabel()
	found := e.later(&e.cold, func() {
		e.Set(asm.Dword, asm.Stack(savedTag), e.externalTag(0, layout.Harmless))
		e.Jump(done)
	})
	e.Load(asm.Qword, scratch, asm.Stack(savedJump))
	for _, slot := range e.harmlessPointers {
		e.From(asm.Cmp, asm.Qword, scratch, asm.Program(slot))
		e.JumpIf(asm.Equal, found)
	}
	e.Bind(done)
}

// noteCallee says what is about to run, for a call of native code that will land.
func (e *emitter) noteCallee() {
	if !e.signatures.read {
		return
	}
	e.Load(asm.Qword, scratch, asm.Stack(savedJump))
	e.Store(asm.Qword, callee, scratch)
	e.set(scratch, 0)
	e.TestBits(asm.Stack(savedTag), layout.Harmless<<layout.PayloadShift)
	e.LoadIf(asm.NotEqual, scratch, asm.R(x86.RSP))
	e.Store(asm.Qword, harmlessCall, scratch)
}

func (e *emitter) forgetPagesAtLanding() {
	if !e.signatures.read {
		return
	}
	kept := e.NewLabel()
	e.From(asm.Cmp, asm.Qword, x86.RSP, harmlessCall)
	e.JumpIf(asm.Equal, kept)
	e.forgetPages()
	e.Bind(kept)
}

func (e *emitter) endHarmlessCall() {
	if e.signatures.read {
		e.Set(asm.Qword, harmlessCall, 0)
		e.Set(asm.Qword, callee, 0)
	}
}

// noteDoor follows a Door record, which R11 leads to. The function's offset and its
// return address are at these places on the stack.
func (e *emitter) noteDoor(function, depth int) {
	if !e.signatures.read {
		return
	}
	signal, native, done := e.NewLabel(), e.NewLabel(), e.NewLabel()
	e.Imm(asm.Cmp, asm.Qword, field(layout.DoorNotSignal), 0)
	e.JumpIf(asm.Equal, signal)
	e.Lea(scratch, asm.Program(e.text))
	e.From(asm.Add, asm.Qword, scratch, asm.Stack(function))
	e.From(asm.Cmp, asm.Qword, scratch, callee)
	e.JumpIf(asm.NotEqual, native)
	// Another recorded module is calling, so no native code runs on the way here or back.
	e.pushDue(e.markHarmless, noArgument, depth)
	e.Jump(done)
	e.Bind(signal)
	e.pushDue(0, noArgument, depth)
	e.Bind(native)
	e.forgetPages()
	e.Bind(done)
	e.endHarmlessCall()
}

func (e *emitter) emitReadRoutines() {
	e.emitPeek()

	// follow replaces RAX with the pointer that it points to, or with zero. It changes RCX and RDX.
	e.follow = e.Here()
	e.PushValue(0)
	e.set(x86.RCX, 8)
	e.Lea(x86.RDX, asm.Stack(0))
	e.Call(e.peek)
	e.Pop(x86.RAX)
	e.Test(x86.RCX)
	e.set(x86.RCX, 0)
	e.LoadIf(asm.NotEqual, x86.RAX, asm.R(x86.RCX))
	e.Return()

	// fetch is peek for a destination that is an offset from GS.
	done := e.NewLabel()
	e.fetch = e.Here()
	e.Push(x86.RDI, x86.RSI)
	e.MoveStack(-signature.MaxReadSize)
	e.Load(asm.Qword, x86.RDI, asm.R(x86.RDX))
	e.Load(asm.Qword, x86.RSI, asm.R(x86.RCX))
	e.Lea(x86.RDX, asm.Stack(0))
	e.Call(e.peek)
	e.From(asm.Sub, asm.Qword, x86.RSI, asm.R(x86.RCX))
	e.JumpIf(asm.Equal, done)
	next := e.Here()
	e.Load(asm.Dword, x86.RAX, asm.At(x86.RDX, 0))
	e.Store(asm.Dword, asm.GSAt(x86.RDI, 0), x86.RAX)
	e.Imm(asm.Add, asm.Qword, asm.R(x86.RDX), copyUnit)
	e.Imm(asm.Add, asm.Qword, asm.R(x86.RDI), copyUnit)
	e.Imm(asm.Sub, asm.Qword, asm.R(x86.RSI), copyUnit)
	e.JumpIf(asm.Above, next)
	e.Bind(done)
	e.MoveStack(signature.MaxReadSize)
	e.Pop(x86.RDI, x86.RSI)
	e.Return()
}

// emitPeek has the kernel copy RCX bytes from RAX to RDX, and leaves in RCX how many it
// could not. It remembers the page if it may. It changes no other register but RAX.
func (e *emitter) emitPeek() {
	// Nothing is mapped this low, or where the sign bit is set.
	const lowestAddress = 32 << 10
	const from, size, began = x86.RBX, x86.RBP, x86.R12
	saved := []x86.Reg{x86.RDX, x86.RSI, x86.RDI, x86.R8, x86.R9, x86.R10, scratch, from, size, began}
	restore, done := e.NewLabel(), e.NewLabel()
	e.peek = e.Here()
	e.Imm(asm.Cmp, asm.Qword, asm.R(x86.RAX), lowestAddress)
	e.JumpIf(asm.Less, done)
	e.Push(saved...)
	e.Load(asm.Qword, from, asm.R(x86.RAX))
	e.Load(asm.Qword, size, asm.R(x86.RCX))
	e.Load(asm.Qword, began, epoch)

	e.Push(size, from, size, x86.RDX) // two iovecs
	e.Load(asm.Dword, x86.RDI, asm.GS(layout.SlotTID))
	e.Lea(x86.RSI, asm.Stack(0))
	e.set(x86.RDX, 1)
	e.Lea(x86.R10, asm.Stack(16))
	e.set(x86.R8, 1)
	e.set(x86.R9, 0)
	e.syscall(sysProcessVMReadv)
	e.MoveStack(32)
	e.Imm(asm.Cmp, asm.Qword, asm.R(x86.RAX), 1)
	e.JumpIf(asm.Less, restore)
	e.From(asm.Sub, asm.Qword, size, asm.R(x86.RAX))

	e.jumpIfInactive(restore) // a forked child has just read its parent's memory
	e.requireOneThread(began, restore)
	// A signal handler that comes in between has a later epoch, so half an entry is void.
	e.Load(asm.Dword, x86.RDX, asm.R(from))
	e.pageEntry(x86.RDX)
	e.Imm(asm.Or, asm.Qword, asm.R(from), layout.PageSize-1)
	e.Store(asm.Qword, asm.GSAt(x86.RDX, layout.SlotPages+layout.PageLast), from)
	e.Store(asm.Qword, asm.GSAt(x86.RDX, layout.SlotPages+layout.PageEpoch), began)

	e.Bind(restore)
	e.Load(asm.Qword, x86.RCX, asm.R(size))
	e.Pop(saved...)
	e.Bind(done)
	e.Return()
}

// requireOneThread jumps unless the process has had one thread since an epoch began. It
// asks once an epoch, since only native code can start another.
func (e *emitter) requireOneThread(began x86.Reg, otherwise asm.Label) {
	// The folder of a process's threads has a link for each, and two more.
	const statSize, statLinks, linksWhenAlone = 144, 16, 3
	path := e.later(&e.cold, func() { e.Raw([]byte("/proc/self/task\x00")...) })
	alone := e.NewLabel()
	e.Test(began) // a slot that has been emptied
	e.JumpIf(asm.Equal, otherwise)
	e.From(asm.Cmp, asm.Qword, began, asm.GS(layout.SlotAlone))
	e.JumpIf(asm.Equal, alone)
	e.Imm(asm.Cmp, asm.Qword, asm.GS(layout.SlotThreaded), 0)
	e.JumpIf(asm.NotEqual, otherwise)
	e.MoveStack(-statSize)
	e.Lea(x86.RSI, asm.Ref(path))
	e.Lea(x86.RDX, asm.Stack(0))
	e.set(x86.R10, 0)
	e.syscall(sysNewfstatat)
	e.Load(asm.Qword, x86.RCX, asm.Stack(statLinks))
	e.MoveStack(statSize)
	e.Imm(asm.Xor, asm.Qword, asm.R(x86.RCX), linksWhenAlone)
	e.From(asm.Or, asm.Qword, x86.RAX, asm.R(x86.RCX))
	e.Store(asm.Qword, asm.GS(layout.SlotThreaded), x86.RAX)
	e.JumpIf(asm.NotEqual, otherwise)
	e.Store(asm.Qword, asm.GS(layout.SlotAlone), began)
	e.Bind(alone)
}
