package storage

import (
	"cmp"
	"slices"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Counts says how often each action happened.
type Counts struct {
	Of [engine.Actions]uint64
	// SpilledBytes were written to temporary files, and RereadBytes read from them.
	SpilledBytes, RereadBytes uint64
}

// Touches counts the times that a page was asked for.
func (c Counts) Touches() uint64 { return c.Of[engine.PageHit] + c.Of[engine.PageRead] }

func (c *Counts) add(a *engine.Access) {
	c.Of[a.Action]++
	if a.Action == engine.SpillWritten {
		c.SpilledBytes += a.Bytes
	} else {
		c.RereadBytes += a.Bytes
	}
}

// counters is how many numbers a Counts has.
const counters = int(engine.Actions) + 2

func (c *Counts) counter(i int) *uint64 {
	switch i {
	case counters - 2:
		return &c.SpilledBytes
	case counters - 1:
		return &c.RereadBytes
	}
	return &c.Of[i]
}

// OperatorCounts are an operator's own, and those with all that ran beneath it.
type OperatorCounts struct{ Own, Total Counts }

// RelationCounts are the counts of one relation.
type RelationCounts struct {
	engine.Relation
	Counts
}

// Summary is what is saved with a trace.
type Summary struct {
	Total Counts
	// Operators is indexed by ID. Operator is the safe way to read it.
	Operators []OperatorCounts
	// Relations has the most touched first.
	Relations []RelationCounts
}

// Operator returns an operator's counts. For zero, Own has what was done outside any.
func (s *Summary) Operator(id walk.OperatorID) OperatorCounts {
	if id < 0 || int(id) >= len(s.Operators) {
		return OperatorCounts{}
	}
	return s.Operators[id]
}

// Collector takes a walk's facts, and sums them up.
type Collector struct {
	withoutNames
	charger
	total     Counts
	nodes     map[int]*Counts
	relations relationCounter
}

// NewCollector returns a collector for w.
func NewCollector(w *walk.Walk) *Collector {
	return &Collector{charger: charger{walk: w}, nodes: map[int]*Counts{}}
}

// Accessed implements engine.StorageFacts.
func (c *Collector) Accessed(a *engine.Access) {
	c.total.add(a)
	c.relations.add(a)
	node := c.charged()
	if node < 0 {
		return
	}
	counts := c.nodes[node]
	if counts == nil {
		counts = &Counts{}
		c.nodes[node] = counts
	}
	counts.add(a)
}

// Summary is called once the walk is over. Operators are numbered from one to operators.
func (c *Collector) Summary(tree walk.Tree, operators int) Summary {
	s := Summary{Total: c.total, Operators: make([]OperatorCounts, operators+1), Relations: c.relations.sorted()}
	self := make([]uint64, len(tree))
	for i := range counters {
		if *c.total.counter(i) == 0 {
			continue
		}
		for node, counts := range c.nodes {
			self[node] = *counts.counter(i)
		}
		own, total := walk.SumWithWorkers(tree, self, operators)
		for id := range s.Operators {
			*s.Operators[id].Own.counter(i), *s.Operators[id].Total.counter(i) = own[id], total[id]
		}
	}
	return s
}

// relationCounter counts by relation. It copies their names only at the end, when most is known.
type relationCounter struct {
	counts map[*engine.Relation]*Counts
	seen   []*engine.Relation
}

func (r *relationCounter) add(a *engine.Access) {
	if a.Relation == nil {
		return
	}
	counts := r.counts[a.Relation]
	if counts == nil {
		if r.counts == nil {
			r.counts = map[*engine.Relation]*Counts{}
		}
		counts = &Counts{}
		r.counts[a.Relation], r.seen = counts, append(r.seen, a.Relation)
	}
	counts.add(a)
}

func (r *relationCounter) sorted() []RelationCounts {
	var all []RelationCounts
	for _, relation := range r.seen {
		all = append(all, RelationCounts{*relation, *r.counts[relation]})
	}
	slices.SortStableFunc(all, func(a, b RelationCounts) int { return cmp.Compare(b.Touches(), a.Touches()) })
	return all
}
