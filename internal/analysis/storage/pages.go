package storage

import (
	"cmp"
	"slices"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Filter selects what to count. The zero value selects everything.
type Filter struct {
	// Relation is a name, with or without its schema.
	Relation string
	// Operator keeps what is that operator's own.
	Operator walk.OperatorID
}

// PageCounts says how often each action on a page happened.
type PageCounts struct {
	engine.Page
	Of [engine.PageExtended + 1]uint64
}

// Touches counts the times that the page was asked for.
func (p *PageCounts) Touches() uint64 { return p.Of[engine.PageHit] + p.Of[engine.PageRead] }

// RelationPages is a relation's counts, and how many of its pages they are of.
type RelationPages struct {
	RelationCounts
	Pages int
}

// Listing has every page and relation that was worked on, the most touched first.
type Listing struct {
	Relations []RelationPages
	Pages     []*PageCounts
}

// List counts by page. Its memory grows with the pages, not with the calls.
func List(src walk.Source, filter Filter) (Listing, error) {
	var relations relationCounter
	var pages []*PageCounts
	byPage := map[engine.Page]*PageCounts{}
	err := Each(src, func(r *Record) bool {
		if filter.Operator != 0 && r.Operator != filter.Operator {
			return true
		}
		if relations.add(&r.Access); !r.Action.OnPage() {
			return true
		}
		counts := byPage[r.Page]
		if counts == nil {
			counts = &PageCounts{Page: r.Page}
			byPage[r.Page], pages = counts, append(pages, counts)
		}
		counts.Of[r.Action]++
		return true
	})

	// Only now are names final.
	unwanted := func(r *engine.Relation) bool { return filter.Relation != "" && !r.Is(filter.Relation) }
	list := Listing{Pages: slices.DeleteFunc(pages, func(p *PageCounts) bool { return unwanted(p.Relation) })}
	distinct := map[*engine.Relation]int{}
	for _, p := range list.Pages {
		distinct[p.Relation]++
	}
	for _, r := range slices.DeleteFunc(relations.seen, unwanted) {
		list.Relations = append(list.Relations, RelationPages{RelationCounts{*r, *relations.counts[r]}, distinct[r]})
	}
	slices.SortStableFunc(list.Relations, func(a, b RelationPages) int { return cmp.Compare(b.Touches(), a.Touches()) })
	slices.SortFunc(list.Pages, func(a, b *PageCounts) int {
		if a.Touches() != b.Touches() {
			return cmp.Compare(b.Touches(), a.Touches())
		}
		return cmp.Or(cmp.Compare(a.Relation.Name, b.Relation.Name), cmp.Compare(a.Relation.File, b.Relation.File),
			cmp.Compare(a.Fork, b.Fork), cmp.Compare(a.Block, b.Block))
	})
	return list, err
}
