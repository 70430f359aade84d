package oracle_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

const (
	followedRows  = 20000
	followedSetup = `
CREATE TABLE views WITH (parallel_workers = 2) AS SELECT n, n % 7 AS channel FROM generate_series(1, 20000) n;
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE AS 'BEGIN RETURN 2 * n; END';`
)

// followed returns options under which a scan of views is parallel, with more settings as name=value.
func followed(sql string, settings ...string) run.Options {
	o := run.Options{Request: engine.Request{Statement: sql}}
	for _, s := range append([]string{"parallel_setup_cost=0", "parallel_tuple_cost=0"}, settings...) {
		name, value, _ := strings.Cut(s, "=")
		o.Request.Settings = append(o.Request.Settings, engine.Setting{Name: name, Value: value})
	}
	return o
}

// callsByThread counts a function's calls, and expects the trace to describe it once.
func callsByThread(t *testing.T, r *trace.Reader, name string) (counts []uint64, total uint64) {
	t.Helper()
	tree, err := r.Tree()
	must(t, err)
	counts = make([]uint64, len(r.Threads()))
	ids := map[trace.FunctionID]bool{}
	for _, node := range tree {
		if r.Functions()[node.Function].Name == name {
			counts[node.Thread], total, ids[node.Function] = counts[node.Thread]+node.Calls, total+node.Calls, true
		}
	}
	if len(ids) > 1 {
		t.Errorf("the trace has %d functions named %s", len(ids), name)
	}
	return counts, total
}

func onlyModule(t *testing.T, r *trace.Reader, name string) trace.Module {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(r.Modules()), func(m trace.Module) bool { return m.Name != name })
	if len(found) != 1 {
		t.Fatalf("the trace has %d modules named %s", len(found), name)
	}
	return found[0]
}

// expectWorkers expects so many, each from its start to its exit and in order, and nothing lost.
func expectWorkers(t *testing.T, r *trace.Reader, want int) {
	t.Helper()
	if len(r.Threads()) != 1+want || len(r.Losses()) > 0 {
		t.Fatalf("%d threads, want %d; losses %v", len(r.Threads()), 1+want, r.Losses())
	}
	wantCalls := append([]uint64{0}, slices.Repeat([]uint64{1}, want)...)
	for _, name := range []string{"ParallelWorkerMain", "proc_exit", "exit"} {
		if got, _ := callsByThread(t, r, name); !slices.Equal(got, wantCalls) {
			t.Errorf("calls of %s by thread: %v", name, got)
		}
	}
}

func TestWorkersAreRecorded(t *testing.T) {
	eachServer(t, followedSetup, func(t *testing.T, db *database) {
		result, err := db.run(t, followed("SELECT count(*) FROM views WHERE channel <> 3"))
		must(t, err)
		r := result.Reader
		expectWorkers(t, r, 2)
		if counts, total := callsByThread(t, r, "int4ne"); total != followedRows {
			t.Errorf("rows compared, by thread: %v", counts)
		}
		// Workers live between the leader's launching them and its seeing them gone.
		var launch, end trace.Call
		var workers []trace.Call
		for c, err := range r.Calls(trace.Filter{}) {
			must(t, err)
			switch r.Functions()[c.Function].Name {
			case "LaunchParallelWorkers":
				launch = *c
			case "WaitForBackgroundWorkerShutdown":
				end = *c
			case "ParallelWorkerMain":
				workers = append(workers, *c)
			}
		}
		for _, w := range workers {
			if w.Start <= launch.Start || w.End >= end.End {
				t.Errorf("a worker ran from %v to %v, outside %v to %v", w.Start, w.End, launch.Start, end.End)
			}
		}
	})
}

func TestWorkersOfARescannedGatherShareFunctionsAndModules(t *testing.T) {
	const scans = 3
	eachServer(t, followedSetup, func(t *testing.T, db *database) {
		o := followed(fmt.Sprintf(`SELECT * FROM (SELECT sum(twice(n)) FROM views WHERE n <= 500) s
			RIGHT JOIN generate_series(1, %d) ON true`, scans), "enable_material=off", "parallel_leader_participation=off")
		o.Request.NoWarmUp = true
		result, err := db.run(t, o)
		must(t, err)
		expectWorkers(t, result.Reader, 2*scans)
		if counts, total := callsByThread(t, result.Reader, "plpgsql_call_handler"); counts[0] != 0 || total != 500*scans {
			t.Errorf("calls of PL/pgSQL by thread: %v", counts)
		}
		if !onlyModule(t, result.Reader, "plpgsql.so").Recorded {
			t.Error("PL/pgSQL was not recorded")
		}
		onlyModule(t, result.Reader, "libc.so.6")
	})
}

