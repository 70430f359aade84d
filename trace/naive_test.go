package trace

import (
	"bytes"
	"math/big"
	"reflect"
	"slices"
	"time"
)

// sink is what takes a thread's events: a ThreadWriter, or its naive twin.
type sink interface {
	Enter(f FunctionID, flags Flags, instructions uint64, args []uint64)
	Return(instructions, result uint64)
	Leave(instructions uint64, how Flags)
	Clock(now time.Duration, instructions uint64)
	Stall(from, to time.Duration, instructions uint64)
	Floats(known Registers, values *[MaxFloatArgs]uint64)
	Value(v Value)
}

// naiveThread works out a thread's calls in the plainest way, with no chunks.
type naiveThread struct {
	id        ThreadID
	functions []Function
	calls     []Call
	stalled   []time.Duration // by call
	open      []int
	floats    floatState
	steps     []naiveStep
	totals    Totals
}

// naiveStep is a reading, or the start or end of a call.
type naiveStep struct {
	kind         byte // 'c', 's' or 'e'
	call         int
	instructions uint64
	time         time.Duration
}

func (n *naiveThread) step(s naiveStep) {
	n.steps = append(n.steps, s)
	n.totals.Instructions = s.instructions
}

func (n *naiveThread) Enter(f FunctionID, flags Flags, instructions uint64, args []uint64) {
	n.totals.Calls++
	c := Call{
		ID: CallID(n.id)<<40 + CallID(n.totals.Calls), Thread: n.id, Function: f, Depth: len(n.open),
		Flags: flags, StartInstructions: instructions,
	}
	if c.Depth > 0 {
		c.Parent = n.calls[n.open[c.Depth-1]].ID
	}
	if flags&StartedBefore == 0 {
		c.HasArgs, c.HasFloatArgs = n.functions[f].Args, n.functions[f].FloatArgs&n.floats.known
	}
	for i := range MaxFloatArgs {
		if c.HasArgs.Has(i) {
			c.Args[i], args = args[0], args[1:]
		}
		if c.HasFloatArgs.Has(i) {
			c.FloatArgs[i] = n.floats.values[i]
		}
	}
	n.step(naiveStep{kind: 's', call: len(n.calls), instructions: instructions})
	n.open, n.calls, n.stalled = append(n.open, len(n.calls)), append(n.calls, c), append(n.stalled, 0)
}

func (n *naiveThread) top() *Call { return &n.calls[n.open[len(n.open)-1]] }

func (n *naiveThread) Return(instructions, result uint64) {
	c := n.top()
	c.Result = result
	if n.functions[c.Function].FloatResult && n.floats.known.Has(0) {
		c.FloatResult, c.HasFloatResult = n.floats.values[0], true
	}
	n.Leave(instructions, 0)
}

func (n *naiveThread) Leave(instructions uint64, how Flags) {
	n.top().Flags |= how
	n.top().EndInstructions = instructions
	n.step(naiveStep{kind: 'e', call: n.open[len(n.open)-1], instructions: instructions})
	n.open = n.open[:len(n.open)-1]
}

func (n *naiveThread) Clock(now time.Duration, instructions uint64) {
	n.totals.Duration = max(n.totals.Duration, now)
	n.step(naiveStep{kind: 'c', instructions: instructions, time: n.totals.Duration})
}

func (n *naiveThread) Stall(from, to time.Duration, instructions uint64) {
	n.Clock(from, instructions)
	from = n.totals.Duration
	n.Clock(to, instructions)
	n.totals.Stalled += n.totals.Duration - from
	for _, call := range n.open {
		n.stalled[call] += n.totals.Duration - from
	}
}

func (n *naiveThread) Floats(known Registers, values *[MaxFloatArgs]uint64) {
	n.floats = floatState{known, *values}
}

func (n *naiveThread) Value(v Value) {
	v.Data = bytes.Clone(v.Data)
	n.top().Values = append(n.top().Values, v)
}

func (n *naiveThread) finish() {
	for len(n.open) > 0 {
		n.Leave(n.totals.Instructions, Unfinished)
	}
	for i, s := range n.steps {
		if s.kind == 'c' {
			continue
		}
		c := &n.calls[s.call]
		when, measured := n.place(i)
		c.TimeEstimated = c.TimeEstimated || !measured
		if s.kind == 's' {
			c.Start = when
		} else {
			c.End = when
		}
	}
}

