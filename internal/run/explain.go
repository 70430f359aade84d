package run

import (
	"context"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/open"
)

// StepExplain follows StepSave.
const StepExplain engine.Step = "matching operators"

// explain adds its explanation to the closed trace, so that it opens at once, and
// the keys of the rows that it locked. A trace without them is whole all the same.
func (c *capture) explain(saving context.Context, server engine.Server, outcome *engine.Outcome) error {
	if saving.Err() != nil {
		return nil
	}
	c.step(StepExplain)
	e, err := c.explanation()
	if err != nil {
		return err
	}
	stale, err := c.nameFiles(e, outcome)
	if err != nil {
		return err
	}
	if wanted := e.Locks.Unidentified; len(wanted.Rows)+len(wanted.Relations) > 0 {
		known := server.Identify(saving, c.request, wanted)
		if err := known.Save(c.writer); err != nil {
			return err
		}
		// An explanation names only the relations that it lacked and the rows that were waited for.
		stale = stale || len(known.Relations) > 0 || len(known.Keys) > 0 && e.Locks.Rows.Waits > 0
	}
	if stale {
		if e, err = c.explanation(); err != nil {
			return err
		}
	}
	return e.Save(c.writer)
}

func (c *capture) explanation() (*explain.Explanation, error) {
	t, err := open.Trace(c.out.contents, nil)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	return t.Explain()
}

// nameFiles reports whether it added names that e lacks.
func (c *capture) nameFiles(e *explain.Explanation, outcome *engine.Outcome) (bool, error) {
	if outcome.NameFiles == nil {
		return false, nil
	}
	relations := make([]engine.Relation, len(e.Storage.Relations))
	for i := range relations {
		relations[i] = e.Storage.Relations[i].Relation
	}
	name, data := outcome.NameFiles(relations)
	if data == nil {
		return false, nil
	}
	return true, c.writer.Attach(name, data)
}