func TestModulesAreRecordedWheneverTheyAreLoaded(t *testing.T) {
	eachServer(t, followedSetup, func(t *testing.T, db *database) {
		for _, cold := range []bool{false, true} {
			o := run.Options{Request: engine.Request{Statement: "SELECT sum(twice(n)) FROM generate_series(1, 100) n", NoWarmUp: cold}}
			result, err := db.run(t, o)
			must(t, err)
			r := result.Reader
			if m := onlyModule(t, r, "plpgsql.so"); !m.Recorded || (m.Loaded > 0) != cold || len(r.Losses()) > 0 {
				t.Errorf("without a warm-up %v: recorded %v, loaded at %v, losses %v", cold, m.Recorded, m.Loaded, r.Losses())
			}
			// This is called from inside the module.
			if _, runs := callsByThread(t, r, "plpgsql_exec_function"); runs != 100 && db.Major < 16 {
				t.Errorf("without a warm-up %v: %d runs of the function", cold, runs)
			}
			if _, calls := callsByThread(t, r, "plpgsql_call_handler"); calls != 100 {
				t.Errorf("without a warm-up %v: %d calls of the handler", cold, calls)
			}
			if _, inits := callsByThread(t, r, "_PG_init"); (inits == 1) != cold {
				t.Errorf("without a warm-up %v: %d calls of _PG_init", cold, inits)
			}
		}
	})
}

func TestCompiledCodeIsOneFunction(t *testing.T) {
	eachServer(t, followedSetup, func(t *testing.T, db *database) {
		if db.query(t, "SET jit = on; SELECT pg_jit_available()")[0][0] != "t" {
			t.Skip("this build has no JIT compiler")
		}
		for _, cost := range []string{"-1", "0"} {
			result, err := db.run(t, followed("SELECT count(*) FROM views WHERE twice(n) > 0 AND n <= 1000", "parallel_leader_participation=off",
				"jit=on", "jit_above_cost=0", "jit_inline_above_cost="+cost, "jit_optimize_above_cost="+cost))
			must(t, err)
			r := result.Reader
			_, compiled := callsByThread(t, r, "JIT-compiled code")
			if losses := r.Losses(); compiled < followedRows || losses["jit_calls"] != compiled || len(losses) != 1 {
				t.Errorf("%d calls of compiled code; losses %v", compiled, losses)
			}
			onlyModule(t, r, "[jit]")
			tree, err := r.Tree()
			must(t, err)
			var callbacks uint64
			for _, node := range tree {
				if r.Functions()[node.Function].Name != "plpgsql_call_handler" {
					continue
				}
				// An expression's first run is part of the call that compiles it.
				if in := r.Modules()[r.Functions()[tree[node.Parent].Function].Module].Name; in == "[jit]" || in == "llvmjit.so" && node.Calls == 1 {
					callbacks += node.Calls
				}
			}
			if callbacks != 1000 {
				t.Errorf("compiled code made %d calls of PL/pgSQL", callbacks)
			}
		}
	})
}

func TestMissedWorkersAreNotedAndCounted(t *testing.T) {
	onServers(t, testenv.Postgres(t)[:1], followedSetup, func(t *testing.T, db *database) {
		// Another run has the postmaster for as long as it waits for this lock.
		holder := db.connect(t)
		query(t, holder, "SELECT pg_advisory_lock(1)")
		other := followed("SELECT count(*) FROM views; SELECT pg_advisory_xact_lock(1)")
		other.Request.NoWarmUp, other.DSN, other.Output = true, &db.dsn, filepath.Join(t.TempDir(), "other.qtrace")
		done := make(chan error, 1)
		go func() { done <- run.Trace(t.Context(), t.Context(), other, &saver{}) }()
		for len(done) == 0 && len(query(t, holder, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")) == 0 {
			time.Sleep(10 * time.Millisecond)
		}
		result, err := db.run(t, followed("SELECT count(*) FROM views"))
		query(t, holder, "SELECT pg_advisory_unlock(1)")
		must(t, errors.Join(err, <-done))
		notes := strings.Join(result.Outcome.Notes, "\n")
		if losses := result.Losses(); losses["unrecorded_workers"] != 2 || !strings.Contains(notes, "Parallel workers could not all be recorded") {
			t.Errorf("losses %v, notes %s", losses, notes)
		}
	})
}
