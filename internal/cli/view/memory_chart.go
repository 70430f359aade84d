package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/memory"
	"github.com/qtrace/qtrace/internal/cli/text"
)

const (
	memoryChartRows, memoryChartColumns = 8, 60
	// A limit more than this many times the peak would flatten the chart.
	farthestLimit = 4
)

var eighthBlocks = []rune(" ▁▂▃▄▅▆▇█")

// memoryChart draws a series, whose peaks every column keeps, against a limit.
func (p *Page) memoryChart(u memory.Usage, step time.Duration, limit memory.Limit) {
	if u.Peak == 0 {
		return
	}
	if len(u.Series) == 0 {
		p.footnote("Only the largest operators and contexts have a chart.")
		return
	}
	limitLabel := text.Safe(limit.Name) + ", " + memorySize(limit.Bytes)
	ceiling, limitRow := u.Peak, -1
	height := func(bytes uint64) int { // in eighths of a row
		return int(math.Ceil(float64(bytes) / float64(ceiling) * 8 * memoryChartRows))
	}
	if limit.Bytes > 0 && limit.Bytes/farthestLimit <= u.Peak {
		ceiling = max(ceiling, limit.Bytes)
		limitRow = (height(limit.Bytes) - 1) / 8
	}
	var heights []int
	for steps := range slices.Chunk(u.Series, (len(u.Series)+memoryChartColumns-1)/memoryChartColumns) {
		heights = append(heights, height(slices.Max(steps)))
	}
	for row := memoryChartRows - 1; row >= 0; row-- {
		cells := make([]rune, len(heights))
		for i, h := range heights {
			if cells[i] = eighthBlocks[min(max(h-8*row, 0), 8)]; cells[i] == ' ' && row == limitRow {
				cells[i] = '┄'
			}
		}
		scale, line := "", strings.TrimRight(string(cells), " ")
		if row == memoryChartRows-1 {
			scale = memorySize(ceiling)
		}
		if row == limitRow {
			line += p.faint("┄ " + limitLabel)
		}
		p.line(p.faint(fmt.Sprintf("%7s │", scale)) + line)
	}
	p.line(p.faint(fmt.Sprintf("%7s └%s %s, as recorded", "0", strings.Repeat("─", len(heights)), text.Duration(step*time.Duration(len(u.Series))))))
	if limitRow < 0 && limit.Bytes > 0 {
		p.footnote("The limit (" + limitLabel + ") is far above.")
	}
}
