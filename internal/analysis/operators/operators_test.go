package operators_test

import (
	"fmt"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/operators"
	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

func TestEndlessStatementsAreMergedAndNoneIsLost(t *testing.T) {
	const executions = 2000
	b := testtrace.New()
	th := b.Thread()
	for range executions {
		th.Call("execute", 1, func() { th.Call("execute", 1) })
	}
	w := walk.New(b.Open(t))
	c := operators.NewCollector(w)
	tree, err := w.Run(func(calls engine.Calls, _ engine.Facts) {
		calls.On("execute", func(call *engine.Call) {
			id := uint64(call.ID)
			c.BeginStatement(id, fmt.Sprint("select ", id))
			c.Planned(id, []engine.PlanNode{{Object: id, Parent: -1}})
			c.InOperator(id)
			c.Asked()
			c.Produced(1)
		})
	}, engine.Facts{})
	if err != nil {
		t.Fatal(err)
	}
	plans := c.Plans(tree)
	var rows, instructions uint64
	for o, depth := range plans.InPlanOrder() {
		if rows += o.Rows.Value; depth == 0 {
			instructions += o.Total.Instructions
		}
	}
	if len(plans.Statements) > 1100 || rows != 2*executions || instructions != 2*executions {
		t.Errorf("%d statements have %d rows and %d instructions", len(plans.Statements), rows, instructions)
	}
}
