package elfload_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record/elfload"
	"github.com/qtrace/qtrace/internal/record/program"
)

func needLinuxAMD64(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the compiler and the installed programs are not for Linux x86-64")
	}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func load(t testing.TB, data []byte) *program.Program {
	t.Helper()
	p, err := elfload.Load(data)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// build compiles testdata/sample.c, keeping the assembly, and its labels as symbols.
func build(t testing.TB, flags string) string {
	t.Helper()
	needLinuxAMD64(t)
	path := filepath.Join(t.TempDir(), "sample")
	run(t, "gcc", append(strings.Fields("-O2 -fexceptions -save-temps=obj -Wa,-L -Wl,--discard-none testdata/sample.c "+flags), "-o", path)...)
	return path
}

// compareWithoutSections checks that program headers alone lead to the same answers.
func compareWithoutSections(t *testing.T, data []byte, want *program.Program) {
	t.Helper()
	data = bytes.Clone(data)
	clear(data[0x28:0x30]) // e_shoff
	clear(data[0x3c:0x40]) // e_shnum and e_shstrndx
	got := load(t, data)

	// What only the full symbol table tells is lost.
	exported := slices.DeleteFunc(slices.Clone(want.Symbols), func(s program.Symbol) bool { return !s.Exported })
	if !slices.Equal(got.Symbols, exported) {
		t.Errorf("without sections: %d symbols, want %d", len(got.Symbols), len(exported))
	}
	ranges := want.Ranges
	if i := slices.IndexFunc(want.Symbols, func(s program.Symbol) bool { return s.Name == "no_unwind_entry" }); i >= 0 {
		ranges = slices.DeleteFunc(slices.Clone(ranges), func(r program.Range) bool { return r.Addr == want.Symbols[i].Addr })
	}
	if !slices.EqualFunc(got.Ranges, ranges, func(a, b program.Range) bool { b.Fragment = false; return a == b }) {
		t.Errorf("without sections: %d ranges, want %d", len(got.Ranges), len(ranges))
	}
	for stub, slot := range want.Stubs {
		if got.Stubs[stub] != slot && got.Imports[slot] != "" {
			t.Errorf("without sections: no stub at %x", stub)
		}
	}
	maps.DeleteFunc(got.Stubs, func(stub, slot uint64) bool { return want.Stubs[stub] == slot })
	if len(got.Stubs) > 0 || !slices.Equal(got.LandingPads, want.LandingPads) || !want.Fixed && !slices.Equal(got.CodePointers, want.CodePointers) {
		t.Errorf("without sections: other stubs (%x), landing pads or code pointers", got.Stubs)
	}
}

func symbol(t *testing.T, p *program.Program, name string) program.Symbol {
	t.Helper()
	i := slices.IndexFunc(p.Symbols, func(s program.Symbol) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("no symbol %s", name)
	}
	return p.Symbols[i]
}

func checkSampleRanges(t *testing.T, p *program.Program) {
	rangeOf := func(name string) program.Range {
		addr := symbol(t, p, name).Addr
		if i := slices.IndexFunc(p.Ranges, func(r program.Range) bool { return r.Addr == addr }); i >= 0 {
			return p.Ranges[i]
		}
		return program.Range{}
	}
	hot, cold := rangeOf("has_cold_part"), rangeOf("has_cold_part.cold")
	if !hot.Frameless || hot.Fragment || !cold.Fragment || cold.Follows != hot.Addr {
		t.Errorf("a function is %+v and its cold part %+v", hot, cold)
	}
	if r := rangeOf("no_unwind_entry"); r.Size != 3 || !r.Frameless {
		t.Errorf("a function with only a symbol is %+v", r)
	}
	if r := rangeOf("saved_already"); r.Size != 1 || r.Frameless {
		t.Errorf("a range with a saved register is %+v", r)
	}
	if r := rangeOf("signal_return"); r.Size != 0 {
		t.Errorf("a signal frame is the range %+v", r)
	}
}

func checkSampleNames(t *testing.T, p *program.Program) {
	var aliases []string
	for _, s := range p.Symbols {
		if s.Addr == symbol(t, p, "aliased").Addr {
			aliases = append(aliases, s.Name)
		}
	}
	if want := []string{"aliased", "__aliased", "a"}; !slices.Equal(aliases, want) {
		t.Errorf("aliases are %q, want %q", aliases, want)
	}
	if !slices.Contains(slices.Collect(maps.Values(p.Imports)), "dispatched") {
		t.Errorf("no slot is named for the indirect function: %v", p.Imports)
	}
}

func checkSamplePointers(t *testing.T, path string, p *program.Program) {
	for name, want := range map[string]bool{"only_in_table": true, "exported_in_table": true, "at_start": true, "choose": true, "never_pointed_to": false} {
		s := symbol(t, p, name)
		// A library calls what it exports through a slot, which points to it.
		want = want || slices.Contains(slices.Collect(maps.Values(p.Imports)), name)
		if got := slices.Contains(p.CodePointers, s.Addr); got != want {
			t.Errorf("%s is a code pointer: %t", name, got)
		}
	}
	// The compiler's assembly names the pads, and the symbol table places the names.
	files, _ := filepath.Glob(path + "*.s")
	if len(files) != 1 {
		t.Fatalf("the compiler left the assembly files %q", files)
	}
	assembly := string(readFile(t, files[0]))
	labels := matches(`\.uleb128 \.LEHE\d+-\.LEHB\d+\n\t\.uleb128 (\.L\d+)-`, assembly)
	if len(labels) != 1 {
		t.Fatalf("the sample has the landing pads %q", labels)
	}
	owner := symbol(t, p, "has_landing_pad")
	pads := slices.DeleteFunc(slices.Clone(p.LandingPads), func(pad uint64) bool { return pad-owner.Addr >= owner.Size })
	for _, m := range matches(`^(\w+) t `+labels[0][1]+`$`, run(t, "nm", path)) {
		if slices.Equal(pads, []uint64{number(m[1], 16)}) {
			return
		}
	}
	t.Errorf("landing pads %x, want only that at %s", pads, labels[0][1])
}

func TestSample(t *testing.T) {
	variants := []string{
		"-pie", "-no-pie -fno-pie", "-rdynamic -Wl,-z,now", "-shared -fPIC", "-static",
		"-fcf-protection -Wl,-z,ibtplt", "-Wl,-z,pack-relative-relocs", "-Wl,-z,noseparate-code -no-pie -fno-pie",
	}
	for _, linker := range []string{"gold", "lld"} {
		if _, err := exec.LookPath("ld." + linker); err == nil {
			variants = append(variants, "-fuse-ld="+linker)
		}
	}
	for _, flags := range variants {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			path := build(t, flags)
			data := readFile(t, path)
			p := load(t, data)
			if want := strings.Contains(flags, "-no-pie") || flags == "-static"; p.Fixed != want {
				t.Errorf("Fixed is %t", p.Fixed)
			}
			compareWithBinutils(t, path, p)
			checkSampleRanges(t, p)
			checkSampleNames(t, p)
			checkSamplePointers(t, path, p)
			if flags != "-static" { // which has no index of its unwind table
				compareWithoutSections(t, data, p)
			}
			names, err := elfload.LoadSymbols(data)
			if want := (&program.Program{BuildID: p.BuildID, Fixed: p.Fixed, Segments: p.Segments, Symbols: p.Symbols}); !reflect.DeepEqual(names, want) {
				t.Errorf("LoadSymbols differs from Load (%v)", err)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	good := readFile(t, build(t, ""))
	with := func(offset int, value byte) []byte {
		data := bytes.Clone(good)
		data[offset] = value
		return data
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":            {nil, "not an ELF file"},
		"script":           {[]byte("#!/bin/sh\n"), "not an ELF file"},
		"32-bit":           {with(4, 1), "not built for x86-64"},
		"big-endian":       {with(5, 2), "not built for x86-64"},
		"AArch64":          {with(18, 183), "not built for x86-64"},
		"object":           {readFile(t, build(t, "-c")), "ET_REL"},
		"text relocations": {readFile(t, build(t, "-shared -fno-pic -mcmodel=large -Wl,-z,notext")), "text relocations"},
		"cut":              {good[:len(good)-1], "cut short"},
	} {
		if _, err := elfload.Load(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// checkPromises loads anything, and checks what package program promises of the result.
func checkPromises(t *testing.T, data []byte) {
	p, err := elfload.Load(data)
	if err != nil {
		return
	}
	var end uint64
	for _, r := range p.Ranges {
		if r.Addr < end || r.Size == 0 || uint64(len(p.Bytes(r.Addr))) < r.Size {
			t.Fatalf("bad range %+v", r)
		}
		end = r.Addr + r.Size
	}
	for _, addresses := range [][]uint64{p.CodePointers, p.LandingPads} {
		for i, addr := range addresses {
			if p.Bytes(addr) == nil || i > 0 && addr <= addresses[i-1] {
				t.Fatalf("bad address %x", addr)
			}
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	good := readFile(t, build(t, "-Wl,-z,pack-relative-relocs,-z,noseparate-code,-z,norelro"))
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 30_000 {
		data := bytes.Clone(good)
		if round%2 == 0 {
			clear(data[0x28:0x30]) // no section headers
		}
		for range 1 + random.IntN(4) {
			at := random.IntN(len(data) - 8)
			if random.IntN(2) == 0 {
				data[at] = byte(random.Uint32())
			} else {
				binary.LittleEndian.PutUint64(data[at&^7:], -random.Uint64N(64))
			}
		}
		checkPromises(t, data)
	}
	clear(good[0x28:0x30])
	for size := range good {
		checkPromises(t, good[:size])
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(readFile(f, build(f, "")))
	f.Fuzz(checkPromises)
}

func BenchmarkLoad(b *testing.B) {
	for name, path := range installedFiles(b) {
		data := readFile(b, path)
		for kind, load := range map[string]func([]byte) (*program.Program, error){"all": elfload.Load, "symbols": elfload.LoadSymbols} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				for b.Loop() {
					if _, err := load(data); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
