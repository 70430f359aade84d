package x86_test

import (
	"bufio"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"unsafe"

	"github.com/qtrace/qtrace/internal/record/x86"
	"github.com/qtrace/qtrace/internal/testenv"
)

// state is a request of testdata/execute.c, and its answer.
type state struct {
	general [16]uint64
	vectors [16][2]uint64
	flags   uint64
	signal  uint64
	memory  [16]uint64
	code    [x86.MaxLen]byte
	length  uint8
}

func (s *state) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(s)), unsafe.Sizeof(*s)) }

// Where execute.c puts the instruction, and the middle of state.memory.
const (
	codeAddress   = 0x200000000000
	memoryAddress = codeAddress + 0x40000000 + 2048 + 64
)

// members is how many bits of a Set are in use.
const members = 30

// place returns the word and the bits of it that a member of a Set stands for.
func (s *state) place(member int) (word *uint64, mask uint64) {
	switch {
	case member < 16:
		return &s.general[member], ^uint64(0)
	case member < 24:
		return &s.vectors[member-16][0], ^uint64(0)
	}
	return &s.flags, 1 << [...]int{0, 2, 4, 6, 7, 11}[member-24]
}

// randomState returns, by turns, any numbers, edge cases, and pointers to memory.
func randomState(random *rand.Rand, turn int) state {
	var s state
	value := random.Uint64
	if turn == 1 {
		value = func() uint64 { return [...]uint64{0, 0, 1, 3, ^uint64(0)}[random.IntN(5)] }
	}
	for i := range 16 {
		s.general[i], s.memory[i], s.vectors[i] = value(), value(), [2]uint64{value(), value()}
		if turn == 2 {
			s.general[i] = memoryAddress
		}
	}
	if turn == 2 {
		s.general[x86.RCX] = random.Uint64N(2)
	}
	s.flags = random.Uint64() & 0x8d5
	return s
}

// runnable returns the instruction with its memory operand pointing at state.memory.
func runnable(code []byte, in x86.Inst) []byte {
	if in.ModRM == 0 || code[in.ModRM] >= 0xc0 {
		return code
	}
	immediate := code[in.Len-in.ImmSize:]
	out := append(slices.Clone(code[:in.ModRM]), code[in.ModRM]&0x38|5)
	out = binary.LittleEndian.AppendUint32(out, uint32(memoryAddress-codeAddress-len(out)-4-len(immediate)))
	return append(out, immediate...)
}

var (
	// These give different answers each time, or would upset the harness.
	notRun = regexp.MustCompile(`\b(rdtsc|rdrand|rdseed|rdpid|rdpmc|rdpru|cpuid|popf|wr[fg]s|wrpkru|f?xsave|f?xrstor|` +
		`u?monitor|u?mwait|tpause|l[sfg]s\b|[sl][gil]dt|str\b|smsw|xgetbv|ins[bwl]?\b|outs?[bwl]?\b|in\b)|%[c-gs]s$|%fs:`)
	singlePrecision = regexp.MustCompile(`ss[lq]?$`)
	// The flags that Intel's manual leaves undefined, and a processor may keep.
	undefinedFlags = map[*regexp.Regexp]x86.Set{
		regexp.MustCompile(`^i?mul[bwlq]?$`):              x86.SF | x86.ZF | x86.AF | x86.PF,
		regexp.MustCompile(`^i?div[bwlq]?$`):              x86.Flags,
		regexp.MustCompile(`^(bt[src]?|[lt]zcnt)[wlq]?$`): x86.OF | x86.SF | x86.AF | x86.PF,
		regexp.MustCompile(`^bs[fr]$`):                    x86.Flags &^ x86.ZF,
		regexp.MustCompile(`^(sh[lr]d?|sa[lr])[bwlq]?$`):  x86.AF | x86.OF,
		regexp.MustCompile(`^ro[lr][bwlq]?$`):             x86.OF,
		regexp.MustCompile(`^(and|x?or|test)[bwlq]?$`):    x86.AF,
		regexp.MustCompile(`^(andn|bzhi|bls(i|r|msk))$`):  x86.AF | x86.PF,
		regexp.MustCompile(`^bextr$`):                     x86.AF | x86.PF | x86.SF,
	}
)

// experiment runs one instruction on two states that agree only in its Reads.
type experiment struct {
	sample
	before [2]state
}

func newExperiment(random *rand.Rand, s sample, turn int) *experiment {
	e := &experiment{sample: s}
	first, second := &e.before[0], &e.before[1]
	*first = randomState(random, turn)
	first.length = uint8(copy(first.code[:], s.code))
	*second = *first
	for member := range members {
		if word, mask := second.place(member); s.in.Reads>>member&1 == 0 {
			*word ^= mask & (random.Uint64() | 0x8d5)
		}
	}
	return e
}

