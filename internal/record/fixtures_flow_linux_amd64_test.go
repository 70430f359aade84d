package record_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/trace"
)

var jumpScenarios = []scenario{
	{name: "tail_calls", trees: []string{`
run_tail_calls
  jumps_twice(1) = 222
    jumps_once(11) = 222 tail
      twice(111) = 222 tail
  jumps_if_odd(5) = 15
    thrice(5) = 15 tail
  jumps_if_odd(6) = 6
  jumps_to(7) = 21
    thrice(7) = 21 tail
  jumps_to(-8) = 8
    labs(-8) = 8 external tail
  jumps_to_stub(-9) = 9
    labs(-9) = 9 external tail
  jumps_through_slot(-10) = 10
    labs(-10) = 10 external tail
  jumps_to_stub_if_negative(-11) = 11
    labs(-11) = 11 external tail
  jumps_to_stub_if_negative(12) = 12
  restarts(4, 0) = 10
  may_jump(20) = 42
    twice(21) = 42 {tail}
`}, check: func(t *testing.T, seen *seenCalls) {
		for _, name := range []string{"jumps_once", "twice", "thrice", "labs"} {
			for _, c := range seen.first[name] {
				if c.Flags&trace.TailCall != 0 && (c.End != c.parent.End || c.EndInstructions != c.parent.EndInstructions) {
					t.Errorf("%s does not end with %s, which jumped to it", name, c.parent.name)
				}
			}
		}
	}},

	{name: "cold_parts", trees: []string{`
run_cold_parts
  compiled_split(2) = 4
    twice(2) = 4
  compiled_split(-2) = 10
    rarely(-2) = 2
    thrice(1) = 3
    twice(5) = 10
  split(3) = 6
    twice(3) = 6
  split(-3) = 6
    rarely(-3) = 3
    twice(3) = 6
  split_leaf(4) = 5 #5
  split_leaf(-4) = 5 #7
`}},

	{name: "jump_tables", trees: []string{`
run_jump_tables
  choose(0, 5) = 10
    twice(5) = 10
  choose(1, 5) = 15
    thrice(5) = 15
  choose(2, 5) = 105
  choose(3, 5) = 30
    thrice(5) = 15
    twice(15) = 30
  choose(4, 5) = 250
  choose(5, 5) = 80
  choose(6, 5) = -1
  choose_in_leaf(1, 10) = 33
  choose_in_leaf(3, 10) = 46
  interpret(_, 3) = 20
    twice(4) = 8
    twice(10) = 20
  fills_red_zone(0) = 1137
  fills_red_zone(1) = 2137
`}},

	// A call has the instructions from its first to its ret, and those of its callees.
	{name: "instructions", trees: []string{`
run_instructions
  counts_loops(1, 1) = 1 #8
  counts_loops(1000, 7) = 7000 #24002
  counts_calls(2) = 3 #61
    counts_loops(2, 2) = 4 #20
    counts_loops(1, 2) = 2 #11
    counts_loops(1, 3) = 3 #14 tail
  counts_oddities(0) = 1 #43
  counts_oddities(9) = 19 #61
`}},

	// Recorded code calls natively 30 times, and each of the four native neighbours once.
	{name: "entries", losses: map[string]uint64{"untranslated_calls": 34}, check: checkEntries},

	{name: "system_call", losses: map[string]uint64{"untranslated_calls": 2}, trees: []string{`
run_system_call
  bad_write(-1) = -9 external
  natively(20, 3) = 23 external
    add(20, 3) = 23
  twice(4) = 8
`}, check: func(t *testing.T, seen *seenCalls) {
		if seen.skipped["bad_write"] == "" {
			t.Errorf("bad_write is not among the skipped functions: %v", seen.skipped)
		}
	}},
}

