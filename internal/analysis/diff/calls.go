package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/analysis/catalog"
	"github.com/qtrace/qtrace/trace"
)

// Function is a function's own work, with that of the callees that were folded into it.
type Function struct {
	// Function is as B has it, or else as A does.
	*catalog.Function
	Work Pair[Work]
}

// Path is a function's own work by one way of reaching it.
type Path struct {
	Parent int // an index among the paths, or -1
	Function
	// Total is the instructions with those of the paths beneath.
	Total Pair[uint64]
}

// identity is what a function is known by in both traces: its name, or its offset in one very file.
type identity struct {
	name, module string
	offset       uint64
}

// stem is a module's name without its version: libicuuc for libicuuc.so.72.
func stem(module string) string {
	name, _, _ := strings.Cut(module, ".")
	return name
}

// files identifies the modules' contents, by name.
func files(modules []trace.Module) map[string]string {
	contents := map[string]string{}
	for _, m := range modules {
		contents[m.Name] = cmp.Or(m.Hash, m.BuildID)
	}
	return contents
}

func sameBuild(a, b []trace.Module) bool {
	others, shared := files(b), false
	for _, m := range a {
		if other, both := others[m.Name]; both && m.Recorded {
			if shared = true; m.Hash == "" || m.Hash != other {
				return false
			}
		}
	}
	return shared
}

// namer is one trace's functions, as far as the other can recognise them.
type namer struct {
	*side
	// identities and sameFile are by catalog.ID. A function with no identity has the zero one.
	identities []identity
	sameFile   []bool
	// called has the identities that the query called, and callsNameless those
	// that called functions without one.
	called, callsNameless map[identity]bool
	uses                  map[use]bool
}

// use is a function being called for a type of operator, or for none.
type use struct {
	identity
	operator string
}

func (n *namer) use(node int) use {
	u := use{identity: n.identities[n.ID(node)]}
	if o := n.Operator(n.Tree[node].Operator); o != nil {
		u.operator = o.Type
	}
	return u
}

func newNamer(s, other *side) *namer {
	n := &namer{side: s, called: map[identity]bool{}, callsNameless: map[identity]bool{}, uses: map[use]bool{}}
	ours, theirs := files(s.trace.Modules()), files(other.trace.Modules())
	for _, f := range s.Catalog.Functions {
		sameFile := ours[f.Module] != "" && ours[f.Module] == theirs[f.Module]
		var id identity
		switch {
		case sameFile && !f.Library: // whatever name was inferred for it
			id = identity{module: f.Module, offset: f.Offset}
		case sameFile && f.Nameless():
			id = identity{name: f.Name, module: f.Module}
		case !f.Nameless():
			id = identity{name: f.SourceName(), module: stem(f.Module)}
		}
		n.identities, n.sameFile = append(n.identities, id), append(n.sameFile, sameFile)
	}
	named := make([]identity, len(s.Tree)) // the nearest at or above each node
	for i := range s.nodes {
		if named[i] = n.identities[s.ID(i)]; named[i] != (identity{}) {
			n.called[named[i]], n.uses[n.use(i)] = true, true
		} else if caller := s.Caller(i); caller >= 0 {
			named[i] = named[caller]
			n.callsNameless[named[i]] = true
		}
	}
	return n
}

// pathTable merges both traces' paths.
type pathTable struct {
	paths      []Path
	identities []identity
	index      map[step]int
}

type step struct {
	parent int
	identity
}

// alignCalls matches functions and call paths.
func alignCalls(sides Pair[*side], sameBuild bool) ([]Function, []Path) {
	namers := Pair[*namer]{newNamer(sides[A], sides[B]), newNamer(sides[B], sides[A])}
	t := pathTable{index: map[step]int{}}
	t.add(B, namers[B], namers[A], sameBuild)
	t.add(A, namers[A], namers[B], sameBuild)

	var functions []Function
	index := map[identity]int{}
	for i, p := range t.paths {
		at, seen := index[t.identities[i]]
		if !seen {
			at, functions = len(functions), append(functions, Function{Function: p.Function.Function})
			index[t.identities[i]] = at
		}
		functions[at].Work[A].add(p.Work[A])
		functions[at].Work[B].add(p.Work[B])
	}
	slices.SortStableFunc(functions, func(x, y Function) int { return Largest(x.Work, y.Work) })

	for i := len(t.paths) - 1; i >= 0; i-- {
		for which, p := 0, &t.paths[i]; which < len(p.Total); which++ {
			if p.Total[which] += p.Work[which].Instructions; p.Parent >= 0 {
				t.paths[p.Parent].Total[which] += p.Total[which]
			}
		}
	}
	return functions, t.paths
}

func (t *pathTable) add(which int, n, other *namer, sameBuild bool) {
	// For each node, the path that took its work and the one that its callees go beneath.
	owners, bases := make([]int, len(n.Tree)), make([]int, len(n.Tree))
	for i, work := range n.nodes {
		owner, base := -1, -1
		if caller := n.Caller(i); caller >= 0 {
			owner, base = owners[caller], bases[caller]
		}
		id, f := n.identities[n.ID(i)], n.Function(i)
		// A name that the other lacks may be one of its nameless functions, if it has some in that place.
		hidden := owner >= 0 && !n.sameFile[n.ID(i)] && !f.Library && !other.called[id] && other.callsNameless[t.identities[owner]]
		if id == (identity{}) && owner < 0 {
			id = identity{name: f.Name, offset: uint64(which)} // with no caller to fold into
		}
		if id == (identity{}) || hidden {
			work.Calls = 0
		} else if owner = t.path(base, id, f); sameBuild || other.uses[n.use(i)] {
			// Another build inlines and splits differently, so only what both use here leads further.
			base = owner
		}
		owners[i], bases[i] = owner, base
		t.paths[owner].Work[which].add(work)
	}
}

func (t *pathTable) path(parent int, id identity, f *catalog.Function) int {
	at, seen := t.index[step{parent, id}]
	if !seen {
		at = len(t.paths)
		t.index[step{parent, id}] = at
		t.paths, t.identities = append(t.paths, Path{Parent: parent, Function: Function{Function: f}}), append(t.identities, id)
	}
	return at
}
