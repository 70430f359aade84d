package memory

import "github.com/qtrace/qtrace/internal/analysis/walk"

// frames finds the peak beneath every node of the tree. Telling all of a node's
// ancestors of each change would be slow, so changes wait on the path to the node
// that changed last, and move up only when that path is left.
type frames struct {
	nodes []frame
	last  int32
}

type frame struct {
	parent          int32
	allocated, peak uint64
	inUse           int64
	// change has yet to reach inUse and the parent. rise is the highest that it has been.
	change, rise int64
}

func (f *frames) extend(tree walk.Tree) {
	for _, n := range tree[len(f.nodes):] {
		f.nodes = append(f.nodes, frame{parent: n.Parent})
	}
}

func (f *frames) change(node int32, bytes int64) {
	if node != f.last {
		f.moveTo(node)
	}
	n := &f.nodes[node]
	n.change += bytes
	n.rise = max(n.rise, n.change)
}

// moveTo settles the nodes that are not on the path to another. Parents have lower indexes.
func (f *frames) moveTo(node int32) {
	for from, to := f.last, node; from != to; {
		if to > from {
			to = f.nodes[to].parent
			continue
		}
		n := &f.nodes[from]
		n.peak = max(n.peak, uint64(n.inUse+n.rise))
		n.inUse += n.change
		if from = n.parent; from >= 0 {
			parent := &f.nodes[from]
			parent.rise = max(parent.rise, parent.change+n.rise)
			parent.change += n.change
		}
		n.change, n.rise = 0, 0
	}
	f.last = node
}

func (f *frames) endProcess() {
	f.moveTo(-1)
	for i := range f.nodes {
		f.nodes[i].inUse = 0
	}
}
