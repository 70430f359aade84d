package record_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/trace"
)

// seenCall is a call of a fixture's trace.
type seenCall struct {
	trace.Call
	name     string
	function *trace.Function
	parent   *seenCall
	children []*seenCall
}

// seenCalls is a fixture's trace, by function name.
type seenCalls struct {
	reader *trace.Reader
	counts map[string]int
	// first holds a function's first calls, which are all that trees are made of.
	first map[string][]*seenCall
	// skipped holds the reasons why functions were not recorded in full.
	skipped map[string]string
}

const keptCallsPerFunction = 100

// collectCalls reads a trace, and shows each call to check.
func collectCalls(t *testing.T, f *fixture, r *trace.Reader, check func(name string, c *trace.Call) bool) *seenCalls {
	t.Helper()
	seen := &seenCalls{reader: r, counts: map[string]int{}, first: map[string][]*seenCall{}, skipped: map[string]string{}}
	for _, module := range r.Modules() {
		for _, s := range module.Skipped {
			seen.skipped[f.sourceName(s.Function)] = s.Reason
		}
	}
	functions := r.Functions()
	names := make([]string, len(functions))
	for i, function := range functions {
		names[i] = f.sourceName(function.Name)
	}
	byID := map[trace.CallID]*seenCall{}
	for c, err := range r.Calls(trace.Filter{}) {
		if err != nil {
			t.Fatal(err)
		}
		name := names[c.Function]
		if check != nil && !check(name, c) {
			t.Errorf("wrong call of %s: %+v", name, *c)
			check = nil
		}
		if seen.counts[name]++; seen.counts[name] > keptCallsPerFunction {
			continue
		}
		kept := &seenCall{Call: *c, name: name, function: &functions[c.Function], parent: byID[c.Parent]}
		kept.Values = slices.Clone(c.Values)
		for i := range kept.Values {
			kept.Values[i].Data = slices.Clone(kept.Values[i].Data)
		}
		if kept.parent != nil {
			kept.parent.children = append(kept.parent.children, kept)
		}
		byID[c.ID], seen.first[name] = kept, append(seen.first[name], kept)
	}
	return seen
}

// A tree has a line for each call, indented by two spaces a level:
//
//	name(arguments) = result #instructions flags values ...
//
// Arguments, result and instructions are compared only where the line has them.
// A number is a 64-bit integer, or with i a 32-bit one, with a point a double,
// with f a float; _ is any integer. Three dots leave out the call's children.
var treeLine = regexp.MustCompile(`^ *[^ (]+(?:\(([^)]*)\))?(?: = (\S+))?( #)?`)

// matchTree compares a tree with the first call, on any thread, that matches its first line.
func (seen *seenCalls) matchTree(t *testing.T, want string) {
	t.Helper()
	want = strings.Trim(want, "\n")
	lines := strings.Split(want, "\n")
	root, _, _ := strings.Cut(strings.Fields(lines[0])[0], "(")
	candidates := seen.first[root]
	if len(candidates) == 0 {
		t.Errorf("no call of %s among %v", root, seen.counts)
		return
	}
	var got []string
	var walk func(c *seenCall, indent string)
	walk = func(c *seenCall, indent string) {
		shape := "name"
		if len(got) < len(lines) {
			shape = lines[len(got)]
		}
		got = append(got, indent+c.describe(shape))
		for _, child := range c.children {
			if !strings.HasSuffix(shape, " ...") {
				walk(child, indent+"  ")
			}
		}
	}
	walk(candidates[max(0, slices.IndexFunc(candidates, func(c *seenCall) bool { return c.describe(lines[0]) == lines[0] }))], "")
	for i := range max(len(got), len(lines)) {
		if i >= len(got) || i >= len(lines) || got[i] != lines[i] {
			t.Errorf("the tree differs at line %d; got\n%s\nwant\n%s", i+1, strings.Join(got, "\n"), want)
			return
		}
	}
}

// describe writes a call as a line of a tree, with the parts that shape has.
func (c *seenCall) describe(shape string) string {
	parts := treeLine.FindStringSubmatch(shape)
	line := c.name
	if parts[1] != "" {
		arguments := strings.Split(parts[1], ", ")
		integers, floats := 0, 0
		for i, like := range arguments {
			if strings.Contains(like, ".") {
				arguments[i] = numberLike(like, c.FloatArgs[floats], c.HasFloatArgs.Has(floats))
				floats++
			} else {
				arguments[i] = numberLike(like, c.Args[integers], c.HasArgs.Has(integers))
				integers++
			}
		}
		line += "(" + strings.Join(arguments, ", ") + ")"
	}
	if like := parts[2]; strings.Contains(like, ".") {
		line += " = " + numberLike(like, c.FloatResult, c.HasFloatResult)
	} else if like != "" {
		line += " = " + numberLike(like, c.Result, c.Returned())
	}
	if parts[3] != "" {
		line += fmt.Sprint(" #", c.EndInstructions-c.StartInstructions)
	}
	for _, flag := range flagWords {
		if c.Flags&flag.flag != 0 {
			line += " " + flag.word
		}
	}
	slices.SortStableFunc(c.Values, func(a, b trace.Value) int { return a.Spec - b.Spec })
	for _, v := range c.Values {
		line += " " + describeValue(c.function.Values[v.Spec], v)
	}
	if strings.HasSuffix(shape, " ...") {
		line += " ..."
	}
	return line
}

var flagWords = []struct {
	flag trace.Flags
	word string
}{
	{trace.External, "external"}, {trace.TailCall, "tail"}, {trace.Signal, "signal"}, {trace.StartedBefore, "started-before"},
	{trace.Unwound, "unwound"}, {trace.Unfinished, "unfinished"}, {trace.ReturnUnseen, "return-unseen"},
}

func numberLike(like string, bits uint64, recorded bool) string {
	switch {
	case like == "_":
		return like
	case !recorded:
		return "missing"
	case strings.HasSuffix(like, "i"):
		return fmt.Sprint(int32(bits), "i")
	case strings.HasSuffix(like, "f"):
		return withPoint(float64(math.Float32frombits(uint32(bits)))) + "f"
	case strings.Contains(like, "."):
		return withPoint(math.Float64frombits(bits))
	}
	return fmt.Sprint(int64(bits))
}

func withPoint(x float64) string {
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func describeValue(spec trace.ValueSpec, v trace.Value) string {
	switch {
	case v.Unreadable:
		return spec.Name + "=unreadable"
	case v.Truncated:
		return fmt.Sprintf("%s=%q+", spec.Name, v.Data)
	case spec.Kind == trace.Text:
		return fmt.Sprintf("%s=%q", spec.Name, v.Data)
	case spec.Kind == trace.Integer:
		return fmt.Sprint(spec.Name, "=", binary.LittleEndian.Uint64(append(slices.Clone(v.Data), make([]byte, 8)...)))
	case spec.Kind == trace.StackArguments:
		var arguments []int64
		for word := range slices.Chunk(v.Data, 8) {
			arguments = append(arguments, int64(binary.LittleEndian.Uint64(word)))
		}
		return fmt.Sprint("stack=", arguments)
	}
	return fmt.Sprintf("%s=%x", spec.Name, v.Data)
}
