package trace

import (
	"errors"
	"fmt"
	"math/bits"
	"sort"
	"time"
)

// threadChecker validates one thread's chunks, in order.
type threadChecker struct {
	thread    ThreadID
	functions []Function
	tree      *recount
	calledIn  []int // for each function, the mark of the latest chunk that called it

	// stack holds the latest call and its callers, whether or not they have ended.
	stack  []checkedCall
	calls  uint64
	stalls []checkedStall
	// Where the latest chunk ended.
	now          time.Duration
	instructions uint64
	depth        int
}

type checkedCall struct {
	id                                 CallID
	function                           FunctionID
	node                               int
	start, end                         time.Duration
	startInstructions, endInstructions uint64
	// unfiltered says that the chunk's filter lacks its result or one of its
	// values, which is right only if the call ends in a later chunk.
	unfiltered bool
}

type checkedStall struct {
	end   time.Duration
	total time.Duration // of this stall and all before it
}

// checkChunk takes the next chunk, and a mark that is unique to it and not zero.
func (t *threadChecker) checkChunk(v *chunkView, mark int) error {
	if err := t.checkOpening(v); err != nil {
		return err
	}
	if err := t.addStalls(v); err != nil {
		return err
	}
	zoom := sliceChecker{slices: v.slices, started: make([]uint64, len(v.slices))}
	callsBefore, functions := t.calls, 0
	for c := range v.each {
		if err := zoom.reach(c.Start, t.stack); err != nil {
			return err
		}
		if err := t.checkCall(c, v); err != nil {
			return fmt.Errorf("call %d %w", c.ID, err)
		}
		zoom.count(c.Start)
		if t.calledIn[c.Function] != mark {
			t.calledIn[c.Function] = mark
			functions++
		}
	}
	if n := t.calls - callsBefore; n != uint64(v.calls) {
		return fmt.Errorf("it has %d calls, but the index says %d", n, v.calls)
	}
	for i, f := range v.functions {
		if t.calledIn[f] != mark || i > 0 && f <= v.functions[i-1] {
			return fmt.Errorf("its list of functions wrongly has %d", f)
		}
	}
	if functions != len(v.functions) {
		return fmt.Errorf("it calls %d functions, but lists %d", functions, len(v.functions))
	}
	if err := zoom.finish(v.to, t.stack); err != nil {
		return err
	}
	return t.checkClosing(v)
}

func (t *threadChecker) checkOpening(v *chunkView) error {
	if v.firstCall != t.calls+1 || v.from < t.now || v.startInstructions != t.instructions || len(v.stack) != t.depth {
		return errors.New("it does not start where the chunk before it ended")
	}
	for depth, f := range v.stack {
		if open := &t.stack[depth]; open.id != callID(t.thread, f.sequence) || open.function != f.function {
			return fmt.Errorf("its opening stack lacks call %d", open.id)
		}
	}
	return nil
}

func (t *threadChecker) checkClosing(v *chunkView) error {
	if v.closeDepth > len(t.stack) {
		return fmt.Errorf("the index says that it leaves %d calls open, of %d", v.closeDepth, len(t.stack))
	}
	for depth := range t.stack {
		c := &t.stack[depth]
		if depth < v.closeDepth {
			if c.unfiltered = false; c.end < v.to || c.endInstructions < v.endInstructions {
				return fmt.Errorf("the index says that it leaves call %d open, which has ended", c.id)
			}
		} else if c.end > v.to || c.endInstructions > v.endInstructions {
			return fmt.Errorf("the index says that it ends call %d, which runs on", c.id)
		} else if c.unfiltered {
			return fmt.Errorf("its filter lacks a value of call %d", c.id)
		}
	}
	t.now, t.instructions, t.depth = v.to, v.endInstructions, v.closeDepth
	return nil
}

// checkCall's errors continue a sentence that names the call.
func (t *threadChecker) checkCall(c *Call, v *chunkView) error {
	t.calls++
	if want := CallID(uint64(t.thread)<<sequenceBits + t.calls); c.ID != want || c.Thread != t.thread {
		return fmt.Errorf("of thread %d is in the place of call %d of thread %d", c.Thread, want, t.thread)
	}
	if err := t.checkFields(c); err != nil {
		return err
	}
	if c.Start < v.from || c.Start > v.to || c.Depth < v.leastDepth ||
		c.StartInstructions < v.startInstructions || c.StartInstructions > v.endInstructions {
		return errors.New("starts outside the range that the index gives")
	}
	if c.Depth > len(t.stack) {
		return fmt.Errorf("is at depth %d, with %d calls open", c.Depth, len(t.stack))
	}
	for len(t.stack) > c.Depth {
		top := &t.stack[len(t.stack)-1]
		if top.end > c.Start || top.endInstructions > c.StartInstructions {
			return fmt.Errorf("starts before call %d has ended", top.id)
		}
		if top.unfiltered {
			return fmt.Errorf("follows call %d, a value of which the filter lacks", top.id)
		}
		t.pop()
	}
	parentID, parentNode := CallID(0), -1
	if c.Depth > 0 {
		p := &t.stack[c.Depth-1]
		if c.Start < p.start || c.End > p.end || c.StartInstructions < p.startInstructions || c.EndInstructions > p.endInstructions {
			return fmt.Errorf("is not within its caller, call %d", p.id)
		}
		parentID, parentNode = p.id, p.node
	}
	if c.Parent != parentID {
		return fmt.Errorf("has parent %d, but runs inside call %d", c.Parent, parentID)
	}
	node := t.tree.count(parentNode, c)
	if node < 0 {
		return errors.New("has no node in the tree")
	}
	for rest := uint8(c.HasArgs); rest != 0; rest &= rest - 1 {
		if !v.filter.mayHold(c.Args[bits.TrailingZeros8(rest)]) {
			return errors.New("has an argument that the filter lacks")
		}
	}
	t.stack = append(t.stack, checkedCall{})
	top := &t.stack[c.Depth]
	top.id, top.function, top.node, top.start, top.end = c.ID, c.Function, node, c.Start, c.End
	top.startInstructions, top.endInstructions = c.StartInstructions, c.EndInstructions
	top.unfiltered = c.Returned() && !v.filter.mayHold(c.Result)
	for _, value := range c.Values {
		for n := range value.numbers(&t.functions[c.Function]) {
			top.unfiltered = top.unfiltered || !v.filter.mayHold(n)
		}
	}
	return nil
}