func (n *naiveThread) place(i int) (when time.Duration, measured bool) {
	reading := func(i int) bool { return i >= 0 && i < len(n.steps) && n.steps[i].kind == 'c' }
	nearest := func(direction int) *naiveStep {
		for j := i; j >= 0 && j < len(n.steps); j += direction {
			if reading(j) {
				return &n.steps[j]
			}
		}
		return nil
	}
	s, before, after := n.steps[i], nearest(-1), nearest(1)
	atBefore := before != nil && before.instructions == s.instructions
	atAfter := after != nil && after.instructions == s.instructions
	library := s.kind == 's' && n.calls[s.call].Flags&External != 0 && reading(i+1) && (!reading(i-1) || reading(i+2))
	switch {
	case atAfter && (!atBefore || library):
		return after.time, true
	case before == nil && after == nil:
		return 0, false
	case before == nil:
		return after.time, false
	case atBefore || after == nil:
		return before.time, atBefore
	}
	part := new(big.Int).SetUint64(s.instructions - before.instructions)
	part.Mul(part, big.NewInt(int64(after.time-before.time)))
	part.Div(part, new(big.Int).SetUint64(after.instructions-before.instructions))
	return before.time + time.Duration(part.Int64()), false
}

// both sends each event to two sinks.
type both [2]sink

func (b both) Enter(f FunctionID, flags Flags, at uint64, args []uint64) {
	b[0].Enter(f, flags, at, args)
	b[1].Enter(f, flags, at, args)
}
func (b both) Return(at, result uint64)           { b[0].Return(at, result); b[1].Return(at, result) }
func (b both) Leave(at uint64, how Flags)         { b[0].Leave(at, how); b[1].Leave(at, how) }
func (b both) Clock(now time.Duration, at uint64) { b[0].Clock(now, at); b[1].Clock(now, at) }
func (b both) Value(v Value)                      { b[0].Value(v); b[1].Value(v) }
func (b both) Stall(from, to time.Duration, at uint64) {
	b[0].Stall(from, to, at)
	b[1].Stall(from, to, at)
}
func (b both) Floats(known Registers, values *[MaxFloatArgs]uint64) {
	b[0].Floats(known, values)
	b[1].Floats(known, values)
}

// testFunctions covers no, some and all arguments, floats and each kind of value.
var testFunctions = []Function{
	{Name: "none"},
	{Name: "two", Offset: 0x40, Category: "executor", Args: 0b11, UsedArgs: 0b01},
	{Name: "sparse", Args: 0b100101, FloatArgs: 0b10000011, UsedFloatArgs: 0b1, FloatResult: true},
	{Name: "all", Args: 0b111111, FloatArgs: 0xff, Values: []ValueSpec{{"block", Integer}, {"name", Text}}},
	{Name: "bad\xff\x00name", Args: 0b1, FloatResult: true, Values: []ValueSpec{{"stack", StackArguments}, {"raw", Bytes}}},
}

// builder writes a trace of testFunctions into memory.
type builder struct {
	*Writer
	out bytes.Buffer
}

func newBuilder(chunkEvents int) *builder {
	b := &builder{}
	b.Writer = NewWriter(&b.out)
	b.maxChunkEvents = chunkEvents
	b.AddModule(Module{Name: "server", Recorded: true})
	for _, f := range testFunctions {
		b.AddFunction(f)
	}
	return b
}

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

// finish closes the trace, opens it and validates it.
func (b *builder) finish(t tester) *Reader {
	t.Helper()
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	r := mustOpen(t, b.out.Bytes())
	if err := Check(r); err != nil {
		t.Fatal(err)
	}
	return r
}

func openBytes(file []byte) (*Reader, error) {
	return newReader(source{bytes.NewReader(file), int64(len(file))})
}

func mustOpen(t tester, file []byte) *Reader {
	t.Helper()
	r, err := openBytes(file)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func collect(t tester, r *Reader, filter Filter) []Call {
	t.Helper()
	var calls []Call
	for c, err := range r.Calls(filter) {
		if err != nil {
			t.Fatal(err)
		}
		calls = append(calls, *c)
	}
	return calls
}

func sameCall(a, b Call) bool {
	sameValue := func(a, b Value) bool {
		return a.Spec == b.Spec && bytes.Equal(a.Data, b.Data) && a.Unreadable == b.Unreadable && a.Truncated == b.Truncated
	}
	if !slices.EqualFunc(a.Values, b.Values, sameValue) {
		return false
	}
	a.Values, b.Values = nil, nil
	return reflect.DeepEqual(&a, &b)
}

func wantCalls(t tester, what string, got, want []Call) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !sameCall(got[i], want[i]) {
			t.Fatalf("%s:\n got %+v\nwant %+v", what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d calls, want %d", what, len(got), len(want))
	}
}
