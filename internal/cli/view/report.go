package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/calltree"
	"github.com/qtrace/qtrace/internal/cli/text"
	"github.com/qtrace/qtrace/trace"
)

// What a report shows of each thing, so that it fits a screen or two.
const (
	reportStatementLines = 12
	reportPaths          = 40
	reportLeastShare     = 0.01
	reportFunctions      = 10
)

// Report writes the overview of a trace. path is where the trace can be found
// again, or empty if it was not kept.
func (p *Page) Report(r *trace.Reader, path string) error {
	whole, err := calltree.Load(r)
	if err != nil {
		return err
	}
	p.summary(r)
	if len(whole.Nodes) == 0 {
		p.line("\nNo calls were recorded.")
		return nil
	}
	tree, cropped := whole.Crop(r.Context().Crop)
	scope := "the query"
	if !cropped {
		scope = "the whole recording"
	}
	p.heading("Hottest paths of " + scope)
	p.hottestPaths(tree)

	functions := tree.Functions()
	p.heading("Top functions of " + scope + ", by their own instructions")
	p.topFunctions(functions, tree.Total())
	p.libraries(functions, tree.Total(), "Time in libraries and waits")
	p.line("")
	p.footnote("↳ is the only callee shown of the line above. " + clocks)
	p.explainNameless(functions)
	if path != "" {
		named := slices.IndexFunc(functions, func(f calltree.FunctionTotals) bool { return !f.Nameless() })
		p.nextCommands(path, functions[max(named, 0)].Name)
	}
	return nil
}

func (p *Page) summary(r *trace.Reader) {
	context, totals := r.Context(), r.Totals()
	p.field("Statement", text.Bold, clipLines(context.Statement, reportStatementLines)...)
	var parameters []string
	for i, value := range context.Parameters {
		parameters = append(parameters, fmt.Sprintf("$%d = %s", i+1, text.Safe(value)))
	}
	p.field("Parameters", text.Plain, clipLines(strings.Join(parameters, "\n"), reportStatementLines)...)
	p.wrappedField("Settings", text.Plain, settings(context.Settings))
	p.wrappedField("Server", text.Plain, context.Engine+" "+context.EngineVersion)
	for i, line := range text.Lines(context.Error) {
		label := ""
		if i == 0 {
			label = "Error"
		}
		p.wrappedField(label, text.Red, line)
	}
	if context.Rows != nil {
		fate := "rolled back"
		if context.Committed {
			fate = "committed"
		}
		p.field("Rows", text.Plain, text.Count(*context.Rows)+" returned or changed; any changes were "+fate)
	}
	p.field("Calls", text.Plain, text.Count(totals.Calls)+" on "+text.Plural(len(r.Threads()), "thread"))
	p.field("Instructions", text.Plain, text.Count(totals.Instructions))
	p.wrappedField("Time", text.Plain, timing(context, totals))
	if totals.Stalled > 0 {
		p.field("", text.Plain, text.Duration(totals.Stalled)+" was spent waiting for the recorder, and is left out below")
	}
	p.wrappedField("Losses", text.Yellow, Losses(r.Losses()))
	p.wrappedField("Cut short", text.Yellow, r.Cut())
	for _, note := range context.Notes {
		p.wrappedField("Note", text.Plain, note)
	}
}

// clipLines returns the first lines of s, each cut to the width of a field.
func clipLines(s string, limit int) []string {
	count := strings.Count(strings.TrimSpace(s), "\n") + 1
	first := strings.SplitN(strings.TrimSpace(s), "\n", limit+1)
	first, _ = top(first, limit)
	var lines []string
	for _, line := range text.Lines(strings.Join(first, "\n")) {
		const columns = pageWidth - labelWidth
		if count > 1 || text.Width(line) <= columns {
			lines = append(lines, text.Clip(line, columns))
			continue
		}
		// A statement from the command line is one long line.
		for _, part := range text.Wrap(text.Clip(line, columns*limit), columns) {
			lines = append(lines, text.Clip(part, columns))
		}
	}
	if count > limit {
		lines = append(lines, "… "+text.Plural(count-limit, "more line")+" left out")
	}
	return lines
}

