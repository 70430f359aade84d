package locks

import (
	"cmp"
	"slices"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// MaxIdentified bounds the rows, and the relations, that the server is asked about.
const MaxIdentified = 1000

// Summary is what is saved with a trace.
type Summary struct {
	Heavyweight, Rows Total
	// Lightweight is by name and mode, the longest waited for and then held first.
	Lightweight []NamedTotal
	// Unidentified has the locked rows and nameless relations, those that were waited for first.
	Unidentified engine.Unidentified
}

// Total adds up requests. Held counts only those whose time held is known.
type Total struct {
	Requests, Granted, Waits uint64
	Held, Waited             time.Duration
}

// NamedTotal is the total of the locks with one name, in one mode.
type NamedTotal struct {
	Name, Mode string
	Total
}

func (t *Total) add(r *Record) {
	t.Requests++
	if r.Outcome.Granted() {
		t.Granted++
	}
	if r.Waited > 0 {
		t.Waits++
	}
	t.Held += r.Held.Value
	t.Waited += r.Waited
}

// Collector takes a walk's facts, and sums them up.
type Collector struct {
	*Stream
	summary     Summary
	lightweight map[[2]string]*NamedTotal
	rows        shortlist[engine.RowVersion]
	relations   shortlist[uint32]
}

// NewCollector returns a collector for w.
func NewCollector(w *walk.Walk) *Collector {
	c := &Collector{lightweight: map[[2]string]*NamedTotal{}}
	c.Stream = NewStream(w, c.add)
	return c
}

func (c *Collector) add(r *Record) bool {
	switch r.Kind {
	case engine.Lightweight:
		key := [2]string{r.Resource.Detail, r.Mode}
		total := c.lightweight[key]
		if total == nil {
			total = &NamedTotal{Name: key[0], Mode: key[1]}
			c.lightweight[key] = total
		}
		total.add(r)
		return true
	case engine.RowLock:
		c.summary.Rows.add(r)
	default:
		c.summary.Heavyweight.add(r)
	}
	waited := r.Waited > 0
	// Untracked rows are settled first, and would crowd out those that were locked first.
	if row := r.Resource.Row.Value; row.File != 0 && (waited || r.Outcome != engine.Untracked) {
		c.rows.add(row, waited)
	}
	// One that has its name now may have had none during the wait.
	if r.Resource.RelationID != 0 && (r.Resource.Relation.Name == "" || waited) {
		c.relations.add(r.Resource.RelationID, waited)
	}
	return true
}

// Summary is called once the walk is over.
func (c *Collector) Summary(walk.Tree, int) Summary {
	s := c.summary
	for _, total := range c.lightweight {
		s.Lightweight = append(s.Lightweight, *total)
	}
	slices.SortFunc(s.Lightweight, func(a, b NamedTotal) int {
		return cmp.Or(cmp.Compare(b.Waited, a.Waited), cmp.Compare(b.Held, a.Held), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Mode, b.Mode))
	})
	s.Unidentified = engine.Unidentified{Relations: c.relations.list(), Rows: c.rows.list()}
	return s
}

// shortlist keeps the first MaxIdentified distinct values, urgent ones before the rest.
type shortlist[T comparable] struct {
	urgent, rest []T
	isUrgent     map[T]bool
}

func (s *shortlist[T]) add(value T, urgent bool) {
	list := &s.rest
	if urgent {
		list = &s.urgent
	}
	if len(*list) >= MaxIdentified {
		return
	}
	if wasUrgent, seen := s.isUrgent[value]; seen && (wasUrgent || !urgent) {
		return
	}
	if s.isUrgent == nil {
		s.isUrgent = map[T]bool{}
	}
	*list, s.isUrgent[value] = append(*list, value), urgent
}

func (s *shortlist[T]) list() []T {
	all := slices.Concat(s.urgent, slices.DeleteFunc(slices.Clone(s.rest), func(value T) bool { return s.isUrgent[value] }))
	return all[:min(len(all), MaxIdentified)]
}
