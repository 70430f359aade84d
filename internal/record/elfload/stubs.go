package elfload

import (
	"bytes"
	"strings"

	"github.com/qtrace/qtrace/internal/record/program"
)

// stubAlignment divides the size and address of every kind of linkage stub.
const stubAlignment = 8

var (
	endbr64      = []byte{0xf3, 0x0f, 0x1e, 0xfa}
	bndPrefix    = []byte{0xf2}
	jumpIndirect = []byte{0xff, 0x25} // jmp [rip+disp32]
	pushIndirect = []byte{0xff, 0x35} // push [rip+disp32]
)

func (s *section) holdsStubs() bool {
	return s.name == ".plt" || s.name == ".iplt" || strings.HasPrefix(s.name, ".plt.")
}

// stubAt matches "[endbr64] [bnd] jmp [rip+slot]" at the start of code.
func stubAt(code []byte, addr uint64) (slot, size uint64, ok bool) {
	rest := bytes.TrimPrefix(bytes.TrimPrefix(code, endbr64), bndPrefix)
	rest, ok = bytes.CutPrefix(rest, jumpIndirect)
	if !ok || len(rest) < 4 {
		return 0, 0, false
	}
	size = uint64(len(code)-len(rest)) + 4
	return addr + size + uint64(int32(le.Uint32(rest))), size, true
}

// addStubs finds the stubs in code, which is loaded at addr. The header of a lazy
// table also jumps through a slot, but not from an aligned address.
func (f *file) addStubs(code []byte, addr uint64, onlyImports bool) {
	for i := -addr % stubAlignment; i < uint64(len(code)); i += stubAlignment {
		slot, size, ok := stubAt(code[i:], addr+i)
		if !ok || onlyImports && f.Imports[slot] == "" {
			continue
		}
		f.Stubs[addr+i] = slot
		if size > stubAlignment {
			i += stubAlignment
		}
	}
}

// looksLikeStubs tells a linker's table from a function where no section header
// does. A function that only jumps through a slot is 6, 7, 10 or 11 bytes long.
func (f *file) looksLikeStubs(r program.Range) bool {
	code, _ := f.at(r.Addr, r.Size)
	if r.Addr%stubAlignment != 0 || r.Size%stubAlignment != 0 {
		return false
	}
	if bytes.HasPrefix(code, pushIndirect) && len(code) > 6 {
		_, _, isLazyHeader := stubAt(code[6:], 0)
		return isLazyHeader
	}
	_, _, ok := stubAt(code, r.Addr)
	return ok
}

// readStubs fills Stubs, and returns the stretches of code that hold them.
func (f *file) readStubs(entries []unwindEntry) []program.Range {
	f.Stubs = map[uint64]uint64{}
	var tables []program.Range
	for _, s := range f.sections {
		if s.holdsStubs() && s.Size > 0 && f.isCode(s.Addr, s.Size) {
			tables = append(tables, program.Range{Addr: s.Addr, Size: s.Size})
		}
	}
	for _, e := range entries {
		if len(f.sections) == 0 && f.looksLikeStubs(e.Range) {
			tables = append(tables, e.Range)
		}
	}
	tables = withoutOverlaps(tables)
	for _, t := range tables {
		code, _ := f.at(t.Addr, t.Size)
		f.addStubs(code, t.Addr, false)
	}
	return tables
}

// findStubsBetweenRanges serves files with no section headers from linkers, such
// as lld, that write no unwind entries for their stubs.
func (f *file) findStubsBetweenRanges() {
	ranges := f.Ranges
	for _, s := range f.Segments {
		if !s.Executable {
			continue
		}
		var from uint64
		for ; len(ranges) > 0 && ranges[0].Addr-s.Addr < uint64(len(s.Data)); ranges = ranges[1:] {
			f.addStubs(s.Data[from:ranges[0].Addr-s.Addr], s.Addr+from, true)
			from = ranges[0].Addr - s.Addr + ranges[0].Size
		}
		f.addStubs(s.Data[from:], s.Addr+from, true)
	}
}
