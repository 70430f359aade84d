package oracle_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/calls"
	"github.com/qtrace/qtrace/internal/analysis/catalog"
	"github.com/qtrace/qtrace/internal/analysis/events"
	"github.com/qtrace/qtrace/internal/analysis/find"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

func collectCalls(t *testing.T, list calls.List) (all []calls.Described) {
	t.Helper()
	for c, err := range list {
		must(t, err)
		all = append(all, *c)
	}
	return all
}

func TestFindEventsAndCallsAgreeWithTheServer(t *testing.T) {
	const schema = "CREATE TABLE t (id int PRIMARY KEY, v text) WITH (fillfactor = 50); INSERT INTO t SELECT i, 'v' FROM generate_series(1, 2000) i"
	onServers(t, testenv.Postgres(t), schema, func(t *testing.T, db *database) {
		old := db.query(t, "SELECT ctid FROM t WHERE id = 1500")[0][0]
		r, err := db.run(t, run.Options{Request: engine.Request{Statement: "UPDATE t SET v = 'needle' WHERE id = 1500 RETURNING ctid", NoWarmUp: true}})
		must(t, err)
		block := strings.Split(old[1:], ",")[0]
		matches := func(search string) (found []string) {
			q, err := find.Parse(search)
			must(t, err)
			for _, c := range collectCalls(t, find.Calls(r.Trace, q)) {
				found = append(found, r.Functions()[c.Function].Name+": "+c.Match)
			}
			return found
		}
		expect := func(search string, want ...string) {
			t.Helper()
			got := matches(search)
			for _, w := range want {
				if !slices.ContainsFunc(got, func(s string) bool { return strings.Contains(s, w) }) {
					t.Errorf("%s finds %q, without %q", search, got, w)
				}
			}
			if len(want) == 0 && len(got) > 0 {
				t.Errorf("%s finds %q", search, got)
			}
		}
		expect("row:t/"+old, "row fetched", "heap_update: row updated")
		expect("row:public.t/"+*r.Outcome.Result.Rows[0][0], "heap_update: row updated")
		expect("row:t/(0,1)")
		expect("page:t/"+block, "page hit", "XLogInsertRecord: WAL record Heap/HOT_UPDATE")
		expect("page:t/9999")
		expect("needle", "pg_parse_query: text in query_string", "OidInputFunctionCall: text in str")
		expect("heap_upd*", "heap_update: name")
		byName, err := find.Parse("heap_update")
		must(t, err)
		if c := collectCalls(t, find.Calls(r.Trace, byName))[0]; c.Operator != 1 || c.ArgumentNames[0] != "relation t" {
			t.Errorf("heap_update is found in operator %d, with %q", c.Operator, c.ArgumentNames)
		}
		expect(db.query(t, "SELECT 't'::regclass::oid")[0][0], "relation_open: argument 0")

		var all, first []events.Event
		counts, err := events.Each(r.Trace, events.Query{}, func(e *events.Event) bool { all = append(all, *e); return true })
		must(t, err)
		_, err = events.Each(r.Trace, events.Query{Limit: 7}, func(e *events.Event) bool { first = append(first, *e); return true })
		must(t, err)
		if asJSON(t, first) != asJSON(t, all[:7]) || !slices.IsSortedFunc(all, func(a, b events.Event) int { return int(a.Start - b.Start) }) ||
			counts["page_hit"]+counts["page_read"] != r.E.Storage.Total.Touches() || counts["row_updated"] != 1 {
			t.Errorf("%d events, counted as %v, begin with %v", len(all), counts, first)
		}
		update := all[slices.IndexFunc(all, func(e events.Event) bool { return e.Name == "wal_record" && e.Fields[1].Value == "Heap/HOT_UPDATE" })]
		if stack := events.Stack(r.Trace, r.E, &update); stack[0] != "XLogInsertRecord" || !slices.Contains(stack, "heap_update") || update.Operator != 1 {
			t.Errorf("the update's record is of operator %d, with the stack %q", update.Operator, stack)
		}
		expect(update.Fields[0].Value.(string), "XLogInsertRecord: WAL record Heap/HOT_UPDATE")

		for function, want := range map[string]string{
			"heap_update":     "relation=relation t",
			"MarkBufferDirty": "buffer=page t/" + block,
			"ExecEndNode":     "node=operator 2, Index Scan using t_pkey on t",
			"ReadBuffer":      "reln=relation t_pkey → page t_pkey/3",
			// The executor's own context, as the query ends.
			"MemoryContextDelete": "context=memory context ExecutorState",
		} {
			if got := meanings(t, r, function); !slices.ContainsFunc(got, func(s string) bool { return strings.HasPrefix(s, want) }) {
				t.Errorf("the calls of %s are %q, none like %q", function, got, want)
			}
		}
	})
}

// meanings writes each call of a function as what its first argument and its result stand for.
func meanings(t *testing.T, r traced, function string) (lines []string) {
	entries, err := catalog.New(r.Modules(), r.Functions()).Entries(function)
	must(t, err)
	named := collectCalls(t, calls.Named(r.Trace, entries))
	plain := collectCalls(t, calls.Plain(r.Calls(trace.Filter{Functions: entries})))
	if !slices.EqualFunc(named, plain, func(a, b calls.Described) bool { return asJSON(t, a.Call) == asJSON(t, b.Call) }) {
		t.Errorf("naming changes the calls of %s", function)
	}
	for _, c := range named {
		first := c.Arguments(r.Knowledge.Profile.PrototypeOf(function, r.Knowledge.Version), &r.Functions()[c.Function])[0]
		lines = append(lines, fmt.Sprintf("%s=%s → %s", first.Name, first.Meaning, c.ResultName))
	}
	return slices.Compact(lines)
}
