package x86_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record/elfload"
	"github.com/qtrace/qtrace/internal/record/program"
	"github.com/qtrace/qtrace/internal/record/x86"
	"github.com/qtrace/qtrace/internal/testenv"
)

type realBinary struct{ name, path string }

func needLinuxAMD64(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the installed programs are not Linux x86-64 ones")
	}
}

// realBinaries returns the servers, and the C libraries, whose hand-written
// assembly has the x87, AVX-512 and system instructions that compilers avoid.
func realBinaries(t testing.TB) []realBinary {
	t.Helper()
	needLinuxAMD64(t)
	var all []realBinary
	for _, server := range testenv.Postgres(t) {
		all = append(all, realBinary{server.Name, filepath.Join(server.BinDir, "postgres")})
	}
	for _, name := range []string{"libc.so.6", "libm.so.6"} {
		path, err := exec.CommandContext(t.Context(), testenv.Tool(t, "gcc"), "-print-file-name="+name).Output()
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, realBinary{name, strings.TrimSpace(string(path))})
	}
	return all
}

func load(t testing.TB, path string) *program.Program {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p, err := elfload.Load(data)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// eachInstruction decodes every range of p from end to end.
func eachInstruction(t testing.TB, p *program.Program, visit func(addr uint64, code []byte, in x86.Inst)) {
	t.Helper()
	for _, r := range p.Ranges {
		code := p.Bytes(r.Addr)[:r.Size]
		for addr := r.Addr; len(code) > 0; {
			in, err := x86.Decode(code)
			if err != nil {
				t.Fatalf("%#x: % x: %v", addr, code[:min(len(code), x86.MaxLen)], err)
			}
			visit(addr, code[:in.Len], in)
			addr, code = addr+uint64(in.Len), code[in.Len:]
		}
	}
}

// listed is an instruction as objdump shows it.
type listed struct {
	addr               uint64
	size               int
	mnemonic, operands string
	text               string // with the prefixes
}

var prefixWord = regexp.MustCompile(`^(rex(\.\w+)?|data16|addr32|lock|rep|repz|repnz|bnd|notrack|[c-gs]s|xacquire|xrelease|\{e?vex\})$`)

// objdump returns a function that yields the next instruction of a listing.
func objdump(t *testing.T, args ...string) func() (listed, bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "objdump"), append([]string{"-z", "--insn-width=15"}, args...)...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	lines := bufio.NewScanner(out)
	return func() (listed, bool) {
		for lines.Scan() {
			address, rest, _ := strings.Cut(lines.Text(), ":\t")
			code, text, ok := strings.Cut(rest, "\t")
			addr, err := strconv.ParseUint(strings.TrimSpace(address), 16, 64)
			if !ok || err != nil {
				continue
			}
			l := listed{addr: addr, size: (len(strings.TrimSpace(code)) + 1) / 3, text: text}
			for {
				l.mnemonic, text, _ = strings.Cut(strings.TrimSpace(text), " ")
				if text == "" || !prefixWord.MatchString(l.mnemonic) {
					break
				}
			}
			l.mnemonic, _, _ = strings.Cut(l.mnemonic, ",") // a branch hint
			l.operands = strings.TrimSpace(text)
			return l, true
		}
		return listed{}, false
	}
}

func (l listed) flow() x86.Flow {
	indirect := strings.HasPrefix(l.operands, "*")
	if strings.Contains(l.operands, "%gs") || strings.Contains(l.operands, "%eip") || strings.Contains(" "+l.text, " gs ") {
		return x86.Unmovable
	}
	switch l.mnemonic {
	case "jmp":
		if indirect {
			return x86.JumpIndirect
		}
		return x86.Jump
	case "call":
		if indirect {
			return x86.CallIndirect
		}
		return x86.Call
	case "ret":
		if l.operands != "" {
			return x86.Unmovable
		}
		return x86.Return
	case "loop", "loope", "loopne", "loopl", "loopel", "loopnel", "jrcxz", "jecxz":
		return x86.CountBranch
	case "ud0", "ud1", "ud2", "hlt", "int3":
		return x86.Trap
	case "syscall", "sysenter", "int", "int1":
		return x86.System
	case "lgs", "swapgs", "rdgsbase", "wrgsbase", "retw", "jmpw", "callw":
		return x86.Unmovable
	}
	for _, stem := range []string{"xbegin", "lcall", "ljmp", "lret", "iret"} {
		if strings.HasPrefix(l.mnemonic, stem) {
			return x86.Unmovable
		}
	}
	if l.mnemonic[0] == 'j' {
		return x86.Branch
	}
	return x86.Next
}

