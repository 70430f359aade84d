package storage

import "github.com/qtrace/qtrace/internal/analysis/walk"

// charger says which node's operator an access counts for.
type charger struct {
	walk  *walk.Walk
	aside map[int]bool
	known map[int]int
}

// Aside implements engine.StorageFacts.
func (c *charger) Aside() {
	if c.aside == nil {
		c.aside, c.known = map[int]bool{}, map[int]int{}
	}
	c.aside[c.walk.Node()] = true
}

// charged returns the node of the call being handled, unless its operator's
// work there is aside. It is -1 for none.
func (c *charger) charged() int {
	node := c.walk.Node()
	if c.aside == nil || node < 0 {
		return node
	}
	charged, ok := c.known[node]
	if !ok {
		charged = node
		tree := c.walk.Tree()
		for at := node; tree[at].Parent >= 0 && tree[at].Operator == tree[charged].Operator; at = int(tree[at].Parent) {
			if c.aside[at] {
				charged = int(tree[at].Parent)
			}
		}
		c.known[node] = charged
	}
	return charged
}
