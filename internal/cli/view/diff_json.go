package view

import (
	"cmp"

	"github.com/qtrace/qtrace/internal/analysis/diff"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

type diffJSON struct {
	sidesJSON[diff.Run]
	Percent    engine.Optional[float64] `json:"change_percent"`
	SameBuild  bool                     `json:"same_build"`
	Settings   []settingChangeJSON      `json:"settings"`
	Operators  []operatorChangeJSON     `json:"operators"`
	Phases     []partChangeJSON         `json:"phases"`
	Categories []partChangeJSON         `json:"categories"`
	Functions  []functionChangeJSON     `json:"functions"`
	Paths      []pathChangeJSON         `json:"paths"`
}

type sidesJSON[T any] struct {
	A T `json:"a"`
	B T `json:"b"`
	// Change is in instructions.
	Change int64 `json:"change"`
}

type settingChangeJSON struct {
	Name string                  `json:"name"`
	A    engine.Optional[string] `json:"a"`
	B    engine.Optional[string] `json:"b"`
}

type operatorChangeJSON struct {
	Name   string      `json:"name"`
	Target *string     `json:"target"`
	Depth  int         `json:"depth"`
	Status diff.Status `json:"status"`
	sidesJSON[*operatorSideJSON]
}

type operatorSideJSON struct {
	ID      walk.OperatorID         `json:"id"`
	Name    string                  `json:"name"`
	Target  *string                 `json:"target"`
	Index   *string                 `json:"index"`
	Matched bool                    `json:"matched"`
	Rows    engine.Optional[uint64] `json:"rows"`
	Loops   engine.Optional[uint64] `json:"loops"`
	Pages   engine.Optional[uint64] `json:"pages"`
	Peak    engine.Optional[uint64] `json:"peak_bytes"`
	diff.Work
}

type partChangeJSON struct {
	Name string `json:"name"`
	sidesJSON[diff.Work]
}

type functionChangeJSON struct {
	Name     string  `json:"name"`
	Module   string  `json:"module"`
	Category *string `json:"category"`
	sidesJSON[diff.Work]
}

type pathChangeJSON struct {
	ID     int                  `json:"id"`
	Parent engine.Optional[int] `json:"parent"`
	Name   string               `json:"name"`
	Module string               `json:"module"`
	sidesJSON[pathSideJSON]
}

type pathSideJSON struct {
	diff.Work
	Total uint64 `json:"total_instructions"`
}

func workJSON(w diff.Pair[diff.Work]) sidesJSON[diff.Work] {
	return sidesJSON[diff.Work]{w[diff.A], w[diff.B], diff.Change(w)}
}

// firstRows converts the first limit rows, or all for zero, into a list that is never nil.
func firstRows[T, J any](rows []T, limit int, convert func(int, T) J) []J {
	rows, _ = top(rows, limit)
	converted := make([]J, len(rows))
	for i, row := range rows {
		converted[i] = convert(i, row)
	}
	return converted
}

// DiffJSON is Diff as JSON, with the rows that did not change too.
func (p *Page) DiffJSON(d *diff.Diff, limit int) error {
	a, b := d.Runs[diff.A], d.Runs[diff.B]
	part := func(_ int, part diff.Part) partChangeJSON { return partChangeJSON{part.Name, workJSON(part.Work)} }
	out := diffJSON{
		sidesJSON: sidesJSON[diff.Run]{a, b, diff.Change(diff.Pair[diff.Work]{a.Work, b.Work})}, SameBuild: d.SameBuild,
		Settings: firstRows(d.Settings, 0, func(_ int, s diff.Setting) settingChangeJSON {
			return settingChangeJSON{s.Name, s.Values[diff.A], s.Values[diff.B]}
		}),
		Operators: firstRows(d.Operators, limit, operatorChange),
		Phases:    firstRows(d.Phases, 0, part), Categories: firstRows(d.Categories, limit, part),
		Functions: firstRows(d.Functions, limit, func(_ int, f diff.Function) functionChangeJSON {
			return functionChangeJSON{f.Name, f.Module, orNull(f.Category), workJSON(f.Work)}
		}),
		Paths: firstRows(d.Paths, limit, func(i int, path diff.Path) pathChangeJSON {
			side := func(which int) pathSideJSON { return pathSideJSON{path.Work[which], path.Total[which]} }
			return pathChangeJSON{
				i, engine.Optional[int]{Value: path.Parent, Known: path.Parent >= 0}, path.Name, path.Module,
				sidesJSON[pathSideJSON]{side(diff.A), side(diff.B), diff.Change(path.Work)},
			}
		}),
	}
	out.Percent.Value, out.Percent.Known = d.Percent()
	return p.json(out)
}

func operatorChange(_ int, o diff.Operator) operatorChangeJSON {
	var sides diff.Pair[*operatorSideJSON]
	for which, s := range o.Sides {
		if s != nil {
			sides[which] = &operatorSideJSON{
				ID: s.ID, Name: s.Name, Target: orNull(s.Target), Index: orNull(s.Index.Name), Matched: s.Unmatched == "", Rows: s.Rows,
				Loops: engine.Optional[uint64]{Value: s.Loops, Known: s.Unmatched == ""}, Pages: s.Pages, Peak: s.Peak, Work: o.Work[which],
			}
		}
	}
	shown := cmp.Or(sides[diff.B], sides[diff.A])
	return operatorChangeJSON{shown.Name, shown.Target, o.Depth, o.Status(), sidesJSON[*operatorSideJSON]{sides[diff.A], sides[diff.B], diff.Change(o.Work)}}
}
