package memory

import "github.com/qtrace/qtrace/internal/analysis/walk"

// Collector takes a walk's facts, and sums them up.
type Collector struct{}

// NewCollector returns a collector for w.
func NewCollector(*walk.Walk) *Collector { return &Collector{} }

// Summary is called once the walk is over. Operators are numbered from one to operators.
func (*Collector) Summary(_ walk.Tree, _ int) Summary { return Summary{} }