// excused returns the bits of a member that may keep their value although it is killed.
func (e *experiment) excused(member int) uint64 {
	if x86.Vectors>>member&1 != 0 && singlePrecision.MatchString(e.listed.mnemonic) {
		return 0xffffffff << 32
	}
	for mnemonics, flags := range undefinedFlags {
		if flags>>member&1 != 0 && mnemonics.MatchString(e.listed.mnemonic) {
			return ^uint64(0)
		}
	}
	return 0
}

func (e *experiment) judge(after *[2]state) string {
	if after[0].signal != after[1].signal {
		return "whether it faults depends on more than Reads"
	}
	if after[0].signal != 0 {
		return ""
	}
	for member := range members {
		var was, is [2]uint64
		for i := range 2 {
			word, mask := e.before[i].place(member)
			was[i] = *word & mask
			word, _ = after[i].place(member)
			is[i] = *word & mask
			*word &^= mask
		}
		changed, differs := was[0]^is[0]|(was[1]^is[1]), is[0]^is[1]
		name := memberNames[member]
		switch {
		case e.in.Writes>>member&1 == 0 && changed != 0:
			return name + " changed, but is not in Writes"
		case e.in.Kills>>member&1 == 0 && differs&changed != 0 && differs&^e.excused(member) != 0:
			return name + " depends on more than Reads"
		case e.in.Kills>>member&1 != 0 && differs != 0 && differs&^e.excused(member) != 0:
			return name + " is in Kills, but depends on more than Reads"
		}
	}
	for i := 8; i < 16 && singlePrecision.MatchString(e.listed.mnemonic); i++ {
		after[0].vectors[i][0] = after[1].vectors[i][0]&(0xffffffff<<32) | after[0].vectors[i][0]&0xffffffff
	}
	if after[0] != after[1] {
		return "memory or another register depends on more than Reads"
	}
	return ""
}

func startProcessor(t *testing.T) (requests io.WriteCloser, answers io.Reader) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "execute")
	if out, err := exec.Command(testenv.Tool(t, "gcc"), "-O1", "-o", path, "testdata/execute.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), path)
	cmd.Stderr = os.Stderr
	requests, errIn := cmd.StdinPipe()
	answers, errOut := cmd.StdoutPipe()
	if errIn != nil || errOut != nil {
		t.Fatal(errIn, errOut)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	return requests, bufio.NewReaderSize(answers, 1<<16)
}

// checkOnProcessor checks Reads, Writes and Kills against the real processor.
func checkOnProcessor(t *testing.T, samples []sample) {
	requests, answers := startProcessor(t)
	experiments := make(chan *experiment, 1024)
	go func() {
		defer close(experiments)
		defer requests.Close()
		random := rand.New(rand.NewPCG(5, 6))
		out := bufio.NewWriterSize(requests, 1<<16)
		defer out.Flush()
		for _, s := range samples {
			if s.in.Flow != x86.Next || !s.valid() || notRun.MatchString(s.listed.text) {
				continue
			}
			s.code = runnable(s.code, s.in)
			s.in, _ = x86.Decode(s.code)
			for turn := range 3 {
				e := newExperiment(random, s, turn)
				experiments <- e
				_, _ = out.Write(slices.Concat(e.before[0].bytes(), e.before[1].bytes())) // a failure shows as a missing answer
			}
		}
	}()

	ran, mnemonics, failed := 0, map[string]bool{}, map[string]bool{}
	for e := range experiments {
		var after [2]state
		for i := range after {
			if _, err := io.ReadFull(answers, after[i].bytes()); err != nil {
				t.Fatalf("the harness died at or after % x: %s: %v", e.code, e.listed.text, err)
			}
		}
		if after[0].signal == 0 {
			ran++
			mnemonics[e.listed.mnemonic] = true
		}
		if problem := e.judge(&after); problem != "" && !failed[e.listed.mnemonic] {
			failed[e.listed.mnemonic] = true
			t.Errorf("% x: %s: %s (%s)", e.code, e.listed.text, problem, effects(e.in))
		}
	}
	if ran < len(samples)/10 {
		t.Errorf("only %d experiments on %d instructions ran without a fault", ran, len(samples))
	}
	t.Logf("%d experiments on %d mnemonics ran without a fault", ran, len(mnemonics))
}

func TestEffectsOfRealCode(t *testing.T) {
	t.Parallel()
	var samples []sample
	seen := map[string]bool{}
	for _, b := range realBinaries(t) {
		eachInstruction(t, load(t, b.path), func(_ uint64, code []byte, in x86.Inst) {
			if in.Flow != x86.Next {
				return
			}
			// Of long immediates only 0 and -1 matter, and the low byte samples those.
			key := runnable(code, in)
			if in.ImmSize > 1 {
				key = key[:len(key)-int(in.ImmSize)+1]
			}
			if !seen[string(key)] {
				seen[string(key)] = true
				samples = append(samples, sample{code: code, in: in})
			}
		})
	}
	t.Logf("%d distinct instructions", len(samples))
	list(t, samples)
	checkOnProcessor(t, samples)
}
