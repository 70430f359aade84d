package memory

import (
	"time"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/trace"
)

// Context is one memory context. Its address may be another's before and after.
type Context struct {
	Name    string
	Thread  trace.ThreadID
	Address uint64
	// Start and End are when the calls that created and deleted it began. They are the
	// recording's ends for one that was made earlier or never deleted.
	Start, End time.Duration
}

// EachContext walks a trace and visits its contexts as they end, thread by thread.
func EachContext(source walk.Source, visit func(Context)) error {
	return collect(source, func(c *Collector) { c.ended = visit })
}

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

func (c *Collector) report(x *context, end time.Duration) {
	if c.ended != nil && x.address > lastHeap {
		c.ended(Context{c.names.list[x.name].name, c.thread, x.address, x.created, end})
	}
}

// Beneath walks a trace for the memory allocated within the calls of some functions.
func Beneath(source walk.Source, wanted func(trace.FunctionID) bool) (Usage, error) {
	f := &focus{wanted: wanted}
	err := collect(source, func(c *Collector) { c.focus = f })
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

func collect(source walk.Source, prepare func(*Collector)) error {
	var c *Collector
	err := source.Walk(func(w *walk.Walk) walk.Facts {
		c = NewCollector(w)
		prepare(c)
		return walk.Facts{Memory: c}
	})
	if err == nil && c != nil {
		c.endProcess()
	}
	return err
}
