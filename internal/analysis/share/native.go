package share

import (
	"time"

	"github.com/qtrace/qtrace/trace"
)

// Rate turns instructions into time.
type Rate struct {
	NsPerInstruction float64
	// Calibrated says that it comes from the statement's own native run.
	Calibrated bool
}

const defaultRate = 0.15

func (e *Estimate) estimate(*trace.Reader) {
	instructions, times := e.Tree.Self()
	e.NsPerInstruction = defaultRate
	e.Self = make([]time.Duration, len(e.Tree))
	excluded, idle := make([]bool, len(e.Tree)), make([]bool, len(e.Tree))
	for i, n := range e.Tree {
		f := e.Function(i)
		excluded[i] = f.Excluded || n.Parent >= 0 && excluded[n.Parent]
		idle[i] = e.classification.Idle.Match(f.Name) || n.Parent >= 0 && idle[n.Parent]
		switch {
		case excluded[i]:
		case !f.Library:
			e.Self[i] = time.Duration(float64(instructions[i]) * e.NsPerInstruction)
		case !idle[i]:
			e.Self[i] = times[i]
		}
	}
}
