package memory

import (
	"cmp"
	"slices"

	"github.com/qtrace/qtrace/internal/analysis/walk"
)

// Frame is a node of the tree that called allocators.
type Frame struct {
	Node int
	// Allocated is by its own calls of allocators. Beneath and Peak include its callees'.
	Allocated, Beneath, Peak uint64
}

// Frames returns the callers of allocators, those that allocated most first.
func (s *Summary) Frames(tree walk.Tree) []Frame {
	direct := make([]uint64, len(tree))
	allocated := s.NodeAllocated[:min(len(s.NodeAllocated), len(tree))]
	for i, bytes := range allocated {
		if parent := tree[i].Parent; parent >= 0 {
			i = int(parent)
		}
		direct[i] += bytes
	}
	beneath := walk.Inclusive(tree, allocated)
	var frames []Frame
	for i, bytes := range direct {
		if bytes > 0 && i < len(s.NodePeak) {
			frames = append(frames, Frame{Node: i, Allocated: bytes, Beneath: beneath[i], Peak: s.NodePeak[i]})
		}
	}
	slices.SortStableFunc(frames, func(a, b Frame) int { return cmp.Compare(b.Allocated, a.Allocated) })
	return frames
}
