package run

import (
	"context"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/open"
)

// StepExplain follows StepSave.
const StepExplain engine.Step = "matching operators"

// explain adds its explanation to the closed trace, so that it opens at once. A
// trace without one is whole all the same.
func (c *capture) explain(saving context.Context, _ engine.Server) error {
	if saving.Err() != nil {
		return nil
	}
	c.step(StepExplain)
	t, err := open.Trace(c.out.contents, nil)
	if err != nil {
		return err
	}
	defer t.Close()
	e, err := t.Explain()
	if err != nil {
		return err
	}
	return e.Save(c.writer)
}
