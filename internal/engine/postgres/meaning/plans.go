package meaning

import (
	"math"
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/engine"
)

// recheck stands for the text of a plan that is built outside ExecutorStart.
const recheck = "(recheck of a row that another transaction changed)"

// planWatcher follows the building of plans. ExecInitNode's calls nest as the
// plan does, and each returns the object on which that node's methods then run.
type planWatcher struct {
	*thread
	builds []*build // innermost last: building one plan may run another statement
	// commands are the utility statements that are running, innermost last.
	commands []source
	// sent returns the client's batch, in the server's encoding.
	sent func() string
}

func (t *thread) watchPlans() {
	if t.methods == nil {
		t.methods = newMethods(t.reader)
	}
	w := &planWatcher{thread: t}
	w.watchStatements()
	t.On("ExecInitNode", w.beginNode)
	t.OnEnd("ExecInitNode", w.endNode)
	seen := map[string]bool{}
	for i, rule := range t.profile.Operators {
		if !seen[rule.Builder] {
			seen[rule.Builder] = true
			t.On(rule.Builder, func(c *engine.Call) { w.describeNode(c, &t.profile.Operators[i]) })
		}
	}
	t.On("ExecInitSubPlan", w.linkSubplan)
	t.On("ExecSetExecProcNode", w.replaceMethod)
	w.watchTargets()
	t.watchMethods()
}

func (w *planWatcher) building() *build {
	if len(w.builds) == 0 {
		return nil
	}
	return w.builds[len(w.builds)-1]
}

// node returns the node that is being built, or nil.
func (w *planWatcher) node() *node {
	if b := w.building(); b != nil && len(b.open) > 0 {
		return b.open[len(b.open)-1]
	}
	return nil
}

func (w *planWatcher) endBuild(c *engine.Call) {
	b := w.building()
	w.builds = w.builds[:len(w.builds)-1]
	if c.Returned() {
		w.facts.Plan.Planned(b.handle, b.inPlanOrder())
	}
	for _, object := range b.obscured {
		w.facts.Plan.Obscured(object, unknownMethod)
	}
}

// replaceMethod follows a parallel hash join, or an extension, in changing a node's method.
func (w *planWatcher) replaceMethod(c *engine.Call) {
	if w.methods.add(c.Args[1]) {
		return
	}
	if b := w.building(); b != nil {
		b.obscured = append(b.obscured, c.Args[0])
	} else {
		w.facts.Plan.Obscured(c.Args[0], unknownMethod)
	}
}

func (w *planWatcher) beginNode(c *engine.Call) {
	b := w.building()
	if estate := c.Args[1]; b == nil || b.estate != 0 && b.estate != estate {
		b = &build{handle: c.Args[0], alone: true}
		w.builds = append(w.builds, b)
		if c.Args[0] != 0 {
			w.facts.Plan.BeginStatement(b.handle, recheck)
		}
	}
	b.estate = c.Args[1]
	n := &node{PlanNode: engine.PlanNode{Object: c.Result, OperatorKind: engine.OperatorKind{Name: "Unknown", Type: "Unknown"}}}
	n.plan = c.Args[0]
	b.begin(n)
	if c.Args[0] == 0 || !c.Returned() {
		n.Object = 0
		return
	}
	number, _ := c.Uint("node number")
	n.Number = int(int32(number))
	if bits, ok := c.Uint("estimated rows"); ok && math.Float64frombits(bits) >= 0 && !math.IsInf(math.Float64frombits(bits), 0) {
		n.EstimatedRows = engine.Known(math.Float64frombits(bits))
	}
	parallel, _ := c.Uint("parallel")
	async, _ := c.Uint("async")
	if plan, ok := c.Uint("plan"); ok && plan != c.Args[0] || parallel > 1 || async > 1 {
		w.Distrust("a plan node's fields are not where they belong")
	}
	n.prefix = strings.Repeat("Parallel ", int(parallel&1)) + strings.Repeat("Async ", int(async&1))
	n.Unmatched = "qtrace does not know this kind of node"
	n.method, _ = c.Uint("method")
	n.firstInput, _ = c.Uint("first input")
}

func (w *planWatcher) endNode(c *engine.Call) {
	b := w.building()
	if n := w.node(); n.Object != 0 && c.Value("first input") != nil && !n.plausible() {
		w.Distrust("a plan node's fields are not where they belong")
	}
	if b.open = b.open[:len(b.open)-1]; b.alone && len(b.open) == 0 {
		w.endBuild(c)
	}
}

// describeNode names a node from the function that builds its kind.
func (w *planWatcher) describeNode(c *engine.Call, rule *engine.OperatorRule) {
	n := w.node()
	if n == nil || w.Caller(1) != "ExecInitNode" {
		return
	}
	n.OperatorKind = w.kindOf(c, rule)
	n.Name, n.Unmatched = n.prefix+n.Name, ""
	if provider := c.Text("provider"); provider != "" {
		n.Name += " (" + provider + ")"
	}
	n.Target = w.text(c, "target")
	planned, _ := c.Uint("planned children")
	subplan, _ := c.Uint("subplan number")
	n.plannedChildren, n.subplanNumber = int(planned), int(subplan)
	if !w.methods.add(n.method) {
		n.Unmatched = unknownMethod
	}
}

func (p *pass) kindOf(c *engine.Call, rule *engine.OperatorRule) engine.OperatorKind {
	kind := engine.OperatorKind{Name: rule.Name, Type: rule.Type, Flow: rule.Flow}
	for name, words := range rule.Words {
		value, read := c.Uint(name)
		word := ""
		for constant := range words {
			if want, known := p.profile.Constant(constant, p.version); read && known && want == int64(int32(value)) {
				word = words[constant]
				if slices.Contains(rule.BlockingIf, constant) {
					kind.Flow = engine.Blocking
				}
			}
		}
		kind.Name = strings.Replace(kind.Name, "{"+name+"}", word, 1)
	}
	if kind.Name == "" {
		kind.Name = kind.Type
	}
	return kind
}

// linkSubplan notes which node uses a subplan. A few nodes say so only once they run.
func (w *planWatcher) linkSubplan(c *engine.Call) {
	top, ok := c.Uint("top operator")
	if !ok {
		return
	}
	use := subplanUse{user: c.Args[1], top: top, name: w.text(c, "subplan"), first: w.Caller(1) == "ExecInitNode"}
	if b := w.building(); b != nil && !b.alone {
		b.uses = append(b.uses, use)
	} else {
		w.facts.Plan.Adopt(use.user, use.top, use.name)
	}
}

// watchTargets takes a node's table and index from what its builder opens.
func (w *planWatcher) watchTargets() {
	name := func(address uint64, field func(*node) *engine.Relation) {
		if n, r := w.node(), w.opened[address]; n != nil && r != nil && strings.HasPrefix(w.Caller(1), "ExecInit") && field(n).Name == "" {
			*field(n) = r.Relation
		}
	}
	table, index := func(n *node) *engine.Relation { return &n.Relation }, func(n *node) *engine.Relation { return &n.Index }
	w.OnEnd("ExecOpenScanRelation", func(c *engine.Call) { name(c.Result, table) })
	w.OnEnd("ExecInitResultRelation", func(c *engine.Call) {
		address, _ := c.Uint("relation")
		name(address, table)
	})
	w.OnEnd("index_open", func(c *engine.Call) { name(c.Result, index) })
}
