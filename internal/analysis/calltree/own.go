package calltree

import (
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

// withoutOwnStatements returns a tree less the calls that prepared our own
// statements. They take the same paths as the user's, so they must be read again.
func withoutOwnStatements(t *explain.Trace, tree walk.Tree) (walk.Tree, error) {
	tree = slices.Clone(tree)
	sent := strings.TrimRight(t.Context().Statement, "; \t\r\n")
	for _, own := range t.Knowledge.Profile.OwnStatements {
		if strings.HasSuffix(sent, own.Text) {
			continue // the user's, which leaves ours nothing to do
		}
		first, err := firstCall(t.Reader, own)
		if err == nil && first != nil {
			err = subtract(t.Reader, tree, first, own.Until)
		}
		if err != nil {
			return nil, err
		}
	}
	return tree, nil
}

// firstCall returns the call at which a statement of ours began, or nil. Ours come last.
func firstCall(r *trace.Reader, own engine.OwnStatement) (*trace.Call, error) {
	filter := trace.Filter{Threads: []trace.ThreadID{0}}
	for id, f := range r.Functions() {
		if f.Name == own.From {
			filter.Functions = append(filter.Functions, trace.FunctionID(id))
		}
	}
	if len(filter.Functions) == 0 {
		return nil, nil
	}
	var first *trace.Call
	for call, err := range r.Calls(filter) {
		if err != nil {
			return nil, err
		}
		if c := (engine.Call{Call: *call, Func: &r.Functions()[call.Function]}); c.Text(own.Value) == own.Text {
			first = &c.Call
		}
	}
	return first, nil
}

// subtract takes first and what follows it out of the tree, until its caller returns or calls until.
func subtract(r *trace.Reader, tree walk.Tree, first *trace.Call, until string) error {
	type step struct {
		parent   int32
		function trace.FunctionID
	}
	nodes := map[step]int32{}
	for i, n := range tree {
		if !n.Worker && n.Place == (walk.Place{}) {
			nodes[step{n.Parent, n.Function}] = int32(i)
		}
	}
	// The calls that are running at first's start come before it, and lead to its node.
	path := []int32{-1}
	for call, err := range r.Calls(trace.Filter{Threads: []trace.ThreadID{0}, From: first.Start}) {
		if err != nil {
			return err
		}
		if call.ID > first.ID && (call.Depth < first.Depth || call.Depth == first.Depth && r.Functions()[call.Function].Name == until) {
			break
		}
		if call.Depth >= len(path) {
			continue
		}
		path = path[:call.Depth+1]
		i, found := nodes[step{path[call.Depth], call.Function}]
		if !found {
			continue
		}
		if path = append(path, i); call.ID >= first.ID {
			n := &tree[i]
			n.Calls -= min(n.Calls, 1)
			n.Instructions -= min(n.Instructions, call.EndInstructions-call.StartInstructions)
			n.Time -= min(n.Time, call.End-call.Start)
		}
	}
	return nil
}