func timing(context trace.Context, totals trace.Totals) string {
	var s string
	switch native, traced := context.Native, context.Traced; {
	case traced == nil:
		s = text.Duration(totals.Duration) + " recorded"
	case native == nil || *native <= 0:
		s = text.Duration(*traced) + " traced, by the client's wall clock; no native run was timed"
	default:
		s = fmt.Sprintf("%s native, %s traced (%.1f×), by the client's wall clock",
			text.Duration(*native), text.Duration(*traced), float64(*traced)/float64(*native))
	}
	return s
}

func (p *Page) hottestPaths(tree *calltree.Tree) {
	shown, total := tree.Above(reportLeastShare).Heaviest(reportPaths), tree.Total()
	table := p.table(text.Right("Instructions"), text.Right("%"), text.Right("~Time"), text.Right("Calls"), text.Left("Function"))
	guides := newGuides(shown)
	for i, n := range shown.Nodes {
		const numbersWidth, leastNameWidth = 46, 24
		guide := guides.next(i)
		room := max(pageWidth-numbersWidth-text.Width(guide), leastNameWidth)
		table.Row(text.Count(n.Instructions), text.Percent(n.Instructions, total.Instructions), text.Duration(n.Time),
			text.Count(n.Calls), p.faint(guide)+p.label(shown.Function(i), room))
	}
	table.Flush()
	p.leftOut(uint64(len(tree.Nodes)-len(shown.Nodes)), "path", "")
}

func (p *Page) topFunctions(functions []calltree.FunctionTotals, total calltree.Cost) {
	const room = 54
	shown, more := top(functions, reportFunctions)
	table := p.table(text.Right("Instructions"), text.Right("%"), text.Right("~Time"), text.Right("Calls"), text.Left("Function"))
	for _, f := range shown {
		table.Row(text.Count(f.Self.Instructions), text.Percent(f.Self.Instructions, total.Instructions),
			text.Duration(f.Self.Time), text.Count(f.Calls), p.label(f.Function, room))
	}
	table.Flush()
	p.leftOut(more, "function", "")
}

func (p *Page) explainNameless(functions []calltree.FunctionTotals) {
	shown, _ := top(functions, reportFunctions)
	for _, f := range shown {
		if f.Nameless() && !f.Library {
			p.footnote(text.Safe(f.Module) + "+0x… is a function whose name was stripped from this build; a build with symbols names them all.")
			return
		}
	}
}

func (p *Page) nextCommands(path, hottest string) {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	path, hottest = text.ShellWord(path), text.ShellWord(hottest)
	p.heading("Next")
	for _, command := range []string{
		"tree " + path,
		"functions " + path,
		"tree " + path + " --callers " + hottest,
		"calls " + path + " " + hottest,
	} {
		p.line("  qtrace " + command)
	}
}

type reportJSON struct {
	Statement    *string           `json:"statement"`
	Rows         *int64            `json:"rows"`
	Calls        uint64            `json:"calls"`
	Instructions uint64            `json:"instructions"`
	Threads      int               `json:"threads"`
	Native       *time.Duration    `json:"native_ns"`
	Traced       *time.Duration    `json:"traced_ns"`
	Losses       map[string]uint64 `json:"losses"`
	Findings     [0]struct{}       `json:"findings"`
	Error        *string           `json:"error"`
	Cut          *string           `json:"cut"`
	Notes        []string          `json:"notes"`
}

// ReportJSON is Report's summary as JSON.
func (p *Page) ReportJSON(r *trace.Reader) error {
	context, totals := r.Context(), r.Totals()
	return p.json(reportJSON{
		Statement: orNull(context.Statement), Rows: context.Rows,
		Calls: totals.Calls, Instructions: totals.Instructions, Threads: len(r.Threads()),
		Native: context.Native, Traced: context.Traced, Losses: lossesJSON(r),
		Error: orNull(context.Error), Cut: orNull(r.Cut()), Notes: append([]string{}, context.Notes...),
	})
}
