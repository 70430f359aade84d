package translate

import (
	"slices"

	"github.com/qtrace/qtrace/internal/record/asm"
	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/x86"
	"github.com/qtrace/qtrace/internal/signature"
	"github.com/qtrace/qtrace/trace"
)

// valueRead is a read from memory: start from a register, add each offset, and
// follow a pointer after all but the last.
type valueRead struct {
	spec    int
	from    x86.Reg
	offsets []int32
	size    int
}

var valueKinds = map[signature.Kind]trace.ValueKind{
	signature.Bytes: trace.Bytes, signature.Integer: trace.Integer, signature.Text: trace.Text,
}

// planReads describes in a function's site what its signature asks for.
func (e *emitter) planReads(n *entry) (atEntry, atReturn []valueRead) {
	site := e.siteOf(n)
	var sig signature.Signature
	for _, symbol := range e.names[site.Addr] {
		if s, ok := e.signatures[symbol.Name]; ok {
			sig = s
			break
		}
	}
	declare := func(name string, kind trace.ValueKind, size int) valueRead {
		site.Values = append(site.Values, Value{ValueSpec: trace.ValueSpec{Name: name, Kind: kind}, Size: size})
		return valueRead{spec: len(site.Values) - 1, size: size}
	}
	if sig.StackArgs > 0 {
		read := declare("stack arguments", trace.StackArguments, 8*sig.StackArgs)
		read.from, read.offsets = x86.RSP, []int32{8}
		atEntry = append(atEntry, read)
	}
	for _, r := range sig.Reads {
		read := declare(r.Name, valueKinds[r.Kind], r.Size)
		read.offsets = r.Offsets
		if len(read.offsets) == 0 {
			read.offsets = []int32{0}
		}
		switch {
		case r.Arg == signature.Result:
			read.from, site.Values[read.spec].AtReturn = x86.RAX, true
			atReturn = append(atReturn, read)
			continue
		case r.Arg < len(argRegisters):
			read.from = argRegisters[r.Arg]
		default:
			read.from = x86.RSP
			read.offsets = append([]int32{int32(8 + 8*(r.Arg-len(argRegisters)))}, read.offsets...)
		}
		atEntry = append(atEntry, read)
	}
	return atEntry, atReturn
}

// emitReads logs values, with the return address on top of the stack. It changes no register.
func (e *emitter) emitReads(n *entry, reads []valueRead) {
	if len(reads) == 0 {
		return
	}
	e.callRoutine(e.later(&e.cold, func() {
		saved := append(slices.Clone(routineRegisters), scratch)
		e.PushFlags()
		e.Push(saved...)
		e.MoveStack(-signature.MaxReadSize)
		for _, read := range reads {
			top := signature.MaxReadSize + 8*len(saved)
			if read.from == x86.RSP {
				e.Lea(x86.RSI, asm.Stack(top+16+redZone))
			} else {
				e.Load(asm.Qword, x86.RSI, asm.Stack(top-8-8*slices.Index(saved, read.from)))
			}
			e.emitRead(n, read)
		}
		e.MoveStack(signature.MaxReadSize)
		e.Pop(saved...)
		e.PopFlags()
		e.Return()
	}))
}

// emitRead reads from RSI into a buffer on top of the stack, and logs the buffer.
func (e *emitter) emitRead(n *entry, read valueRead) {
	unreadable, log := e.NewLabel(), e.NewLabel()
	peek := func(offset int32, size int) {
		e.Lea(x86.RSI, asm.At(x86.RSI, int(offset)))
		e.Lea(x86.RDI, asm.Stack(0))
		e.set(x86.RDX, size)
		e.Call(e.peek)
	}
	last := len(read.offsets) - 1
	for _, offset := range read.offsets[:last] {
		peek(offset, 8)
		e.Imm(asm.Cmp, asm.Qword, asm.R(x86.RAX), 8)
		e.JumpIf(asm.NotEqual, unreadable)
		e.Load(asm.Qword, x86.RSI, asm.Stack(0))
	}
	peek(read.offsets[last], read.size)
	e.Jump(log)
	e.Bind(unreadable)
	e.set(x86.RAX, 0)

	e.Bind(log)
	words := (read.size + 7) / 8
	size := layout.ValueData + 8*words
	e.beginRecord(size, 0)
	e.Set(asm.Dword, field(layout.ValueSpec), read.spec)
	e.Store(asm.Dword, field(layout.ValueRead), x86.RAX)
	for i := range words {
		e.Copy(field(layout.ValueData+8*i), asm.Stack(8*i))
	}
	e.commitRecord(layout.NewTag(layout.Value, size, n.site))
}
