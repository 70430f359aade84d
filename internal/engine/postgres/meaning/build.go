package meaning

import (
	"cmp"
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/engine"
)

// build is a plan while its nodes are being built.
type build struct {
	handle, estate uint64
	// alone says that no ExecutorStart is around it, so that it ends with its top node.
	alone bool
	// tops are every subplan's top node, in the order of their numbers, and then the plan's own.
	tops []*node
	open []*node
	uses []subplanUse
	// obscured are the objects whose methods have been replaced by unknown ones.
	obscured []uint64
}

// node is a PlanNode with what is needed to finish it. One with no Object is an empty place.
type node struct {
	engine.PlanNode
	children                       []*node
	prefix                         string
	plan, firstInput, method       uint64
	plannedChildren, subplanNumber int
	placed                         bool
}

type subplanUse struct {
	user, top uint64
	name      string
	first     bool // an InitPlan or CTE, which is listed before the user's inputs
}

// listsChildren are the types whose children are not in the fields that all nodes have.
var listsChildren = []string{"Append", "Merge Append", "BitmapAnd", "BitmapOr", "Subquery Scan", "Custom Scan", "Unknown"}

// plausible checks the fields that were read against the calls. The link to the first
// input comes after the others, so it moves if any of them does.
func (n *node) plausible() bool {
	const maxNumber = 1 << 24
	return n.Number >= 0 && n.Number < maxNumber &&
		(len(n.children) == 0 || n.children[0].plan == n.firstInput || slices.Contains(listsChildren, n.Type))
}

func (b *build) begin(n *node) {
	if len(b.open) == 0 {
		b.tops = append(b.tops, n)
	} else {
		parent := b.open[len(b.open)-1]
		parent.children = append(parent.children, n)
	}
	b.open = append(b.open, n)
}

// inPlanOrder lists the nodes as EXPLAIN does, and then the subplans that nothing has used so far.
func (b *build) inPlanOrder() []engine.PlanNode {
	if len(b.tops) == 0 {
		return nil
	}
	l := planLister{build: b, byUser: map[uint64][]subplanUse{}, names: map[uint64]string{}, topOf: map[uint64]*node{}}
	for _, use := range b.uses {
		l.byUser[use.user], l.names[use.top] = append(l.byUser[use.user], use), use.name
	}
	for _, n := range b.tops {
		l.topOf[n.Object] = n
	}
	l.add(b.tops[len(b.tops)-1], -1, "", "")
	for _, n := range b.tops {
		l.add(n, -1, "SubPlan", "")
	}
	return l.nodes
}

type planLister struct {
	*build
	byUser map[uint64][]subplanUse
	names  map[uint64]string
	topOf  map[uint64]*node
	nodes  []engine.PlanNode
}

// add lists a node and all beneath it, once. cte names the one that it is a part of.
func (l *planLister) add(n *node, parent int, relationship, cte string) {
	if n == nil || n.Object == 0 || n.placed {
		return
	}
	n.placed, n.Parent, n.Relationship = true, parent, relationship
	if name, ok := strings.CutPrefix(relationship, "CTE "); ok {
		cte = name
	}
	n.Pruned = max(n.plannedChildren-len(n.children), 0)
	n.Target = cmp.Or(n.Index.Name, n.Relation.Name, n.Target)
	if n.subplanNumber > 0 && n.subplanNumber <= len(l.tops) {
		n.Target = strings.TrimPrefix(l.names[l.tops[n.subplanNumber-1].Object], "CTE ")
	} else if n.Type == "WorkTable Scan" {
		n.Target = cte
	}
	self := len(l.nodes)
	l.nodes = append(l.nodes, n.PlanNode)

	subplans := func(first bool) {
		for _, use := range l.byUser[n.Object] {
			if use.first == first {
				l.add(l.topOf[use.top], self, use.name, cte)
			}
		}
	}
	subplans(true)
	for _, child := range n.children {
		l.add(child, self, "", cte)
	}
	subplans(false)
}
