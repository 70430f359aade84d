package wal

import (
	"slices"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Selection is part of a trace's log. With only a Source it is all of it.
type Selection struct {
	Source walk.Source
	// Relation keeps the records that change a page of it, and no flush.
	Relation string
	// Operator keeps what is that operator's own.
	Operator walk.OperatorID
}

// Each visits the selected records and flushes in one pass, as Stream does.
func (s Selection) Each(visit func(*Record) bool, visitFlush func(*Flush) bool) error {
	ours := func(o *walk.Origin) bool { return s.Operator == 0 || o.Operator == s.Operator }
	wanted := func(p engine.Page) bool { return p.Relation.Is(s.Relation) }
	records := func(r *Record) bool {
		return visit == nil || !ours(&r.Origin) || s.Relation != "" && !slices.ContainsFunc(r.Pages, wanted) || visit(r)
	}
	flushes := func(f *Flush) bool { return visitFlush == nil || !ours(&f.Origin) || s.Relation != "" || visitFlush(f) }
	return s.Source.Walk(func(w *walk.Walk) walk.Facts { return walk.Facts{Log: Stream(w, records, flushes)} })
}