// checkFields checks what a call must satisfy by itself.
func (t *threadChecker) checkFields(c *Call) error {
	if uint64(c.Function) >= uint64(len(t.functions)) {
		return fmt.Errorf("is of function %d, which is not described", c.Function)
	}
	f := &t.functions[c.Function]
	args, floatArgs := f.Args, f.FloatArgs
	if c.Flags&StartedBefore != 0 {
		args, floatArgs = 0, 0
	}
	switch {
	case c.End < c.Start || c.EndInstructions < c.StartInstructions:
		return errors.New("ends before it starts")
	case c.Flags&^(startFlags|endFlags) != 0 || bits.OnesCount16(uint16(c.Flags&endFlags)) > 1:
		return fmt.Errorf("has impossible flags %#x", c.Flags)
	case c.HasArgs != args || c.HasFloatArgs&^floatArgs != 0:
		return errors.New("has other arguments than its function keeps")
	case !c.Returned() && (c.Result != 0 || c.HasFloatResult) || c.HasFloatResult && !f.FloatResult:
		return errors.New("has a result that it cannot have returned")
	}
	for _, v := range c.Values {
		if v.Spec < 0 || v.Spec >= len(f.Values) {
			return fmt.Errorf("has value %d, which its function lacks", v.Spec)
		}
	}
	return nil
}

func (t *threadChecker) addStalls(v *chunkView) error {
	before := t.stalledBy(v.from)
	total, now := before, v.from
	for _, s := range v.stalls {
		if s.from < now || s.to < s.from || s.to > v.to {
			return errors.New("its stalls are out of order")
		}
		total, now = total+s.to-s.from, s.to
		t.stalls = append(t.stalls, checkedStall{s.to, total})
	}
	if total-before != v.stalled {
		return fmt.Errorf("its stalls take %v, but the index says %v", total-before, v.stalled)
	}
	return nil
}

// stalledBy totals the stalls that had ended by a time.
func (t *threadChecker) stalledBy(when time.Duration) time.Duration {
	n := sort.Search(len(t.stalls), func(i int) bool { return t.stalls[i].end > when })
	if n == 0 {
		return 0
	}
	return t.stalls[n-1].total
}

// pop drops a call that has ended, by when all stalls inside it are known.
func (t *threadChecker) pop() {
	c := &t.stack[len(t.stack)-1]
	if n := len(t.stalls); n > 0 && t.stalls[n-1].end > c.start {
		t.tree.counted[c.node].Stalled += t.stalledBy(c.end) - t.stalledBy(c.start)
	}
	t.stack = t.stack[:len(t.stack)-1]
}

func (t *threadChecker) finish(totals *Totals) error {
	if t.depth > 0 {
		return fmt.Errorf("%d calls never end", t.depth)
	}
	for len(t.stack) > 0 {
		t.pop()
	}
	totals.Calls += t.calls
	totals.Instructions += t.instructions
	totals.Duration = max(totals.Duration, t.now)
	totals.Stalled += t.stalledBy(t.now)
	return nil
}

// sliceChecker holds a chunk's zoom slices against its calls.
type sliceChecker struct {
	slices  []Slice
	started []uint64
	current int // the slice in which calls are now starting
	sampled int // how many slices' nodes are checked
}

// reach checks the slices whose middles are before now, when the next call starts.
func (z *sliceChecker) reach(now time.Duration, stack []checkedCall) error {
	for ; z.sampled < len(z.slices); z.sampled++ {
		s := &z.slices[z.sampled]
		middle := s.Start + (s.End-s.Start)/2
		if middle >= now {
			break
		}
		want := -1
		if running := sort.Search(len(stack), func(i int) bool { return stack[i].end <= middle }); running > 0 {
			want = stack[running-1].node
		}
		if s.Node != want {
			return fmt.Errorf("its summary has node %d running at %v, not node %d", s.Node, middle, want)
		}
	}
	return nil
}

func (z *sliceChecker) count(start time.Duration) {
	for z.current < len(z.slices)-1 && start >= z.slices[z.current].End {
		z.current++
	}
	z.started[z.current]++
}

func (z *sliceChecker) finish(end time.Duration, stack []checkedCall) error {
	for i, s := range z.slices {
		if s.Calls != z.started[i] {
			return fmt.Errorf("its summary has %d calls starting from %v, not %d", s.Calls, s.Start, z.started[i])
		}
		if s.Start == s.End && s.Node != -1 {
			return fmt.Errorf("its summary has node %d running in an empty slice", s.Node)
		}
	}
	return z.reach(end, stack)
}
