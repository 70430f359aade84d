package elfload_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record/program"
	"github.com/qtrace/qtrace/internal/testenv"
)

func run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, tool), args...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", tool, args, err, &complaints)
	}
	return string(out)
}

func number(text string, base int) uint64 {
	n, _ := strconv.ParseUint(text, base, 64)
	return n
}

func matches(pattern, text string) [][]string {
	return regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1)
}

// sameSet reports the first few members that only one side has.
func sameSet(t *testing.T, what string, got, want map[string]bool) {
	t.Helper()
	only := func(a, b map[string]bool) []string {
		rest := slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(key string) bool { return b[key] })
		return rest[:min(len(rest), 5)]
	}
	if extra, missing := only(got, want), only(want, got); len(extra)+len(missing) > 0 || len(want) == 0 {
		t.Errorf("%s: %d, want %d; extra %q, missing %q", what, len(got), len(want), extra, missing)
	}
}

func compareWithBinutils(t *testing.T, path string, p *program.Program) {
	t.Helper()
	if id := matches(`Build ID: (\w+)`, run(t, "readelf", "-n", path)); len(id) > 0 && id[0][1] != p.BuildID || len(id) == 0 && p.BuildID != "" {
		t.Errorf("build id %q, want %q", p.BuildID, id)
	}
	compareSegments(t, path, p)
	compareSymbols(t, path, p)
	compareRanges(t, path, p)
	compareRelocations(t, path, p)
	compareStubs(t, path, p)
}

func compareSegments(t *testing.T, path string, p *program.Program) {
	got, want := map[string]bool{}, map[string]bool{}
	for _, s := range p.Segments {
		got[fmt.Sprint(s.FileOffset, s.Addr, len(s.Data), s.MemSize, s.Writable, s.Executable)] = true
	}
	for _, m := range matches(`LOAD +(\w+) (\w+) \w+ (\w+) (\w+) .(.)(.)`, run(t, "readelf", "-lW", path)) {
		want[fmt.Sprint(number(m[1], 0), number(m[2], 0), number(m[3], 0), number(m[4], 0), m[5] == "W", m[6] == "E")] = true
	}
	sameSet(t, "segments", got, want)
}

func compareSymbols(t *testing.T, path string, p *program.Program) {
	got, want := map[string]bool{}, map[string]bool{}
	for i, s := range p.Symbols {
		key := fmt.Sprintf("%s %x %d %t", s.Name, s.Addr, s.Size, s.Resolver)
		if got[key] || i > 0 && s.Addr < p.Symbols[i-1].Addr {
			t.Errorf("symbol %s is repeated or out of order", key)
		}
		got[key] = true
		if s.Exported {
			got[key+" exported"] = true
		}
	}
	for table := range strings.SplitSeq(run(t, "readelf", "-sW", path), "Symbol table ") {
		for _, m := range matches(`: (\w+) +(\w+) (FUNC|IFUNC|<OS specific>: 10) +(\w+) +\w+ +\d+ ([^@\n]+)`, table) {
			key := fmt.Sprintf("%s %x %d %t", m[5], number(m[1], 16), number(m[2], 0), m[3] != "FUNC")
			want[key] = true
			if strings.HasPrefix(table, "'.dynsym'") && m[4] != "LOCAL" {
				want[key+" exported"] = true
			}
		}
	}
	sameSet(t, "symbols", got, want)
}

// stubSections returns a test for whether an address is in a section of stubs.
func stubSections(t *testing.T, path string) (names []string, contain func(uint64) bool) {
	sections := matches(`\] (\.i?plt\S*) +PROGBITS +(\w+) \w+ (\w+)`, run(t, "readelf", "-SW", path))
	for _, m := range sections {
		names = append(names, m[1])
	}
	return names, func(addr uint64) bool {
		return slices.ContainsFunc(sections, func(m []string) bool { return addr-number(m[2], 16) < number(m[3], 16) })
	}
}

// framelessRow reads the first row of an entry as readelf interprets it. An entry
// without rows has those of its CIE.
func framelessRow(lines []string, inherited bool) bool {
	if len(lines) < 3 {
		return inherited
	}
	// Of several rows for the first address, the last holds.
	first := strings.Fields(lines[2])
	for _, line := range lines[3:] {
		if row := strings.Fields(line); row[0] == first[0] {
			first = row
		}
	}
	rules := slices.DeleteFunc(first[1:], func(rule string) bool { return rule == "u" })
	return slices.Equal(rules, []string{"rsp+8", "c-8"})
}

