package memory

import (
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/trace"
)

// ContextName names the context that is at an address, at this point of the walk.
func (c *Collector) ContextName(address uint64) (name string, known bool) {
	if !c.open || address <= lastHeap {
		return "", false
	}
	i := c.contexts.find(address)
	return c.names.list[c.contexts.list[i].name].name, i != 0
}

// lastHeap is the highest address that Heap returns.
const lastHeap = maxNames + 1

// Beneath walks a trace for the memory allocated within the calls of some functions.
func Beneath(source walk.Source, wanted func(trace.FunctionID) bool) (Usage, error) {
	f := &focus{wanted: wanted}
	var c *Collector
	err := source.Walk(func(w *walk.Walk) walk.Facts {
		c = NewCollector(w)
		c.focus = f
		return walk.Facts{Memory: c}
	})
	if err == nil && c != nil {
		c.endProcess()
	}
	return f.usage(), err
}

type focus struct {
	meter
	wanted  func(trace.FunctionID) bool
	covered []bool // by node
}

func (f *focus) covers(tree walk.Tree, node int32) bool {
	for _, n := range tree[len(f.covered):] {
		f.covered = append(f.covered, f.wanted(n.Function) || n.Parent >= 0 && f.covered[n.Parent])
	}
	return f.covered[node]
}
