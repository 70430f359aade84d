package oracle_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/diff"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
)

const (
	diffSetup = `
		create table parts (id int primary key, kind int); insert into parts select i, i % 50 from generate_series(1, 5000) i;
		create table uses (id int, part int); insert into uses select i, i from generate_series(1, 5000) i;
		create index uses_id on uses (id)`
	diffJoin = "select count(kind) from uses join parts on parts.id = part where uses.id < 900"
)

func (db *database) traceWithSettings(t *testing.T, sql string, settings ...engine.Setting) traced {
	t.Helper()
	result, err := db.run(t, run.Options{Request: engine.Request{Statement: sql, Settings: settings}})
	must(t, err)
	return result
}

// compareRuns also checks that each way of dividing the work adds up to the whole.
func compareRuns(t *testing.T, a, b traced) *diff.Diff {
	t.Helper()
	d, err := diff.Compare(a.Trace, b.Trace)
	must(t, err)
	for which, r := range d.Runs {
		var phases, categories, functions uint64
		for _, p := range d.Phases {
			phases += p.Work[which].Instructions
		}
		for _, c := range d.Categories {
			categories += c.Work[which].Instructions
		}
		for _, f := range d.Functions {
			functions += f.Work[which].Instructions
		}
		if r.Instructions == 0 || phases != r.Instructions || categories != r.Instructions || functions != r.Instructions {
			t.Errorf("of %d instructions, phases have %d, categories %d and functions %d", r.Instructions, phases, categories, functions)
		}
	}
	return d
}

func planChanges(d *diff.Diff) string {
	var changes []string
	for _, o := range d.Operators {
		if o.Status() != diff.Same {
			change := string(o.Status())
			for _, side := range o.Sides {
				if side != nil {
					change += " " + side.Name
				}
			}
			changes = append(changes, change)
		}
	}
	return strings.Join(changes, "; ")
}

func TestDiff(t *testing.T) {
	onServers(t, testenv.Postgres(t), diffSetup, func(t *testing.T, db *database) {
		base := db.trace(t, diffJoin)
		t.Run("same query", func(t *testing.T) {
			d := compareRuns(t, base, db.trace(t, diffJoin))
			if exceeds, err := d.Exceeds(0.1); exceeds || err != nil || !d.SameBuild || planChanges(d) != "" || len(d.Settings) > 0 {
				t.Errorf("%v, %v: %+v %v", exceeds, err, d.Runs, d.Settings)
			}
			for _, o := range d.Operators[:2] {
				if diff.Change(o.Work) != 0 || o.Work[diff.A].Instructions == 0 {
					t.Errorf("%s: %+v", o.Sides[diff.A].Name, o.Work)
				}
			}
		})
		t.Run("join changed", func(t *testing.T) {
			d := compareRuns(t, base, db.traceWithSettings(t, diffJoin, engine.Setting{Name: "enable_hashjoin", Value: "0"}, engine.Setting{Name: "enable_mergejoin", Value: "0"}))
			if got := planChanges(d); got != "changed Hash Join Nested Loop; changed Seq Scan Index Scan; removed Hash" {
				t.Error(got)
			}
		})
		t.Run("work_mem changed", func(t *testing.T) {
			const sort = "select * from uses order by -part offset 5000"
			d := compareRuns(t, db.trace(t, sort), db.traceWithSettings(t, sort, engine.Setting{Name: "work_mem", Value: "64"}))
			want := diff.Setting{Name: "work_mem", Values: diff.Pair[engine.Optional[string]]{engine.Known("4MB"), engine.Known("64kB")}}
			grew := slices.MinFunc(d.Operators, func(x, y diff.Operator) int { return diff.Largest(x.Work, y.Work) })
			if !slices.Equal(d.Settings, []diff.Setting{want}) || grew.Sides[diff.B].Name != "Sort" || d.Runs[diff.A].Spilled.Value != 0 || d.Runs[diff.B].Spilled.Value == 0 {
				t.Errorf("%v, most in %s: %+v", d.Settings, grew.Sides[diff.B].Name, d.Runs)
			}
		})
		t.Run("failed", func(t *testing.T) {
			failed, _ := db.run(t, run.Options{Request: engine.Request{Statement: "select 1/0"}})
			if _, err := compareRuns(t, base, failed).Exceeds(10); err == nil {
				t.Error("a failed statement was judged")
			}
		})
		t.Run("index dropped", func(t *testing.T) {
			db.query(t, "drop index uses_id")
			d := compareRuns(t, base, db.trace(t, diffJoin))
			if exceeds, err := d.Exceeds(5); !exceeds || err != nil || planChanges(d) != "changed Index Scan Seq Scan" {
				t.Errorf("%v, %v: %s", exceeds, err, planChanges(d))
			}
		})
	})
}

// The traces belong to the outer test, so that they stay open.
func TestDiffAcrossVersions(t *testing.T) {
	var traces []traced
	outer := t
	eachServer(t, diffSetup, func(t *testing.T, db *database) {
		r, err := db.run(outer, run.Options{Request: engine.Request{Statement: diffJoin}})
		must(t, err)
		traces = append(traces, r)
	})
	if len(traces) < 2 {
		testenv.Missing(t, "a second version of PostgreSQL")
	}
	for i, a := range traces {
		for _, b := range traces[i+1:] {
			d := compareRuns(t, a, b)
			versions := d.Runs[diff.A].Version + " and " + d.Runs[diff.B].Version
			if d.SameBuild || planChanges(d) != "" || len(d.Operators) != 5 {
				t.Errorf("%s: %d operators, %s", versions, len(d.Operators), planChanges(d))
			}
			// The scan of parts asks for its first row by another path than for the other 5,000.
			if !slices.ContainsFunc(d.Paths, func(p diff.Path) bool {
				return p.Name == "heap_getnextslot" && p.Work[diff.A].Calls >= 5000 && p.Work[diff.B].Calls >= 5000
			}) {
				t.Errorf("%s: the scans' paths were not aligned", versions)
			}
			if slices.ContainsFunc(d.Functions, func(f diff.Function) bool { return f.Nameless() }) {
				t.Errorf("%s: a nameless function was matched across builds", versions)
			}
		}
	}
}

func TestSavedSettings(t *testing.T) {
	eachServer(t, "", func(t *testing.T, db *database) {
		r, err := db.run(t, run.Options{Request: engine.Request{
			Statement: "select 1", Before: "set local work_mem = '7MB'; set app.secret_cost = 'hush'", NoWarmUp: true,
		}})
		must(t, err)
		data, err := r.Attachment(engine.SettingsAttachment)
		must(t, err)
		var saved map[string]string
		must(t, json.Unmarshal(data, &saved))
		if saved["work_mem"] != "7MB" || saved["jit"] != "off" || saved["port"] != "" || strings.Contains(string(data), "/") || strings.Contains(string(data), "hush") {
			t.Errorf("saved %s", data)
		}
	})
}
