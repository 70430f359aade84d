package elfload

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/qtrace/qtrace/internal/record/program"
)

// readRanges fills Ranges, Stubs and LandingPads.
func (f *file) readRanges() error {
	entries, err := f.readUnwindEntries()
	if err != nil {
		return err
	}
	if err := f.readLandingPads(entries); err != nil {
		return err
	}
	stubTables := f.readStubs(entries)

	ranges := make([]program.Range, 0, len(entries))
	described := slices.Clone(stubTables)
	var previous uint64
	for _, e := range entries {
		described = append(described, e.Range)
		// The entry of glibc's signal return starts a byte before its code.
		if e.signalFrame || overlaps(stubTables, e.Range) {
			previous = 0
			continue
		}
		e.Follows, previous = previous, e.Addr
		ranges = append(ranges, e.Range)
	}
	described = withoutOverlaps(described)
	for _, s := range f.Symbols {
		r := program.Range{Addr: s.Addr, Size: s.Size, Frameless: !isFragmentName(s.Name)}
		if r.Size > 0 && f.isCode(r.Addr, r.Size) && !overlaps(described, r) {
			ranges = append(ranges, r)
		}
	}
	f.Ranges = withoutOverlaps(ranges)
	for i := range f.Ranges {
		f.Ranges[i].Fragment = f.isFragment(f.Ranges[i].Addr)
	}
	if len(f.sections) == 0 {
		f.findStubsBetweenRanges()
	}
	return nil
}

// withoutOverlaps sorts ranges, and drops each that starts inside another.
func withoutOverlaps(ranges []program.Range) []program.Range {
	slices.SortFunc(ranges, func(a, b program.Range) int {
		return cmp.Or(cmp.Compare(a.Addr, b.Addr), cmp.Compare(b.Size, a.Size))
	})
	kept := ranges[:0]
	var end uint64
	for _, r := range ranges {
		if r.Addr >= end {
			kept, end = append(kept, r), r.Addr+r.Size
		}
	}
	return kept
}

// overlaps says whether r shares a byte with any of the sorted, disjoint ranges.
func overlaps(ranges []program.Range, r program.Range) bool {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].Addr+ranges[i].Size > r.Addr })
	return i < len(ranges) && ranges[i].Addr < r.Addr+r.Size
}

// isFragment says whether the symbols at addr agree that it is a moved part. An
// empty part shares its address with whatever comes next, and has no say.
func (f *file) isFragment(addr uint64) bool {
	found := false
	for _, s := range f.symbolsAt(addr) {
		if !isFragmentName(s.Name) {
			return false
		}
		found = found || s.Size > 0
	}
	return found
}

// isFragmentName recognises foo.cold and foo.cold.3.
func isFragmentName(name string) bool {
	return strings.HasSuffix(name, ".cold") || strings.HasSuffix(strings.TrimRight(name, "0123456789"), ".cold.")
}
