package record_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record"
	"github.com/qtrace/qtrace/internal/signature"
	"github.com/qtrace/qtrace/trace"
)

var fixtureBuilds = []fixtureBuild{
	{compiler: "gcc", flags: "-O0"},
	{compiler: "gcc", flags: "-O1"},
	{compiler: "gcc", flags: "-O2"},
	{compiler: "gcc", flags: "-O3"},
	{compiler: "clang", flags: "-O0"},
	{compiler: "clang", flags: "-O1"},
	{compiler: "clang", flags: "-O2"},
	{compiler: "clang", flags: "-O3"},
	{compiler: "gcc", flags: "-O2", stripped: true},
	{compiler: "gcc", flags: "-O2 -fno-plt"},
	{compiler: "gcc", flags: "-O2 -fcf-protection -Wl,-z,ibtplt,-z,now"},
	{compiler: "gcc", flags: "-O1 -fno-pie -no-pie"},
	{compiler: "clang", flags: "-O2 -fno-pie -no-pie", stripped: true},
}

// scenario is a function run_NAME of testdata/fixtures, and what its trace must show.
type scenario struct {
	name    string
	options record.Options
	// trees are in the notation of treeLine. {tail} is the flag where the
	// compiler turns a last call into a jump.
	trees  []string
	losses map[string]uint64
	// everyCall and check test what trees cannot say.
	everyCall func(name string, c *trace.Call) bool
	check     func(t *testing.T, seen *seenCalls)
}

func TestFixtures(t *testing.T) {
	for _, build := range fixtureBuilds {
		t.Run(build.String(), func(t *testing.T) {
			t.Parallel()
			f := build.compile(t)
			for _, s := range slices.Concat(callScenarios, jumpScenarios, signalScenarios, stateScenarios, readScenarios, nameScenarios) {
				t.Run(s.name, func(t *testing.T) { s.run(t, f) })
			}
		})
	}
}

func (s scenario) run(t *testing.T, f *fixture) {
	untraced, _ := readNotes(t, "untraced", f.runUntraced(t, s.name))
	output, r := f.record(t, s.name, s.options)
	traced, called := readNotes(t, "traced", output)
	if !slices.Equal(traced, untraced) {
		t.Errorf("traced, the output is\n%sbut untraced\n%s", strings.Join(traced, ""), strings.Join(untraced, ""))
	}

	seen := collectCalls(t, f, r, s.everyCall)
	called["run_"+s.name] = 1
	for name, want := range called {
		if seen.counts[name] != want {
			t.Errorf("%d calls of %s, want %d", seen.counts[name], name, want)
		}
	}
	tail := ""
	if f.makesTailCalls {
		tail = " tail"
	}
	for _, tree := range s.trees {
		seen.matchTree(t, strings.ReplaceAll(tree, " {tail}", tail))
	}
	if !maps.Equal(r.Losses(), s.losses) {
		t.Errorf("losses are %v, want %v", r.Losses(), s.losses)
	}
	if s.check != nil {
		s.check(t, seen)
	}
}

