package x86_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record/x86"
)

// sample is an instruction that the decoder accepts.
type sample struct {
	code []byte
	in   x86.Inst
	// family is shared by samples that differ only in register numbers and in
	// size bits, of which some combinations are invalid.
	family string
	listed listed
}

func (s sample) valid() bool {
	return !strings.Contains(s.listed.text, "bad)") && !strings.Contains(s.listed.text, "bad}")
}

// eachOpcodePrefix yields all that may come before an opcode, with its family.
func eachOpcodePrefix(visit func(family string, prefix []byte)) {
	for pp, selector := range [][]byte{nil, {0x66}, {0xf3}, {0xf2}} {
		for m, escape := range [][]byte{nil, {0x0f}, {0x0f, 0x38}, {0x0f, 0x3a}} {
			for _, rex := range [][]byte{nil, {0x48}, {0x45}} {
				visit(fmt.Sprint("legacy ", pp, m), slices.Concat(selector, rex, escape))
			}
			for variant := range 8 {
				w, long, vvvv := byte(variant&1), byte(variant>>1&1), byte(variant>>2*3)
				last := w<<7 | ^vvvv&15<<3 | byte(pp)
				visit(fmt.Sprint("VEX ", pp, m), []byte{0xc4, 0xe0 | byte(m), last | long<<2})
				for mask := range byte(2) {
					visit(fmt.Sprint("EVEX ", pp, m), []byte{0x62, 0xf0 | byte(m), last | 4, long<<6 | 8 | mask})
				}
			}
		}
	}
}

// everyOpcode returns samples of all that the opcode tables accept.
func everyOpcode() []sample {
	random := rand.New(rand.NewPCG(1, 2))
	var samples []sample
	eachOpcodePrefix(func(family string, prefix []byte) {
		for opcode := range 256 {
			wholeModRM := strings.HasPrefix(family, "legacy 0") && (opcode&0xf8 == 0xd8 || opcode == 1 || opcode == 0xae)
			for _, modRM := range modRMSamples(random, wholeModRM) {
				code := append(slices.Clone(prefix), byte(opcode), modRM, 0x25)
				code = binary.LittleEndian.AppendUint64(code, random.Uint64())
				in, err := x86.Decode(code)
				if err != nil || isPrefixOrEscape(family, opcode) {
					continue
				}
				name := fmt.Sprintf("%s %02x", family, opcode)
				if in.ModRM != 0 {
					name += fmt.Sprintf(" /%d register=%t", modRM>>3&7, modRM >= 0xc0)
				}
				if wholeModRM && in.ModRM != 0 && modRM >= 0xc0 {
					name += fmt.Sprintf(" %02x", modRM)
				}
				samples = append(samples, sample{code: code[:in.Len], in: in, family: name})
				if in.ModRM == 0 {
					break
				}
			}
		}
	})
	return samples
}

func isPrefixOrEscape(family string, opcode int) bool {
	if strings.HasPrefix(family, "legacy") && strings.HasSuffix(family, "1") {
		return opcode == 0x38 || opcode == 0x3a
	}
	return strings.HasPrefix(family, "legacy") && strings.HasSuffix(family, "0") &&
		(opcode&0xf0 == 0x40 || bytes.IndexByte([]byte("\x0f\x26\x2e\x36\x3e\x62\x64\x65\x66\x67\xc4\xc5\xf0\xf2\xf3"), byte(opcode)) >= 0)
}

// modRMSamples returns a memory form and some register forms for each ModRM.reg.
func modRMSamples(random *rand.Rand, everyRegister bool) []byte {
	var all []byte
	for reg := range byte(8) {
		all = append(all, byte(random.IntN(3))<<6|reg<<3|4)
		for rm := range byte(8) {
			if everyRegister || rm == reg*3%8 { // the same register twice, for 0 and 4
				all = append(all, 0xc0|reg<<3|rm)
			}
		}
	}
	return all
}

// list has objdump decode the samples.
func list(t *testing.T, samples []sample) {
	t.Helper()
	// A long nop, which ends in the same place from wherever objdump enters it.
	gap := append(bytes.Repeat([]byte{0x66}, 11), 0x90)
	var image []byte
	for _, s := range samples {
		image = append(append(image, s.code...), gap...)
	}
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	next := objdump(t, "-D", "-b", "binary", "-m", "i386:x86-64", path)
	l, more := next()
	var addr uint64
	for i, s := range samples {
		for more && l.addr < addr {
			l, more = next()
		}
		if l.addr != addr {
			t.Fatalf("objdump lost its way before % x", s.code)
		}
		samples[i].listed = l
		addr += uint64(len(s.code) + len(gap))
	}
}

func compareWithObjdump(t *testing.T, samples []sample) {
	t.Helper()
	for _, s := range samples {
		if s.code[len(s.code)-1] == 0x9b && s.in.ModRM == 0 || !s.valid() {
			continue // objdump takes fwait for a prefix
		}
		if what := disagreement(s.in, s.listed); what != "" {
			t.Errorf("% x: %s: wrong %s in %+v", s.code, s.listed.text, what, s.in)
		}
	}
}

func TestEveryOpcode(t *testing.T) {
	needLinuxAMD64(t)
	t.Parallel()
	samples := everyOpcode()
	list(t, samples)

	t.Run("agrees with objdump", func(t *testing.T) { compareWithObjdump(t, samples) })
	t.Run("exists", func(t *testing.T) {
		exists := map[string]bool{}
		for _, s := range samples {
			// Where ModRM.reg names a gather's destination, one number or another is invalid.
			exists[s.family] = exists[s.family] || s.valid() || strings.Contains(s.listed.mnemonic, "gather")
		}
		for family, ok := range exists {
			if !ok {
				t.Errorf("objdump knows no instruction %s", family)
			}
		}
	})
	t.Run("has its effects", func(t *testing.T) { checkOnProcessor(t, samples) })
}

func TestRandomCodeAgreesWithObjdump(t *testing.T) {
	needLinuxAMD64(t)
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	likely := []byte{0x0f, 0x0f, 0x66, 0x67, 0xf2, 0xf3, 0x48, 0x41, 0x65, 0x2e, 0xc4, 0xc5, 0x62, 0x38, 0x3a}
	var samples []sample
	for len(samples) < 50_000 {
		code := make([]byte, x86.MaxLen)
		for i := range code {
			code[i] = byte(random.Uint32())
			if i < 4 && random.IntN(2) == 0 {
				code[i] = likely[random.IntN(len(likely))]
			}
		}
		checkInvariants(t, code)
		// objdump hides a GS prefix on a branch that has a hint too.
		hintAndGS := slices.Contains(code, 0x2e) && slices.Contains(code, 0x65)
		if in, err := x86.Decode(code); err == nil && !hintAndGS {
			samples = append(samples, sample{code: code[:in.Len], in: in})
		}
	}
	list(t, samples)
	compareWithObjdump(t, samples)
}
