// Package memory says who allocated memory, and how much of it was in use.
package memory

import (
	"time"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Summary is what is saved with a trace. Bytes are as the allocator hands them
// out, rounded and with headers. Only what was allocated in the recording counts.
type Summary struct {
	// Known says that the trace shows allocations. If not, the rest is empty.
	Known bool
	// Usage is of all processes together. With several, its peak is the highest
	// sum of their peaks within one step.
	Usage
	Processes int
	// Requested is what was asked for, before rounding and headers.
	Requested uint64
	// Retained is what the first process still held when the recording ended.
	Retained uint64
	// UnmatchedFrees counts frees of what the recording did not see allocated.
	UnmatchedFrees uint64
	// Missed counts the calls that are left out, since their operands were not captured.
	Missed uint64
	// Step is the time that each entry of a series covers, from the recording's start.
	Step time.Duration
	// Limits are the settings as the last statement that the client sent began.
	Limits []Limit

	// Operators is indexed by id. Entry zero is what no operator allocated.
	Operators []OperatorUsage
	// Contexts has an entry for each name, the highest peak first.
	Contexts []ContextUsage
	// NodeAllocated is what each node of the tree allocated alone, and NodePeak
	// the peak of what it and its descendants had allocated and was not yet freed.
	// Both may be shorter than the tree.
	NodeAllocated, NodePeak []uint64
}

// Usage is an owner's memory.
type Usage struct {
	Allocations, Allocated uint64
	// Peak is the most in use at once in any one process, plus the most that processes shared.
	Peak uint64
	// Series has the peak within each step. Only the largest owners have one.
	Series []uint64
}

// OperatorUsage is what was allocated in an operator's own calls, or in its contexts.
type OperatorUsage struct {
	Usage
	// SharedPeak is the most that its processes shared.
	SharedPeak uint64
	// Limit is what it was allowed in each process. It has no name if none applied.
	Limit Limit
}

// ContextUsage is the memory of all contexts with one name, without their children's.
type ContextUsage struct {
	Name string
	Usage
}

// Limit is a bound on an operator's memory, named as the engine's setting is.
type Limit struct {
	Name  string
	Bytes uint64
}

// Operator returns an operator's memory, which is empty for an unknown id.
func (s *Summary) Operator(id walk.OperatorID) OperatorUsage {
	if id < 0 || int(id) >= len(s.Operators) {
		return OperatorUsage{}
	}
	return s.Operators[id]
}

// OperatorPeak returns an operator's peak, if the trace shows allocations.
func (s *Summary) OperatorPeak(id walk.OperatorID) engine.Optional[uint64] {
	return engine.Optional[uint64]{Value: s.Operator(id).Peak, Known: s.Known}
}