func compareRanges(t *testing.T, path string, p *program.Program) {
	_, isStub := stubSections(t, path)
	type common struct{ frameless, signal bool }
	commons := map[string]common{}
	got, want := map[string]bool{}, map[string]bool{}
	described := map[uint64]bool{}
	var previous uint64
	for entry := range strings.SplitSeq(run(t, "readelf", "--debug-dump=frames-interp,no-follow-links", path), "\n\n") {
		lines := strings.Split(strings.TrimSpace(entry), "\n")
		words := strings.Fields(lines[0])
		if len(words) > 4 && words[3] == "CIE" {
			commons[words[0]] = common{framelessRow(lines, false), strings.Contains(words[4], "S")}
		}
		if len(words) < 6 || words[3] != "FDE" {
			continue
		}
		cie := commons[strings.TrimPrefix(words[4], "cie=")]
		from, to, _ := strings.Cut(strings.TrimPrefix(words[5], "pc="), "..")
		addr, size := number(from, 16), number(to, 16)-number(from, 16)
		switch {
		case size == 0:
		case cie.signal || isStub(addr):
			previous = 0
		default:
			want[fmt.Sprintf("%x+%x frameless=%t after %x", addr, size, framelessRow(lines, cie.frameless), previous)] = true
			described[addr], previous = true, addr
		}
	}
	var end uint64
	for _, r := range p.Ranges {
		if r.Addr < end {
			t.Errorf("range %x overlaps the one before", r.Addr)
		}
		end = r.Addr + r.Size
		if described[r.Addr] || !slices.ContainsFunc(p.Symbols, func(s program.Symbol) bool { return s.Addr == r.Addr && s.Size == r.Size }) {
			got[fmt.Sprintf("%x+%x frameless=%t after %x", r.Addr, r.Size, r.Frameless, r.Follows)] = true
		}
	}
	sameSet(t, "ranges", got, want)
}

func compareRelocations(t *testing.T, path string, p *program.Program) {
	listing := run(t, "readelf", "-rW", path)
	data := map[string]bool{}
	for _, m := range matches(` (?:OBJECT|TLS) +\w+ +\w+ +\w+ ([^@\n]+)`, run(t, "readelf", "--dyn-syms", "-W", path)) {
		data[m[1]] = true
	}
	imports := maps.Clone(p.Imports)
	for _, m := range matches(`^(\w+) +\w+ R_X86_64_(?:JUMP_SLOT|GLOB_DAT) +\S+ +([^@ ]+)`, listing) {
		if slot := number(m[1], 16); !data[m[2]] {
			if imports[slot] != m[2] {
				t.Errorf("slot %x imports %q, want %q", slot, imports[slot], m[2])
			}
			delete(imports, slot)
		}
	}
	for _, m := range matches(`^(\w+) +\w+ R_X86_64_(I?)RELATIVE +(\w+)`, listing) {
		slot, target := number(m[1], 16), number(m[3], 16)
		if m[2] == "I" && slices.ContainsFunc(p.Symbols, func(s program.Symbol) bool { return s.Addr == target && s.Name == imports[slot] }) {
			delete(imports, slot)
		}
		isCode := slices.ContainsFunc(p.Segments, func(s program.Segment) bool { return s.Executable && target-s.Addr < s.MemSize })
		if _, found := slices.BinarySearch(p.CodePointers, target); found != isCode {
			t.Errorf("slot %x points to %x, which is code: %t, and a code pointer: %t", slot, target, isCode, found)
		}
	}
	if len(imports) > 0 {
		t.Errorf("imports that readelf does not show: %v", imports)
	}
}

func compareStubs(t *testing.T, path string, p *program.Program) {
	names, _ := stubSections(t, path)
	args := []string{"-d", "--no-show-raw-insn", path}
	for _, name := range names {
		args = append(args, "-j", name)
	}
	got, want := map[string]bool{}, map[string]bool{}
	for stub, slot := range p.Stubs {
		got[fmt.Sprintf("%x via %x", stub, slot)] = true
	}
	var before []string
	for _, m := range matches(`^ +(\w+):\t(?:bnd )?(\S+)(?: +\*\S+ +# (\w+))?`, run(t, "objdump", args...)) {
		switch {
		case m[3] == "" || before != nil && before[2] == "push": // not a stub, or the table's header
		case before != nil && before[2] == "endbr64":
			want[before[1]+" via "+m[3]] = true
		default:
			want[m[1]+" via "+m[3]] = true
		}
		before = m
	}
	sameSet(t, "stubs", got, want)
}

func installedFiles(t testing.TB) map[string]string {
	needLinuxAMD64(t)
	files := map[string]string{}
	for _, server := range testenv.Postgres(t) {
		files[server.Name] = filepath.Join(server.BinDir, "postgres")
	}
	for _, name := range []string{"libc.so.6", "libstdc++.so.6"} {
		files[name] = strings.TrimSpace(run(t, "gcc", "-print-file-name="+name))
	}
	return files
}

func TestInstalledFilesAgreeWithBinutils(t *testing.T) {
	for name, path := range installedFiles(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data := readFile(t, path)
			p := load(t, data)
			compareWithBinutils(t, path, p)
			compareWithoutSections(t, data, p)
			t.Logf("%d ranges, %d symbols, %d imports, %d stubs, %d code pointers, %d landing pads",
				len(p.Ranges), len(p.Symbols), len(p.Imports), len(p.Stubs), len(p.CodePointers), len(p.LandingPads))
		})
	}
}