// checkEntries looks at functions that are each called once from recorded code and
// once from native code, which only a jump written over their start can catch.
func checkEntries(t *testing.T, seen *seenCalls) {
	names := []string{"tiny", "after_tiny"}
	for _, kind := range []string{"loop", "table", "pointer", "entered", "neighbour", "entered_natively", "native_neighbour"} {
		for offset := 1; offset <= 4; offset++ {
			names = append(names, fmt.Sprint(kind, "_", offset))
		}
	}
	for _, name := range names {
		// A neighbour's jump into a function may or may not count as a call of it.
		most := 2
		if strings.HasPrefix(name, "entered") {
			most = 4
		}
		if n := seen.counts[name]; n > most || n < 2 && seen.skipped[name] == "" {
			t.Errorf("%d calls of %s, want 2 or a reason for skipping it", n, name)
		}
	}
}

var signalScenarios = []scenario{
	{name: "raise", trees: []string{`
run_raise
  sends(10) = 10
    raise(10i) = 0i external
      on_signal(10i) signal
        tally(10) = 10
  sends(12) = 20
    raise(12i) = 0i external
      raises_another signal
        raise(10i) = 0i external
          on_signal(10i) signal
            tally(10) = 20
  on_signal(1i)
    tally(1) = 21
`}},

	{name: "signal_stacks", trees: []string{`
run_signal_stacks
  sends_on = 11
    sigaltstack = 0i external
    sends(10) = 10
      raise(10i) = 0i external
        on_signal(10i) signal
          tally(10) = 10
    tally(1) = 11
  sends_on = 22
    sigaltstack = 0i external
    sends(10) = 21
      raise(10i) = 0i external
        on_signal(10i) signal
          tally(10) = 21
    tally(1) = 22
`}},

	{name: "signal_storm", everyCall: func(name string, c *trace.Call) bool {
		switch name {
		case "on_tick":
			return c.Flags == trace.Signal
		case "count_tick":
			return c.Flags == 0 && c.Result == c.Args[0]+1
		case "storm_work":
			return c.Flags == 0 && c.Result == 3*c.Args[0]+1
		case "storm_leaf":
			return c.Flags == 0 && c.Result == 3*c.Args[0]
		}
		return true
	}},

	{name: "long_jumps", trees: []string{`
run_long_jumps
  catches(_, 2) = 107
    __sigsetjmp(_, 1i) = 0i external
    throws(2) unwound
      throws(1) unwound
        throws(0) unwound
          siglongjmp(_, 7i) external unwound
    recovers(7) = 107
  catches(_, 10) = 110
    __sigsetjmp(_, 1i) = 0i external
    sends(10) unwound
      raise(10i) external unwound
        escapes(10i) signal unwound
          siglongjmp(_, 10i) external unwound
    recovers(10) = 110
  catches(_, 8) = 111
    __sigsetjmp(_, 1i) = 0i external
    faults(8) unwound
      escapes(11i) signal unwound
        siglongjmp(_, 11i) external unwound
    recovers(11) = 111
  catches(_, 1) = 101
    __sigsetjmp(_, 1i) = 0i external
    recovers(1) = 101
`}},
}

// These mostly check themselves, and count their own calls.
var stateScenarios = []scenario{
	{name: "registers"},
	{name: "vectors"},
	{name: "errno", everyCall: func(name string, c *trace.Call) bool {
		return name != "sees_errno" || c.Returned() && c.Result >= 1000 && int64(c.Args[5]) == -10
	}},

	// The recorder may have to miss backtrace's own return in order to keep the stack true.
	{name: "backtrace", trees: []string{`
run_backtrace
  looks_back(2) = 5
    looks_back(1) = 5
      looks_back(0) = 5 ...
`}, check: func(t *testing.T, seen *seenCalls) {
		if calls := seen.first["backtrace"]; len(calls) != 1 || calls[0].Flags != trace.External || calls[0].parent.name != "looks_back" {
			t.Errorf("want one external call of backtrace, from looks_back; got %d", len(calls))
		}
	}},

	{name: "fork", trees: []string{`
run_fork
  forks
    fork external
  in_parent(1) = 2
  waitpid external
  in_parent(2) = 3
`}},
}