var callScenarios = []scenario{
	{name: "arguments", trees: []string{`
run_arguments
  mixed(1, 2, 3, 4, 5, 6, 0.25, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5) = 123487.75
    digits(6, 5, 4, 3, 2, 1) = 123456
    sum(7.5, 6.5, 5.5, 4.5, 3.5, 2.5, 1.5, 0.25) = 31.75
  wrapper(6, 5, 4, 3, 2, 1, 7.5, 6.5, 5.5, 4.5, 3.5, 2.5, 1.5, -0.25) = 654352.25
    mixed(6, 5, 4, 3, 2, 1, 7.5, 6.5, 5.5, 4.5, 3.5, 2.5, 1.5, -0.25) = 654352.25
      digits(1, 2, 3, 4, 5, 6) = 654321
      sum(-0.25, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5) = 31.25
  halve(2.5f) = 1.25f
  negate(9141386507638288912) = -9141386507638288912
`}, check: func(t *testing.T, seen *seenCalls) {
		for _, c := range seen.first["negate"] {
			if c.HasArgs != 1 || c.HasFloatArgs != 0 {
				t.Errorf("negate reads one register, but has the arguments %b and %b", c.HasArgs, c.HasFloatArgs)
			}
		}
	}},

	{name: "recursion", trees: []string{`
run_recursion
  fibonacci(4) = 3
    fibonacci(3) = 2
      fibonacci(2) = 1
        fibonacci(1) = 1
        fibonacci(0) = 0
      fibonacci(1) = 1
    fibonacci(2) = 1
      fibonacci(1) = 1
      fibonacci(0) = 0
  is_even(3) = 0
    is_odd(2) = 0
      is_even(1) = 0
        is_odd(0) = 0
  descend(5000) = 5000 ...
`}, everyCall: func(name string, c *trace.Call) bool {
		return name != "descend" || c.Returned() && c.Result == c.Args[0] && c.Depth > 5000-int(c.Args[0])
	}},

	{name: "libraries", trees: []string{`
run_libraries
  labs(-5) = 5 #0 external
  labs(-6) = 6 external
  strlen = 7 external
  ldexp(1.5, 3i) = 12.0 external
  snprintf(_, 64, _, 10, 20, 30, 0.5) = 18i external
  strcmp = 0i external
  labs(-7) = 7 external
  ldexp(2.5, 2i) = 10.0 external
  part_scale(4) = 80 external
`}},

	{name: "callbacks", trees: []string{`
run_callbacks
  search_numbers(50) = 4
    bsearch(_, _, 7, 8) external
      compare_numbers = 10i
        difference(50, 40) = 10
      compare_numbers = -10i
        difference(50, 60) = -10
      compare_numbers = 0i
        difference(50, 50) = 0
  qsort(_, 7, 8) external ...
  qsort(_, 5, 8) external ...
`}, check: checkTailCallingCallback},

	{name: "values", options: record.Options{Signatures: fixtureSignatures}, trees: []string{`
run_values
  read_stack(1, 2, 3, 4, 5, 6) = 76 stack=[70 -80] text="A"
  read_text = 1 text="short"
  read_text = 1 text=""
  read_text = 1 text="longer than "+
  read_text = 1 text=unreadable
  read_text = 1 text=unreadable
  read_text = 1 text=unreadable
  read_text = 1 text="straddle"
  read_text = 1 text="end"
  read_node = 2 head=0b0000000000 next=22
  read_node = 2 head=160000000000 next=unreadable
  read_node = 2 head=unreadable next=unreadable
  read_node = 2 head=737472616464 next=unreadable
  read_node = 2 head=unreadable next=unreadable
  read_result before=11 after=12
  read_result(0) = 0 before=unreadable after=unreadable
`}},

	{name: "threads", options: record.Options{Module: func(path string) bool { return strings.HasSuffix(path, "/libpart.so") }}, trees: []string{`
run_threads
  pthread_create = 0i external
  sem_post = 0i external
  crosses(1) = 1062
    part_scale(1) = 20
      part_add(1, 1) = 2
    part_scale(2) = 40
      part_add(2, 2) = 4
    part_apply(_, 1) = 1002
      called_back(1) = 2
  keeps_busy = 20000 ...
  pthread_join = 0i external
  pthread_join = 0i external
`, `
started_during(2) = 21103
  crosses(2) = 1103
    part_scale(2) = 40
      part_add(2, 2) = 4
    part_scale(3) = 60
      part_add(3, 3) = 6
    part_apply(_, 2) = 1003
      called_back(2) = 3
  keeps_busy = 20000 ...
`}, everyCall: func(name string, c *trace.Call) bool {
		return name != "busy_step" || c.Result == c.Args[0]+1
	}, check: checkThreadsAndModules},
}

var fixtureSignatures = []signature.Signature{
	{Function: "read_stack", StackArgs: 2, Reads: []signature.Read{{Name: "text", Kind: signature.Text, Arg: 8, Size: 12}}},
	{Function: "read_text", Reads: []signature.Read{{Name: "text", Kind: signature.Text, Size: 12}}},
	{Function: "read_node", Reads: []signature.Read{
		{Name: "head", Kind: signature.Bytes, Size: 6},
		{Name: "next", Kind: signature.Integer, Offsets: []int32{8, 0}, Size: 4},
	}},
	{Function: "read_result", Reads: []signature.Read{
		{Name: "before", Kind: signature.Integer, Size: 8},
		{Name: "after", Kind: signature.Integer, Arg: signature.Result, Size: 8},
	}},
}

// A callback that jumps to strcmp returns from one unrecorded function to
// another. Its return is seen all the same, and the next callback is not its child.
func checkTailCallingCallback(t *testing.T, seen *seenCalls) {
	for _, c := range seen.first["compare_texts"] {
		if c.parent == nil || c.parent.name != "qsort" || c.Flags != 0 || len(c.children) != 1 {
			t.Fatalf("%s has %d children and the parent %v", c.describe("name"), len(c.children), c.Parent)
		}
		if child := c.children[0]; child.name != "strcmp" || child.Flags != c.Flags|trace.External|trace.TailCall || len(child.children) > 0 {
			t.Fatalf("%s calls %s, which has %d children", c.describe("name"), child.describe("name"), len(child.children))
		}
	}
}

func checkThreadsAndModules(t *testing.T, seen *seenCalls) {
	tids := map[int]bool{}
	for _, c := range seen.first["keeps_busy"] {
		tids[seen.reader.Threads()[c.Thread].TID] = true
	}
	if len(tids) != 3 {
		t.Errorf("keeps_busy ran on the threads %v, want three", tids)
	}
	for name, want := range map[string]string{"crosses": "fixture true", "part_add": "libpart.so true", "sem_post": "libc.so.6 false"} {
		for _, c := range seen.first[name] {
			if m := seen.reader.Modules()[c.function.Module]; fmt.Sprint(m.Name, " ", m.Recorded) != want {
				t.Errorf("%s is in %s, recorded: %t; want %s", name, m.Name, m.Recorded, want)
			}
		}
	}
}
