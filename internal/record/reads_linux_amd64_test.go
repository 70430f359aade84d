package record_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record"
	"github.com/qtrace/qtrace/internal/signature"
	"github.com/qtrace/qtrace/trace"
)

func number(name string, r signature.Read) signature.Read {
	r.Name, r.Kind, r.Size = name, signature.Integer, 8
	return r
}

func reading(function string, reads ...signature.Read) signature.Signature {
	return signature.Signature{Function: function, Reads: reads}
}

var (
	before = number("before", signature.Read{})
	after  = number("after", signature.Read{AtReturn: true})
	result = number("result", signature.Read{Arg: signature.Result})
)

var readSignatures = []signature.Signature{
	reading("read_at", number("value", signature.Read{})),
	reading("read_variables",
		number("counter", signature.Read{Global: "read_counter"}),
		number("later", signature.Read{Global: "read_counter", AtReturn: true})),
	reading("read_variables",
		number("counter", signature.Read{Global: "read_current"}), // the first of a name wins
		number("current", signature.Read{Global: "read_current", Offsets: []int32{0, 0}}),
		number("absent", signature.Read{Global: "no_such_variable"})),
	reading("read_sets_methods", number("counter", signature.Read{Global: "read_counter"})),
	reading("read_fills", before, after,
		number("third", signature.Read{Arg: 2, AtReturn: true}), number("seventh", signature.Read{Arg: 6, AtReturn: true})),
	{PointedToBy: "read_sets_methods", Reads: []signature.Read{before}},
	reading("read_large", // more than one record holds
		signature.Read{Name: "a", Kind: signature.Text, Size: 256},
		signature.Read{Name: "b", Kind: signature.Text, Size: 256, Offsets: []int32{256}},
		signature.Read{Name: "c", Kind: signature.Text, Size: 256, Offsets: []int32{512}}),
	reading("strlen", signature.Read{Name: "text", Kind: signature.Text, Size: 8}, number("counter", signature.Read{Global: "read_counter"})),
	reading("read_in_part", before, number("variable", signature.Read{Global: "read_part_variable", AtReturn: true}), result),
	reading("memmove", before, after),
	reading("read_increments", before, result),
	reading("read_jumps_directly", result),
	reading("read_jumps_through", result),
	reading("read_jumps_to_library", result),
	reading("read_ends_cold", result),
	reading("read_jumps_twice", after),
	reading("read_sets_carry", before, result),
	reading("read_levels", after),
}

var (
	withReads     = record.Options{Signatures: readSignatures}
	withReadsInSo = record.Options{Signatures: readSignatures, Module: func(path string) bool { return strings.HasSuffix(path, "/libpart.so") }}
)

func kindsTree(flag string) []string {
	return []string{`
run_read_kinds
  read_variables counter=5 current=unreadable absent=unreadable later=6
  read_variables counter=6 current=20 absent=unreadable later=7
  read_fills before=10 after=1 third=3 seventh=7
  read_sets_methods counter=7
  method_one before=1
  method_two before=3
  not_a_method
  read_large a="one" b="two" c="three"
  strlen external text="four" counter=7
  read_in_part ` + flag + `before=7 variable=81 result=7
`}
}

var readScenarios = []scenario{
	{name: "read_kinds", options: withReads, trees: kindsTree("external ")},
	{name: "read_kinds", options: withReadsInSo, trees: kindsTree("")},

	{name: "read_returns", options: withReads, trees: []string{`
run_read_returns
  read_jumps_directly result=11
    read_increments tail before=10 result=11
  read_jumps_through result=22
    read_increments tail before=21 result=22
  read_jumps_to_library result=22
    memmove external tail before=0 after=22
  read_ends_cold result=122
  read_jumps_twice after=122
    jumps_back tail
      read_jumps_twice tail after=222
  read_keeps_flags
    read_sets_carry before=122 result=122
`}},

	{name: "read_escapes", options: withReads, trees: []string{`
run_read_escapes
  read_levels after=1
    read_levels after=0
      catches_jump ...
  read_levels after=1
    read_levels after=0
      signals_itself ...
  sigaltstack external
  read_levels after=1
    read_levels after=0
      signals_itself ...
  sigaltstack external
`}, everyCall: levelsAreRight},

	{name: "read_storm", options: withReads, everyCall: levelsAreRight},

	// The outermost of 2,100 calls are forgotten, and counted.
	{name: "read_depth", options: withReads, losses: map[string]uint64{"values_unread": 2100 - 2048}, everyCall: func(name string, c *trace.Call) bool {
		return name != "read_levels" || c.Args[1] >= 2048 && len(c.Values) == 0 || levelsAreRight(name, c)
	}},

	{name: "read_unmapped", options: withReads, losses: map[string]uint64{"untranslated_calls": 1}, check: checkUnmapped},
	{name: "read_unmapped", options: withReadsInSo, losses: map[string]uint64{"untranslated_calls": 1}, check: checkUnmapped},
	{name: "read_remembered", options: withReads, check: readsAre("value=1", "value=4", "value=5", gone)},
	{name: "read_threads", options: withReads, check: readsAre("value=1", "value=1", gone)},
}

// levelsAreRight holds if a call that returned has its own values, and any other has none.
func levelsAreRight(name string, c *trace.Call) bool {
	is := func(i int, want uint64) bool {
		return len(c.Values[i].Data) == 8 && binary.LittleEndian.Uint64(c.Values[i].Data) == want
	}
	switch {
	case name == "read_increments":
		return len(c.Values) == 2 && is(0, 40) && is(1, 41)
	case name != "read_levels":
		return true
	case !c.Returned():
		return len(c.Values) == 0
	}
	return len(c.Values) == 1 && is(0, c.Args[1])
}

const gone = "value=unreadable"

var checkUnmapped = readsAre(
	"value=1", gone, // munmap
	"value=1", gone, "value=1", // mprotect
	"value=2", gone, gone, // the end of a page, past it, and far away
	"value=3", gone, // free
	"value=1", gone, // a system call of the program's own
	"value=1", gone, // a call through a pointer
	"value=1", gone, // a library, which then jumps to where setjmp returned
	"value=1", gone, // the callback of a harmless function
	"value=1", gone, // a library, after its callback
	"value=1", gone, // a signal handler
)

func readsAre(want ...string) func(*testing.T, *seenCalls) {
	return func(t *testing.T, seen *seenCalls) {
		calls := seen.first["read_at"]
		if len(calls) != len(want) {
			t.Fatalf("%d reads, want %d", len(calls), len(want))
		}
		for i, c := range calls {
			if got := c.describe("name"); got != "read_at "+want[i] {
				t.Errorf("read %d is %s, want %s", i, got, want[i])
			}
		}
	}
}
