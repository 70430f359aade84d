package wal

import (
	"cmp"
	"slices"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Counts total some records. Images counts the whole pages in them.
type Counts struct{ Records, Bytes, Images uint64 }

func (c *Counts) add(r *engine.LogRecord) {
	c.Records++
	c.Bytes += r.Bytes
	c.Images += uint64(r.Images)
}

// OperatorCounts are an operator's own, and those with all that ran beneath it.
type OperatorCounts struct{ Own, Total Counts }

// TypeCounts total the records of one type.
type TypeCounts struct {
	Type string
	Counts
}

// Totals sum up records and flushes.
type Totals struct {
	Total Counts
	// Types has the one with the most bytes first.
	Types     []TypeCounts
	Flushes   uint64
	FlushTime time.Duration
}

// Logged implements engine.LogFacts.
func (t *Totals) Logged(r *engine.LogRecord) {
	t.Total.add(r)
	i := slices.IndexFunc(t.Types, func(c TypeCounts) bool { return c.Type == r.Type })
	if i < 0 {
		i, t.Types = len(t.Types), append(t.Types, TypeCounts{Type: r.Type})
	}
	t.Types[i].add(r)
	if i > 0 && t.Types[i].Bytes > t.Types[i-1].Bytes {
		slices.SortStableFunc(t.Types, func(a, b TypeCounts) int { return cmp.Compare(b.Bytes, a.Bytes) })
	}
}

// Flushed implements engine.LogFacts.
func (t *Totals) Flushed(f engine.LogFlush) {
	t.Flushes++
	t.FlushTime += f.Duration
}

// Summary is what is saved with a trace.
type Summary struct {
	Totals
	// Operators is indexed by ID. Operator is the safe way to read it.
	Operators []OperatorCounts
}

// Operator returns an operator's counts. For zero, Own has what was logged outside any.
func (s *Summary) Operator(id walk.OperatorID) OperatorCounts {
	if id < 0 || int(id) >= len(s.Operators) {
		return OperatorCounts{}
	}
	return s.Operators[id]
}

// Collector takes a walk's facts, and sums them up.
type Collector struct {
	Totals
	walk  *walk.Walk
	nodes map[int]Counts
}

// NewCollector returns a collector for w.
func NewCollector(w *walk.Walk) *Collector { return &Collector{walk: w, nodes: map[int]Counts{}} }

// Logged implements engine.LogFacts.
func (c *Collector) Logged(r *engine.LogRecord) {
	c.Totals.Logged(r)
	if node := c.walk.Node(); node >= 0 {
		counts := c.nodes[node]
		counts.add(r)
		c.nodes[node] = counts
	}
}

// Summary is called once the walk is over. Operators are numbered from one to operators.
func (c *Collector) Summary(tree walk.Tree, operators int) Summary {
	s := Summary{Totals: c.Totals, Operators: make([]OperatorCounts, operators+1)}
	if len(c.nodes) == 0 {
		return s
	}
	self := make([]uint64, len(tree))
	for _, counter := range []func(*Counts) *uint64{
		func(c *Counts) *uint64 { return &c.Records },
		func(c *Counts) *uint64 { return &c.Bytes },
		func(c *Counts) *uint64 { return &c.Images },
	} {
		for node, counts := range c.nodes {
			self[node] = *counter(&counts)
		}
		own, total := walk.SumWithWorkers(tree, self, operators)
		for id := range s.Operators {
			*counter(&s.Operators[id].Own), *counter(&s.Operators[id].Total) = own[id], total[id]
		}
	}
	return s
}
