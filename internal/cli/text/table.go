package text

import (
	"bufio"
	"strings"
)

// tableBatch is how many rows a Table holds. A longer one is written in
// batches, whose columns can only widen, so that memory stays bounded.
const tableBatch = 1000

// Column is a table's column.
type Column struct {
	Title string
	Right bool // align to the right
}

// Left returns a column of words.
func Left(title string) Column { return Column{Title: title} }

// Right returns a column of numbers.
func Right(title string) Column { return Column{Title: title, Right: true} }

// Table writes aligned rows. Errors stay with its writer.
type Table struct {
	out     *bufio.Writer
	columns []Column
	widths  []int
	rows    [][]string
}

// NewTable starts a table with its titles.
func NewTable(out *bufio.Writer, screen Screen, columns ...Column) *Table {
	t := &Table{out: out, columns: columns, widths: make([]int, len(columns))}
	titles := make([]string, len(columns))
	for i, column := range columns {
		titles[i] = screen.Paint(Faint, column.Title)
	}
	t.Row(titles...)
	return t
}

// Row adds a cell for each column. Cells must be Safe but for Paint's escapes.
func (t *Table) Row(cells ...string) {
	for i, cell := range cells {
		t.widths[i] = max(t.widths[i], paintedWidth(cell))
	}
	if t.rows = append(t.rows, cells); len(t.rows) == tableBatch {
		t.Flush()
	}
}

// Flush writes the rows that are held.
func (t *Table) Flush() {
	for _, cells := range t.rows {
		var line strings.Builder
		for i, cell := range cells {
			padding := strings.Repeat(" ", t.widths[i]-paintedWidth(cell))
			if t.columns[i].Right {
				line.WriteString(padding + cell + "  ")
			} else {
				line.WriteString(cell + padding + "  ")
			}
		}
		_, _ = t.out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	t.rows = t.rows[:0]
}

func paintedWidth(s string) int {
	columns := 0
	for s != "" {
		shown, escape, _ := strings.Cut(s, "\x1b")
		columns += Width(shown)
		_, s, _ = strings.Cut(escape, "m")
	}
	return columns
}
