package view

import (
	"github.com/qtrace/qtrace/internal/cli/text"
	"github.com/qtrace/qtrace/internal/engine"
)

// Result writes the first rows that a statement returned, if it has columns,
// with as many columns as fit the page.
func (p *Page) Result(result engine.Result) {
	if len(result.Columns) == 0 {
		return
	}
	const gap = 2
	cellWidth := max(pageWidth/len(result.Columns)-gap, 36)
	var columns []text.Column
	rows := make([][]string, len(result.Rows))
	used := 0
	for i, title := range result.Columns {
		title = text.Clip(text.Safe(title), cellWidth)
		cells := make([]string, len(rows))
		width := text.Width(title)
		for r, row := range result.Rows {
			cell, style := "NULL", text.Faint
			if row[i] != nil {
				cell, style = text.Clip(text.Safe(*row[i]), cellWidth), text.Plain
			}
			cells[r], width = p.screen.Paint(style, cell), max(width, text.Width(cell))
		}
		if used += width + gap; used > pageWidth+gap {
			break
		}
		columns = append(columns, text.Left(title))
		for r := range rows {
			rows[r] = append(rows[r], cells[r])
		}
	}
	table := p.table(columns...)
	for _, row := range rows {
		table.Row(row...)
	}
	table.Flush()
	p.leftOut(uint64(result.Total)-uint64(len(rows)), "row", "")
	p.leftOut(uint64(len(result.Columns)-len(columns)), "column", "")
	p.line("")
}
