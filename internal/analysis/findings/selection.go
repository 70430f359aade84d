package findings

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/catalog"
	"github.com/qtrace/qtrace/internal/analysis/walk"
)

// selection lists nodes of the tree. It stands for their own work, without their callees'.
type selection []int32

// beneath returns some nodes, none of which is under another, with their descendants.
func (f *finder) beneath(roots selection) selection {
	nodes := slices.Clone(roots)
	for i := 0; i < len(nodes); i++ {
		nodes = append(nodes, f.children[nodes[i]]...)
	}
	return nodes
}

// outermost returns the nodes that pass a test and have no ancestor that does.
func (f *finder) outermost(test func(node int) bool) selection {
	var roots selection
	inside := make([]bool, len(f.Tree))
	for i, n := range f.Tree {
		if n.Parent >= 0 && inside[n.Parent] {
			inside[i] = true
		} else if inside[i] = test(i); inside[i] {
			roots = append(roots, int32(i))
		}
	}
	return roots
}

// under says of each node whether it, or an ancestor, is a call of a marked function.
func (f *finder) under(functions []bool) []bool {
	inside := make([]bool, len(f.Tree))
	for i, n := range f.Tree {
		inside[i] = functions[f.ID(i)] || n.Parent >= 0 && inside[n.Parent]
	}
	return inside
}

func (s selection) without(marked []bool) selection {
	return slices.DeleteFunc(slices.Clone(s), func(i int32) bool { return marked[i] })
}

func (f *finder) time(nodes selection) (sum time.Duration) {
	for _, i := range nodes {
		sum += f.Self[i]
	}
	return sum
}

func (f *finder) calls(nodes selection) (sum uint64) {
	for _, i := range nodes {
		sum += f.Tree[i].Calls
	}
	return sum
}

func (f *finder) members(nodes selection) []bool {
	marked := make([]bool, len(f.Tree))
	for _, i := range nodes {
		marked[i] = true
	}
	return marked
}

func (f *finder) overlap(a, b selection) time.Duration {
	return f.time(a) - f.time(a.without(f.members(b)))
}

// heaviestFirst orders the keys of some times.
func heaviestFirst[K cmp.Ordered](times map[K]time.Duration) []K {
	return slices.SortedFunc(maps.Keys(times), func(a, b K) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b)) })
}

// owner returns the key that has the most of some nodes' time, if that is at
// least a part of it. The zero key stands for none.
func owner[K ~int32](f *finder, nodes selection, part float64, key func(*walk.Node) K) K {
	times := map[K]time.Duration{}
	for _, i := range nodes {
		times[key(&f.Tree[i])] += f.Self[i]
	}
	for _, k := range heaviestFirst(times) {
		if k != 0 && float64(times[k]) >= part*float64(f.time(nodes)) {
			return k
		}
	}
	return 0
}

func operatorOf(n *walk.Node) walk.OperatorID { return n.Operator }
func routineOf(n *walk.Node) walk.RoutineID   { return n.Routine }

// busiest returns the functions that do much of some work themselves, with the
// helpers that they call. A nameless one is followed by its nearest named caller.
func (f *finder) busiest(nodes selection) []catalog.ID {
	const most, leastPart = 3, 0.1
	times, heaviest := map[catalog.ID]time.Duration{}, map[catalog.ID]int{}
	for _, node := range nodes {
		i := int(node)
		if parent := int(f.Tree[i].Parent); f.Function(i).Helper && f.Function(i).Library && parent >= 0 {
			i = parent
		}
		id := f.ID(i)
		times[id] += f.Self[node]
		if at, seen := heaviest[id]; !seen || f.Total[i] > f.Total[at] {
			heaviest[id] = i
		}
	}
	var ids []catalog.ID
	all := f.time(nodes)
	for rank, id := range heaviestFirst(times) {
		if rank == most || rank > 0 && float64(times[id]) < leastPart*float64(all) {
			break
		}
		ids = append(ids, id)
		if named := f.namedAbove(heaviest[id]); named >= 0 {
			ids = append(ids, f.ID(named))
		}
	}
	return ids
}

// evidence returns the functions that prove a finding: those that it is about, the
// deepest of those that hold much of its work, the busiest, and more that hold much.
func (f *finder) evidence(about []catalog.ID, nodes selection) []string {
	const much = 0.3
	own := make([]time.Duration, len(f.Tree))
	for _, i := range nodes {
		own[i] = f.Self[i]
	}
	_, total := walk.Sum(f.Tree, own, len(f.Catalog.Functions), func(n *walk.Node) int { return int(f.Catalog.ID(n.Function)) + 1 })
	least := time.Duration(much * float64(f.time(nodes)))
	holding := map[catalog.ID]time.Duration{}
	for _, i := range nodes {
		if id, function := f.ID(int(i)), f.Function(int(i)); total[id+1] > least && !function.Nameless() && !function.Helper &&
			!f.profile.Plumbing.Match(function.Name) {
			holding[id] = total[id+1]
		}
	}
	deepestFirst := heaviestFirst(holding)
	slices.Reverse(deepestFirst)
	first := min(len(deepestFirst), 2)
	return f.names(slices.Concat(about, deepestFirst[:first], f.busiest(nodes), deepestFirst[first:]))
}

// namedAbove returns the nearest node at or above one whose function has a name, or -1.
func (f *finder) namedAbove(node int) int {
	for node >= 0 && f.Function(node).Nameless() {
		node = int(f.Tree[node].Parent)
	}
	return node
}

// names lists functions once each, a few nameless ones last.
// A compiler's copy of a function comes after the name that it has in the source.
func (f *finder) names(ids []catalog.ID) []string {
	const most, few = 10, 2
	var named, nameless []string
	for _, id := range ids {
		list, function := &named, &f.Catalog.Functions[id]
		if function.Nameless() && !function.Library {
			list = &nameless
		}
		for _, name := range []string{function.SourceName(), function.Name} {
			if len(*list) < most && !slices.Contains(*list, name) {
				*list = append(*list, name)
			}
		}
	}
	return append(named, nameless[:min(len(nameless), few)]...)
}
