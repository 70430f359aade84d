package view

import (
	"time"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/analysis/findings"
	"github.com/qtrace/qtrace/internal/analysis/share"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

type reportJSON struct {
	Statement    *string           `json:"statement"`
	Rows         *int64            `json:"rows"`
	Calls        uint64            `json:"calls"`
	Instructions uint64            `json:"instructions"`
	Threads      int               `json:"threads"`
	Native       *time.Duration    `json:"native_ns"`
	Traced       *time.Duration    `json:"traced_ns"`
	Losses       map[string]uint64 `json:"losses"`
	Findings     []findingJSON     `json:"findings"`
	Estimated    time.Duration     `json:"estimated_ns"`
	Calibrated   bool              `json:"calibrated"`
	Phases       []partJSON        `json:"phases"`
	Routines     []routineJSON     `json:"routines"`
	Categories   []partJSON        `json:"categories"`
	Error        *string           `json:"error"`
	Cut          *string           `json:"cut"`
	Notes        []string          `json:"notes"`
	Differences  []string          `json:"differences"`
	Notices      []string          `json:"notices"`
}

type findingJSON struct {
	Title     string                           `json:"title"`
	Share     float64                          `json:"share"`
	Operator  engine.Optional[walk.OperatorID] `json:"operator"`
	Functions []string                         `json:"functions"`
	Advice    *string                          `json:"advice"`
	Cause     *string                          `json:"cause"`
	Estimated time.Duration                    `json:"estimated_ns"`
	Within    engine.Optional[int]             `json:"within"`
}

type partJSON struct {
	Name      string        `json:"name"`
	Share     float64       `json:"share"`
	Estimated time.Duration `json:"estimated_ns"`
}

type routineJSON struct {
	partJSON
	Kind      engine.RoutineKind `json:"kind"`
	Calls     uint64             `json:"calls"`
	SelfShare float64            `json:"self_share"`
}

// ReportJSON is Report as JSON, without the plan and the paths.
func (p *Page) ReportJSON(t *explain.Trace) error {
	r, err := findings.NewReport(t)
	if err != nil {
		return err
	}
	context, totals := t.Context(), t.Totals()
	part := func(p share.Part) partJSON { return partJSON{p.Name, r.Share(p.Time), p.Time} }
	return p.json(reportJSON{
		Statement: orNull(context.Statement), Rows: context.Rows,
		Calls: totals.Calls, Instructions: totals.Instructions, Threads: len(t.Threads()),
		Native: context.Native, Traced: context.Traced, Losses: lossesJSON(t.Reader),
		Findings: listOf(r.Findings, func(f findings.Finding) findingJSON {
			return findingJSON{
				Title: f.Title, Share: f.Share, Functions: f.Functions, Advice: orNull(f.Advice), Cause: orNull(f.Cause), Estimated: f.Time,
				Operator: engine.Optional[walk.OperatorID]{Value: f.Operator, Known: f.Operator != 0},
				Within:   engine.Optional[int]{Value: f.Within - 1, Known: f.Within != 0},
			}
		}),
		Estimated: r.Whole, Calibrated: r.Calibrated, Phases: listOf(r.ByPhase(), part), Categories: listOf(r.ByCategory(), part),
		Routines: listOf(r.Routines, func(routine findings.Routine) routineJSON {
			return routineJSON{part(share.Part{Name: routine.Name, Time: routine.All}), routine.Kind, routine.Calls, r.Share(routine.Own)}
		}),
		Error: orNull(context.Error), Cut: orNull(t.Cut()), Notes: append([]string{}, context.Notes...),
		Differences: append([]string{}, r.Differences...), Notices: append([]string{}, r.Notices...),
	})
}

// listOf converts each element. It is never nil, so that none are [] rather than null.
func listOf[From, To any](from []From, convert func(From) To) []To {
	list := make([]To, len(from))
	for i, element := range from {
		list[i] = convert(element)
	}
	return list
}
