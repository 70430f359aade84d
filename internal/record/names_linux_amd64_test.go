package record_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/record"
	"github.com/qtrace/qtrace/internal/signature"
)

var nameScenarios = []scenario{{name: "names", check: checkInferredNames, options: record.Options{Names: []signature.Name{
	{Name: "only_one", PointedToBy: "read_takes_one"},
	{Name: "second_hand", PointedToBy: "only_one"},
	{Name: "one_of_two", PointedToBy: "read_takes_two"},
	{Name: "calls_labs", PointedToBy: "read_takes_two", Calls: []string{"labs"}},
	{Name: "calls_nothing", PointedToBy: "read_takes_two", NeverCalls: []string{"labs"}},
	{Name: "in_table", Table: "read_table", Offset: 8},
	{Name: "first_role", Table: "read_table"},
	{Name: "second_role", Table: "read_table", Offset: 16},
	{Name: "in_private_table", TableOf: "read_gets_table", Offset: 8},
	{Name: "past_everything", Table: "read_table", Offset: 1 << 30},
	{Name: "nowhere", PointedToBy: "no_such_function"},
}}}}

func checkInferredNames(t *testing.T, seen *seenCalls) {
	seen.matchTree(t, `
calls_labs
  goes_between
    labs external
`)
	var got, want []string
	if strings.HasPrefix(seen.first["two_roles"][0].function.Name, "fixture+") {
		want = []string{"calls_labs", "calls_nothing", "in_private_table", "in_table", "only_one", "second_hand"}
	}
	for _, f := range seen.reader.Functions() {
		if f.Inferred {
			got = append(got, f.Name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("inferred %v, want %v", got, want)
	}
	for name, result := range map[string]uint64{"second_hand": 1, "only_one": 2, "calls_nothing": 3, "in_table": 4, "in_private_table": 6} {
		if calls := seen.first[name]; len(calls) != 1 || calls[0].Result != result {
			t.Errorf("%s is not the function that returns %d", name, result)
		}
	}
}
