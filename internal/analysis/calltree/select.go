package calltree

import (
	"fmt"

	"github.com/qtrace/qtrace/trace"
)

// Query chooses a part of a trace's tree. The zero Query is the traced query's calls.
type Query struct {
	Whole   bool   // do not crop to the query
	Callers string // invert the tree from the functions with this name
	Levels  int    // zero is all
}

// Selection is the answer to a Query.
type Selection struct {
	Tree *Tree
	// Total is the cost of the query, or of the recording, that Tree is a part of.
	Total Cost
	// Notices say where Tree is not what was asked for.
	Notices []string
}

// Select answers a query.
func Select(r *trace.Reader, q Query) (Selection, error) {
	whole, err := Load(r)
	if err != nil {
		return Selection{}, err
	}
	s := Selection{Tree: whole}
	if !q.Whole {
		var found bool
		if s.Tree, found = whole.Crop(r.Context().Crop); !found {
			s.Notices = append(s.Notices, "no query was found in this trace, so this is the whole recording")
		}
	}
	s.Total = s.Tree.Total()
	if q.Callers == "" {
		s.Tree = s.Tree.Levels(q.Levels)
		return s, nil
	}
	if _, err := whole.Catalog.Entries(q.Callers); err != nil {
		return Selection{}, err
	}
	var stoppedAt int
	s.Tree, stoppedAt = s.Tree.Callers(q.Callers, q.Levels)
	if len(s.Tree.Nodes) == 0 && whole.CallsOf(q.Callers) > 0 {
		return Selection{}, fmt.Errorf("%s was only called outside the query; add --whole", q.Callers)
	}
	if stoppedAt > 0 {
		s.Notices = append(s.Notices, fmt.Sprintf("%s has too many paths to invert in full, so they end after %d levels", q.Callers, stoppedAt))
	}
	return s, nil
}
