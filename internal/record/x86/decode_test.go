package x86_test

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record/x86"
)

var memberNames = slices.Concat(registers, strings.Fields("xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 cf pf af zf sf of"))

func describe(s x86.Set) string {
	var names []string
	for member, name := range memberNames {
		if s>>member&1 != 0 {
			names = append(names, name)
		}
	}
	return strings.Replace(strings.Join(names, " "), "cf pf af zf sf of", "flags", 1)
}

// effects shows what is read, what is written without being killed, and what is killed.
func effects(in x86.Inst) string {
	return describe(in.Reads) + "|" + describe(in.Writes&^in.Kills) + "|" + describe(in.Kills)
}

func fromHex(t testing.TB, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

// The processor shows that effects are safe. This shows that they are exact.
func TestEffectsAreExact(t *testing.T) {
	for _, c := range [][3]string{
		{"xor edi, edi", "31ff", "||rdi flags"},
		{"xor ah, al", "30c4", "rax|rax|flags"},
		{"xor dl, dl", "30d2", "|rdx|flags"},
		{"xor r8d, eax", "4131c0", "rax r8|r8|flags"},
		{"sbb edx, edx", "19d2", "cf|cf|rdx pf af zf sf of"},
		{"or rcx, -1", "4883c9ff", "||rcx flags"},
		{"or ecx, 255", "81c9ff000000", "rcx|rcx|flags"},
		{"and esi, 0", "83e600", "||rsi flags"},
		{"or [rdi], -1", "830fff", "rdi||flags"},
		{"mov dh, 1", "b601", "|rdx|"},
		{"mov sil, 1", "40b601", "|rsi|"},
		{"mov si, ax", "6689c6", "rax|rsi|"},
		{"movzx esi, ch", "0fb6f5", "rcx||rsi"},
		{"mov [rdi+r12*8], rdx", "4a8914e7", "rdx rdi r12||"},
		{"lea r8, [rsp+8]", "4c8d442408", "rsp||r8"},
		{"inc ecx", "ffc1", "rcx|rcx|pf af zf sf of"},
		{"shl eax, cl", "d3e0", "rax rcx|rax flags|"},
		{"shl eax, 32", "c1e020", "rax|rax flags|"},
		{"shl rax, 32", "48c1e020", "rax|rax|flags"},
		{"rol eax, 5", "c1c005", "rax|rax|cf of"},
		{"bt eax, edx", "0fa3d0", "rax rdx||cf pf af sf of"},
		{"adox eax, edx", "f30f38f6c2", "rax rdx of|rax of|"},
		{"setle dl", "0f9ec2", "zf sf of|rdx|"},
		{"cmova eax, esi", "0f47c6", "rax rsi cf zf|rax|"},
		{"jp", "7a00", "pf||"},
		{"loope", "e100", "rcx zf|rcx|"},
		{"fcmovbe", "dad1", "cf zf||"},
		{"fcmovnu", "dbd9", "pf||"},
		{"mul rsi", "48f7e6", "rax rsi|rax|rdx flags"},
		{"div cl", "f6f1", "rax rcx|rax|flags"},
		{"cdq", "99", "rax||rdx"},
		{"cpuid", "0fa2", "rax rcx|rax rcx|rdx rbx"},
		{"rdtsc", "0f31", "||rax rdx"},
		{"rep stosq", "f348ab", "rax rcx rdi|rcx rdi|"},
		{"cmpsb", "a6", "rsi rdi|rsi rdi|flags"},
		{"repe cmpsb", "f3a6", "rcx rsi rdi|rcx rsi rdi flags|"},
		{"lock cmpxchg [rdi], edx", "f00fb117", "rax rdx rdi|rax|flags"},
		{"xchg r8, rax", "4990", "rax r8|rax r8|"},
		{"pop rdx", "5a", "rsp|rsp|rdx"},
		{"popf", "9d", "rsp|rsp|flags"},
		{"leave", "c9", "rbp|rbp|rsp"},
		{"call [rax+8]", "ff5008", "rax rsp|rsp|"},
		{"jmp rcx", "ffe1", "rcx||"},
		{"ret", "c3", "rsp|rsp|"},
		{"syscall", "0f05", "rax rdx rsi rdi r8 r9 r10 flags|rax|rcx r11"},
		{"nop [rax+rax]", "660f1f440000", "||"},
		{"endbr64", "f30f1efa", "||"},
		{"tzcnt ecx, edi", "f30fbccf", "rdi||rcx flags"},
		{"shlx eax, edi, esi", "c4e249f7c7", "rsi rdi||rax"},
		{"mulx rcx, rax, rdi", "c4e2fbf6cf", "rdx rdi||rax rcx"},
		{"pxor xmm1, xmm1", "660fefc9", "||xmm1"},
		{"vxorps xmm0, xmm2, xmm2", "c5e857c2", "||xmm0"},
		{"vpxord xmm0, xmm0, xmm16", "62b17d08efc0", "xmm0|xmm0|"},
		{"cvtsi2sd xmm0, rdi", "f2480f2ac7", "rdi||xmm0"},
		{"vcvtsi2ss xmm0, xmm1, edi", "c5f22ac7", "rdi||xmm0"},
		{"sqrtss xmm1, xmm2", "f30f51ca", "xmm2||xmm1"},
		{"addsd xmm0, xmm9", "f2410f58c1", "xmm0|xmm0|"},
		{"movsd [rsp], xmm3", "f20f111c24", "rsp xmm3||"},
		{"movq rdx, xmm0", "66480f7ec2", "xmm0||rdx"},
		{"ucomisd xmm0, xmm1", "660f2ec1", "xmm0 xmm1||flags"},
		{"vaddsd xmm0, xmm1, xmm2", "c5f358c2", "xmm1 xmm2||xmm0"},
		{"vaddpd zmm0{k1}, zmm1, zmm2", "62f1f54958c2", "xmm0 xmm1 xmm2|xmm0|"},
		{"vfmadd231sd xmm0, xmm1, xmm2", "c4e2f1b9c2", "xmm0 xmm1 xmm2|xmm0|"},
		{"vzeroupper", "c5f877", "||"},
	} {
		code := fromHex(t, c[1])
		in, err := x86.Decode(code)
		if err != nil || int(in.Len) != len(code) || effects(in) != c[2] {
			t.Errorf("%s: got %q, length %d, %v; want %q", c[0], effects(in), in.Len, err, c[2])
		}
	}
}

func TestLayout(t *testing.T) {
	const none = x86.NoReg
	for text, want := range map[string]x86.Inst{
		"48c705 f0ffffff 01000000": {Len: 11, ModRM: 2, RIPDisp: 3, Disp: -16, ImmSize: 4, Base: none},
		"66 41 81 7d80 0100":       {Len: 7, ModRM: 3, Disp: -128, ImmSize: 2, Base: x86.R13},
		"8b0425 00100000":          {Len: 7, ModRM: 1, Disp: 4096, Base: none},
		"48b8 0102030405060708":    {Len: 10, ImmSize: 8, Base: none},
		"48a1 0102030405060708":    {Len: 10, Base: none},
		"62f17c48104701":           {Len: 7, ModRM: 5, Disp: 1, Base: x86.RDI},
		"666648e8 fbffffff":        {Len: 8, Flow: x86.Call, Disp: -5, Base: none},
		"0f8c 10000000":            {Len: 6, Flow: x86.Branch, Cond: 12, Disp: 16, Base: none},
		"3effe0":                   {Len: 3, Flow: x86.JumpIndirect, ModRM: 2, Base: none},
		"f3c3":                     {Len: 2, Flow: x86.Return, Base: none},
		"f390":                     {Len: 2, Base: none},
		"cc":                       {Len: 1, Flow: x86.Trap, Padding: true, Base: none},
		"66ebfe":                   {Len: 3, Flow: x86.Unmovable, Disp: -2, Base: none},
		"658b00":                   {Len: 3, Flow: x86.Unmovable, ModRM: 2, Base: x86.RAX},
		"678b05 00000000":          {Len: 7, Flow: x86.Unmovable, ModRM: 2, RIPDisp: 3, Base: none},
	} {
		got, err := x86.Decode(fromHex(t, text))
		got.Reads, got.Writes, got.Kills = 0, 0, 0
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestRefusesWhatItDoesNotKnow(t *testing.T) {
	for name, text := range map[string]string{
		"push es":             "06",
		"lea of a register":   "8dc0",
		"ff /7":               "ff38",
		"XOP":                 "8fe878c0c001",
		"3DNow!":              "0f0fc1b4",
		"REX2":                "d51001c0",
		"APX's EVEX map":      "62f47c1801c0",
		"APX's register bits": "62f97c481000",
		"a 16-bit call":       "66e800000000",
		"REX before a prefix": "486690",
		"a prefix before VEX": "66c5f877",
		"both repeats":        "f2f30f58c0",
		"a locked register":   "f001c0",
		"sixteen bytes":       strings.Repeat("66", 15) + "90",
		"endless prefixes":    strings.Repeat("2e", 100),
	} {
		if in, err := x86.Decode(fromHex(t, text+"0000000000000000")); !errors.Is(err, x86.ErrUnknown) {
			t.Errorf("%s: got %+v, %v", name, in, err)
		}
	}
}

// checkInvariants checks what holds for any bytes at all.
func checkInvariants(t *testing.T, code []byte) {
	in, err := x86.Decode(code)
	if err != nil {
		return
	}
	if in.Len == 0 || int(in.Len) > min(len(code), x86.MaxLen) || in.ModRM+in.ImmSize >= in.Len ||
		in.RIPDisp != 0 && in.RIPDisp+4+in.ImmSize != in.Len || in.Kills&^in.Writes != 0 || in.Kills&in.Reads != 0 {
		t.Fatalf("% x: inconsistent %+v", code, in)
	}
	if again, err := x86.Decode(code[:in.Len]); again != in {
		t.Fatalf("% x: %+v, but without what follows %+v, %v", code, in, again, err)
	}
	for n := range in.Len {
		if _, err := x86.Decode(code[:n]); !errors.Is(err, x86.ErrTruncated) {
			t.Fatalf("% x cut to %d bytes: %v", code[:in.Len], n, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, text := range []string{"", "c4e2f1b9c2", strings.Repeat("66", 14) + "90", strings.Repeat("2e", 15) + "62f17d48708400000000000000000000000000"} {
		f.Add(fromHex(f, text))
	}
	f.Fuzz(checkInvariants)
}

func TestDoesNotAllocate(t *testing.T) {
	code := fromHex(t, "48c705 f0ffffff 01000000")
	if n := testing.AllocsPerRun(100, func() { _, _ = x86.Decode(code) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
