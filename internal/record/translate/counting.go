package translate

import (
	"math"

	"github.com/qtrace/qtrace/internal/record/x86"
)

// placeCounts decides where instructions are added to the thread's count.
//
// The count has to be right only at calls and returns. In between, each block is
// reached with a fixed number of instructions still uncounted: those on the
// shortest way to it from a point where the count was right. Edges on that way
// cost nothing, and the others add the difference, which is never negative.
func (g *graph) placeCounts() {
	for i := range g.blocks {
		b := &g.blocks[i]
		if !b.label && !g.isEntry(b) && !g.marked(g.addr(&g.insts[b.first]), returnedTo) {
			b.uncounted = math.MaxInt32
		}
	}
	g.flowForward(func(from, to *block) bool {
		if from.uncounted == math.MaxInt32 || from.uncountedAtEnd() >= to.uncounted {
			return false
		}
		to.uncounted = from.uncountedAtEnd()
		return true
	})
	// What remains is reached only from native code, and so never runs translated.
	for i := range g.blocks {
		if b := &g.blocks[i]; b.uncounted == math.MaxInt32 {
			b.uncounted = 0
		}
	}
}

func (b *block) uncountedAtEnd() int32 { return b.uncounted + b.end - b.first }

// trackVectors finds which vector registers may have been written since they
// were last logged. Logging them only then, at the next call or return, gives
// every call its floating-point arguments at no cost to code that has none.
func (g *graph) trackVectors() {
	g.flowForward(func(from, to *block) bool { return grow(&to.unlogged, from.unloggedAtEnd()) })
}

func (b *block) unloggedAtEnd() x86.Set { return b.unlogged | b.writes&x86.Vectors }

// flowForward applies update to every edge that makes no call, until nothing changes.
func (g *graph) flowForward(update func(from, to *block) bool) {
	for changed := true; changed; {
		changed = false
		for i := range g.blocks {
			b := &g.blocks[i]
			if b.dead || isCall(b.flow) {
				continue
			}
			for _, e := range [...]edge{b.taken, b.next} {
				changed = e.kind == toBlock && update(b, &g.blocks[e.block]) || changed
			}
		}
	}
}
