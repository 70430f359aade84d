package asm_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record/asm"
	"github.com/qtrace/qtrace/internal/record/x86"
	"github.com/qtrace/qtrace/internal/testenv"
)

func TestAgainstObjdump(t *testing.T) {
	var b asm.Buffer
	start, before := b.Here(), b.LabelAt(-0x1000)
	var want []string
	expect := func(text ...string) { want = append(want, text...) }

	b.Imm(asm.Cmp, asm.Qword, asm.Ref(before), 0)
	expect("cmp QWORD PTR [rip+0xffffffffffffeff8],0x0 # 0xfffffffffffff000")
	b.Set(asm.Qword, asm.Program(0x5000), -2)
	expect("mov QWORD PTR [rip+0x4fed],0xfffffffffffffffe # 0x5000")
	b.Moved([]byte{0x83, 0x3d, 9, 9, 9, 9, 7}, 2, 0x100)
	expect("cmp DWORD PTR [rip+0xe6],0x7 # 0x100")
	b.JumpIf(asm.Below.Not(), start)
	b.Call(start)
	b.JumpProgram(0x777)
	expect("jae 0x0", "call 0x0", "jmp 0x777")
	b.Load(asm.Qword, x86.R11, asm.Stack(-16))
	b.Load(asm.Dword, x86.RAX, asm.At(x86.R12, 0))
	b.LoadSigned(x86.R8, asm.At(x86.R13, 0))
	b.Store(asm.Qword, asm.GSAt(x86.R11, 200), x86.R9)
	b.StoreVector(asm.GSAt(x86.R11, 24), 7)
	b.Load(asm.Qword, x86.RDI, asm.FS(0))
	expect("mov r11,QWORD PTR [rsp-0x10]", "mov eax,DWORD PTR [r12]", "movsxd r8,DWORD PTR [r13+0x0]",
		"mov QWORD PTR gs:[r11+0xc8],r9", "movlps QWORD PTR gs:[r11+0x18],xmm7", "mov rdi,QWORD PTR fs:0x0")
	b.Lock()
	b.ExchangeAdd(asm.GS(-64), x86.R11)
	b.CompareExchange(asm.At(x86.R10, 4), x86.RCX)
	b.Imm(asm.Cmp, asm.Word, asm.R(x86.R11), 0xf800)
	b.Into(asm.Add, asm.Qword, asm.Stack(0), x86.R11)
	b.From(asm.Xor, asm.Qword, x86.RDX, asm.R(x86.R8))
	b.TestBits(asm.Stack(-32), 0x400)
	expect("lock xadd DWORD PTR gs:0xffffffffffffffc0,r11d", "cmpxchg DWORD PTR [r10+0x4],ecx", "cmp r11w,0xf800",
		"add QWORD PTR [rsp],r11", "xor rdx,r8", "test DWORD PTR [rsp-0x20],0x400")
	b.Push(x86.RAX, x86.R10)
	b.Pop(x86.RAX, x86.R10)
	b.Copy(asm.GSAt(x86.R11, 8), asm.Stack(0))
	b.Set(asm.Dword, asm.R(x86.R11), 64)
	b.LoadIf(asm.NotEqual, x86.RBX, asm.R(x86.RAX))
	b.CallVia(asm.Stack(-32))
	b.ReturnPopping(128)
	expect("push rax", "push r10", "pop r10", "pop rax", "push QWORD PTR [rsp]", "pop QWORD PTR gs:[r11+0x8]",
		"mov r11d,0x40", "cmovne rbx,rax", "call QWORD PTR [rsp-0x20]", "ret 0x80")

	code, err := b.Finish()
	path := filepath.Join(t.TempDir(), "code")
	if err != nil || os.WriteFile(path, code, 0o600) != nil {
		t.Fatal("cannot write the code: ", err)
	}
	out, err := exec.Command(testenv.Tool(t, "objdump"), "-D", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--no-show-raw-insn", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(string(out)) {
		if _, text, ok := strings.Cut(line, ":\t"); ok {
			got = append(got, strings.Join(strings.Fields(text), " "))
		}
	}
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		t.Errorf("objdump reads:\n%s\nwant:\n%s", got, want)
	}
}

func TestUnboundLabelIsAnError(t *testing.T) {
	var b asm.Buffer
	b.Jump(b.NewLabel())
	if _, err := b.Finish(); err == nil {
		t.Error("no error")
	}
}
