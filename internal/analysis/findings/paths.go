package findings

import (
	"cmp"
	"slices"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/catalog"
)

// Path is a chain of calls that each pass nearly all their work on to the next.
type Path struct {
	Functions []*catalog.Function
	Depth     int
	// Last says that no later path has the same parent.
	Last bool
	// Time, Instructions and Calls are those of the first function.
	Time                time.Duration
	Instructions, Calls uint64
}

// HottestPaths returns up to limit paths, each after its parent. They are those
// of the query, unless cropped is false because the trace has none.
func (r *Report) HottestPaths(limit int) (paths []Path, cropped bool) {
	const leastShare, nearlyAll = 0.02, 0.95
	f := r.finder
	crop := f.matching(r.crop)
	roots := f.outermost(func(i int) bool { return crop[f.ID(i)] })
	if cropped = len(roots) > 0; !cropped {
		roots = f.children[len(f.Tree)]
	}

	type branch struct {
		group
		chain    []*catalog.Function
		parent   *branch
		children []*branch
	}
	top := &branch{}
	var open []*branch
	offer := func(parent *branch, groups []group) {
		for _, g := range groups {
			if f.Share(g.time) >= leastShare {
				open = append(open, &branch{group: g, parent: parent})
			}
		}
	}
	offer(top, f.groupByFunction(roots, f.Total))
	for ; limit > 0 && len(open) > 0; limit-- {
		slices.SortStableFunc(open, func(a, b *branch) int { return cmp.Compare(b.time, a.time) })
		b := open[0]
		open, b.parent.children = open[1:], append(b.parent.children, b)
		callees := []group{b.group}
		for len(callees) > 0 && float64(callees[0].time) >= nearlyAll*float64(b.time) {
			b.chain = append(b.chain, &f.Catalog.Functions[callees[0].function])
			callees = f.callees(callees[0], f.Total)
		}
		offer(b, callees)
	}

	var list func(parent *branch, depth int) // no deeper than limit
	list = func(parent *branch, depth int) {
		for i, b := range parent.children {
			paths = append(paths, Path{b.chain, depth, i == len(parent.children)-1, b.time, f.instructions(b.roots), f.calls(b.roots)})
			list(b, depth+1)
		}
	}
	list(top, 0)
	return paths, cropped
}