var (
	conditions = strings.Fields("jo jno jb jae je jne jbe ja js jns jp jnp jl jge jle jg")
	registers  = strings.Fields("rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15")
)

func leadingAddress(text string) uint64 {
	word, _, _ := strings.Cut(text, " ")
	addr, _ := strconv.ParseUint(strings.TrimPrefix(word, "0x"), 16, 64)
	return addr
}

// disagreement names the first thing in which the decoder differs from objdump.
func disagreement(in x86.Inst, l listed) string {
	target := l.addr + uint64(in.Len) + uint64(in.Disp)
	_, comment, relative := strings.Cut(l.operands, "# ")
	direct := in.Flow >= x86.Jump && in.Flow <= x86.Call
	switch {
	case int(in.Len) != l.size:
		return "length"
	case in.Flow != l.flow() && (in.Flow != x86.Unmovable || l.flow() == x86.Next || !mentions16Bits(l)):
		return "flow"
	case direct && target != leadingAddress(l.operands):
		return "branch target"
	case in.Flow == x86.Branch && conditions[in.Cond] != l.mnemonic:
		return "condition"
	case relative != (in.RIPDisp != 0) || relative && in.Flow != x86.Unmovable && target != leadingAddress(comment):
		return "RIP-relative target"
	case in.Address != (l.mnemonic == "lea"):
		return "lea"
	}
	return ""
}

// mentions16Bits says whether a transfer has an operand-size prefix.
func mentions16Bits(l listed) bool {
	register, isRegister := strings.CutPrefix(l.operands, "*%")
	return strings.Contains(l.text, "data16") || isRegister && (len(register) == 2 || strings.HasSuffix(register, "w"))
}

// operandDisagreement checks the fields that objdump shows plainly only in
// instructions without odd prefixes.
func operandDisagreement(in x86.Inst, l listed) string {
	_, memory, _ := strings.Cut(l.operands, "(%")
	base := memory[:max(strings.IndexAny(memory, ",)"), 0)]
	_, address, _ := strings.Cut(l.operands, "(")
	address, _, _ = strings.Cut(address, ")")
	is32Bit := strings.HasPrefix(base, "e") || strings.HasSuffix(base, "d")
	for number, name := range registers {
		if in.ModRM != 0 && !is32Bit && (name == base) != (in.Base == x86.Reg(number)) {
			return "base register"
		}
		if !in.Padding && strings.Contains(address, name) && in.Reads&x86.Reg(number).Bit() == 0 {
			return "address registers"
		}
	}
	padding := strings.HasPrefix(l.mnemonic, "nop") || l.mnemonic == "int3" || l.mnemonic == "xchg" && l.operands == "%ax,%ax"
	switch {
	case in.Padding != padding:
		return "padding"
	case in.Repeats != (strings.HasPrefix(l.text, "rep") && l.mnemonic != "ret"):
		return "repeat prefix"
	case strings.HasPrefix(l.operands, "$") && in.ImmSize == 0:
		return "immediate"
	}
	return ""
}

func TestAgreesWithObjdump(t *testing.T) {
	for _, b := range realBinaries(t) {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			next := objdump(t, "-d", b.path)
			l, more := next()
			count := 0
			eachInstruction(t, load(t, b.path), func(addr uint64, code []byte, in x86.Inst) {
				for more && l.addr < addr {
					l, more = next()
				}
				if l.addr != addr {
					t.Fatalf("%#x: % x: objdump has no instruction here", addr, code)
				}
				count++
				if code[0] == 0x9b && l.size > 1 { // objdump joins fwait to the next instruction
					l.addr, l.size = l.addr+1, l.size-1
					return
				}
				if what := disagreement(in, l) + operandDisagreement(in, l); what != "" {
					t.Fatalf("%#x: % x: %s: wrong %s in %+v", addr, code, l.text, what, in)
				}
			})
			if count < 10_000 {
				t.Fatalf("only %d instructions were compared", count)
			}
			t.Logf("%d instructions agree", count)
		})
	}
}

func BenchmarkDecodeServer(b *testing.B) {
	p := load(b, realBinaries(b)[0].path)
	count := 0
	for b.Loop() {
		for _, r := range p.Ranges {
			for code := p.Bytes(r.Addr)[:r.Size]; len(code) > 0; count++ {
				in, err := x86.Decode(code)
				if err != nil {
					b.Fatal(err)
				}
				code = code[in.Len:]
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(count), "ns/instruction")
}
