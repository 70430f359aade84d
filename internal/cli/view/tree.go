package view

import (
	"fmt"
	"strings"

	"github.com/qtrace/qtrace/internal/analysis/calltree"
	"github.com/qtrace/qtrace/internal/cli/text"
)

// maxIndent is how many forks deep the guide lines go. Below that, a row gives
// its depth as a number.
const maxIndent = 12

// Tree draws the heaviest limit nodes of a tree, or all for zero. Shares are of total.
func (p *Page) Tree(tree *calltree.Tree, total calltree.Cost, limit int, inverted bool) {
	shown := tree.Heaviest(limit)
	title, relative := "Function", "callee"
	if inverted {
		title, relative = "Function, then its callers", "caller"
	}
	table := p.table(text.Right("Instructions"), text.Right("%"), text.Right("~Time"), text.Right("Calls"), text.Left(title))
	guides := newGuides(shown)
	for i := 0; i < len(shown.Nodes) && p.working(); i++ {
		n := &shown.Nodes[i]
		table.Row(text.Count(n.Instructions), text.Percent(n.Instructions, total.Instructions), text.Duration(n.Time),
			text.Count(n.Calls), p.faint(guides.next(i))+p.label(shown.Function(i), nameWidth))
	}
	table.Flush()
	p.leftOut(uint64(len(tree.Nodes)-len(shown.Nodes)), "path", raiseLimit)
	p.line("")
	p.footnote("↳ is the only " + relative + " shown of the line above. " + clocks)
}

// guides draws the lines to the left of a tree's names. Only a fork indents: an
// only child goes straight under its parent, so long chains take no width.
type guides struct {
	tree  *calltree.Tree
	forks []fork // those above the current node, outermost first
}

type fork struct {
	end  int  // of the branch that the current node is in
	last bool // no branch follows that one
}

func newGuides(tree *calltree.Tree) *guides { return &guides{tree: tree} }

// next returns the guide for node i. Nodes must come in the tree's order.
func (g *guides) next(i int) string {
	for len(g.forks) > 0 && g.forks[len(g.forks)-1].end <= i {
		g.forks = g.forks[:len(g.forks)-1]
	}
	n := &g.tree.Nodes[i]
	if n.Parent < 0 {
		return ""
	}
	first, last := i == n.Parent+1, n.End == g.tree.Nodes[n.Parent].End
	var guide strings.Builder
	for _, f := range g.forks[:min(len(g.forks), maxIndent)] {
		if f.last {
			guide.WriteString("  ")
		} else {
			guide.WriteString("│ ")
		}
	}
	if len(g.forks) > maxIndent {
		fmt.Fprintf(&guide, "(%d) ", n.Depth+1)
	}
	if first && last {
		return guide.String() + "↳ "
	}
	g.forks = append(g.forks, fork{end: n.End, last: last})
	if last {
		return guide.String() + "└ "
	}
	return guide.String() + "├ "
}

// TreeJSON writes the heaviest limit nodes of a tree, or all for zero, as
// nested JSON. It does the nesting itself, since encoding/json recurses.
func (p *Page) TreeJSON(tree *calltree.Tree, limit int) {
	tree = tree.Heaviest(limit)
	row := []byte("[")
	open := 0
	for i, n := range tree.Nodes {
		if n.Depth < open {
			row = append(row, strings.Repeat("]}", open-n.Depth)+","...)
		}
		open = n.Depth + 1
		f := tree.Function(i)
		row = text.AppendJSONString(append(row, "\n"+`{"name":`...), f.Name)
		row = text.AppendJSONString(append(row, `,"module":`...), f.Module)
		row = fmt.Appendf(row, `,"calls":%d,"total_ns":%d,"instructions":%d,"children":[`, n.Calls, n.Time, n.Instructions)
		if !p.write(row) {
			return
		}
		row = row[:0]
	}
	p.line(string(row) + strings.Repeat("]}", open) + "]")
}
