//go:build linux

package postgres_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
)

func TestOnlyTheStatementIsRecorded(t *testing.T) {
	onEachServer(t, func(r rig) {
		const sql = "select pg_backend_pid(), nextval('runs'), null, '', 'é' from generate_series(1, 1000) -- as typed"
		var steps []engine.Step
		var warnings []string
		got := r.run(engine.Request{
			Statement: sql,
			Progress:  func(step engine.Step) { steps = append(steps, step) },
			Warn:      func(warning string) { warnings = append(warnings, warning) },
		})
		got.returned(strconv.Itoa(got.recorder.pid)+"|1001|NULL||é").recorded(sql).committed(false).noted("warm up", true)
		if *got.Rows != 1000 || got.Result.Total != 1000 || len(got.Result.Rows) != engine.MaxResultRows || got.Result.Columns[1] != "nextval" {
			r.Errorf("%d rows, and result %+v", *got.Rows, got.Result)
		}
		if got.Native == nil || got.Traced == nil || got.Version != r.query("SHOW server_version") {
			r.Errorf("outcome %+v", got.Outcome)
		}
		if want := []engine.Step{engine.StepConnect, engine.StepPrepare, engine.StepWarmUp, engine.StepRecord, engine.StepRollBack}; !slices.Equal(steps, want) {
			r.Errorf("steps %q, want %q", steps, want)
		}
		if len(warnings) != 1 || !strings.Contains(warnings[0], "runs twice") {
			r.Errorf("warnings %q", warnings)
		}

		got = r.run(engine.Request{Statement: "select nextval('runs')", NoWarmUp: true}).returned("2001")
		if got.Native != nil {
			r.Error("a native time without a warm-up")
		}
	})
}

func TestRowsAreThoseReturnedOrChanged(t *testing.T) {
	onEachServer(t, func(r rig) {
		for sql, want := range map[string]int64{
			"insert into t select generate_series(1, 7)":                     7,
			"insert into t values (1), (2) returning n; update t set n = 0":  4,
			"copy (select generate_series(1, 30)) to stdout":                 30,
			"copy (select generate_series(1, 30)) to stdout (format binary)": 30,
			"show work_mem":             1,
			"create table u (n int)":    0,
			"select from t where false": 0,
		} {
			if got := r.run(engine.Request{Statement: sql}).succeeded(); *got.Rows != want {
				r.Errorf("%s: %d rows, want %d", sql, *got.Rows, want)
			}
		}
		r.run(engine.Request{Statement: "copy (select 1, 'a') to stdout (format csv)"}).returned("1,a")
		r.run(engine.Request{Statement: "select 'a' || repeat('é', 5000)"}).returned("a" + strings.Repeat("é", 511) + "…")
	})
}

func TestParametersAndPlans(t *testing.T) {
	onEachServer(t, func(r rig) {
		const sql = "select $1::text, $2::text, $3::int + 1"
		r.run(engine.Request{Statement: sql, Params: []string{"it's; --", "", "41"}}).returned("it's; --||42").recorded("execute <unnamed>: " + sql)
		r.run(engine.Request{Statement: "select $1; select 2", Params: []string{"1"}}).failed("one statement", "--before").unrecorded()
		r.run(engine.Request{Statement: "select $1, $2", Params: []string{"1"}}).failed("supplies 1 parameters")

		// Only a custom plan folds the call away, and so makes it once and not for each row.
		r.query(`CREATE FUNCTION noisy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE 'called'; RETURN 1; END$$`)
		for plan, calls := range map[engine.PlanKind]int{engine.PlanCustom: 1, engine.PlanGeneric: 3} {
			for _, request := range []engine.Request{
				{Statement: "select noisy($1) from generate_series(1, 3)", Params: []string{"1"}, Before: "RESET ALL"},
				{Statement: "prepare p as select noisy($1) from generate_series(1, 3); execute p(1)"},
			} {
				request.Plan = plan
				if got := r.run(request).succeeded(); len(got.Notices) != calls {
					r.Errorf("%s plan of %q: %d calls, want %d", plan, request.Statement, len(got.Notices), calls)
				}
			}
		}
	})
}

func TestSettingsAndRole(t *testing.T) {
	onEachServer(t, func(r rig) {
		r.query(`DROP ROLE IF EXISTS "odd ""role"; CREATE ROLE "odd ""role"`)
		got := r.run(engine.Request{
			Statement: "select current_user, current_setting('app.x'), current_setting('track_io_timing'), current_setting('lock_timeout'), length('é')",
			Settings: []engine.Setting{
				{Name: "app.x", Value: "'; commit; --"}, {Name: "track_io_timing", Value: "on"},
				{Name: "client_encoding", Value: "LATIN1"}, {Name: "app.password", Value: "secret"},
			},
			Role: `odd "role`, LockTimeout: 2 * time.Second,
		}).returned(`odd "role|'; commit; --|on|2s|1`)
		if got.Settings["track_io_timing"] != "on" || got.Settings["role"] != `odd "role` || got.Settings["app.password"] == "secret" {
			r.Errorf("settings %q", got.Settings)
		}
		r.run(engine.Request{Statement: "select 1", Settings: []engine.Setting{{Name: "nope", Value: "1"}}}).failed("nope", "--set").unrecorded()
		r.run(engine.Request{Statement: "select 1", Role: "nobody here"}).failed("does not exist", "--role").unrecorded()
		r.run(engine.Request{Statement: "set transaction isolation level serializable; show transaction_isolation"}).
			returned("serializable").noted("warm-up failed", false)
	})
}

func TestAnErrorIsRecordedAndKeptAsGiven(t *testing.T) {
	onEachServer(t, func(r rig) {
		const sql = `do $$begin raise notice 'first'; raise 'boom' using detail = 'why', hint = 'how', errcode = 'P0123'; end$$`
		got := r.run(engine.Request{Statement: sql}).failed("ERROR: boom").recorded(sql).noted("warm-up failed", true)
		want := engine.Message{
			Severity: "ERROR", Code: "P0123", Text: "boom", Detail: "why", Hint: "how",
			Context: "PL/pgSQL function inline_code_block line 1 at RAISE",
		}
		if serverErr, _ := errors.AsType[*engine.ServerError](got.err); serverErr != got.Error || serverErr.Message != want {
			r.Errorf("error %+v, want %+v", got.Error, want)
		}
		if got.Native != nil || got.Rows != nil || len(got.Notices) != 1 || got.Notices[0].Text != "first" {
			r.Errorf("outcome %+v", got.Outcome)
		}
		r.run(engine.Request{Statement: "select 'é';\nselect nope"}).failed("line 2, character 20")
		r.run(engine.Request{Statement: "vacuum t; -- é\nselect nope", Commit: true}).failed("line 2, character 23")
		r.run(engine.Request{Statement: "/* never ends"}).failed("unterminated")
		r.run(engine.Request{Statement: "select pg_terminate_backend(pg_backend_pid())", NoWarmUp: true}).failed("FATAL", "57P01")
		r.run(engine.Request{Statement: "select pg_terminate_backend(pg_backend_pid())"}).failed("FATAL", "warm-up").unrecorded()
	})
}

func TestBadRequestsAreRefusedBeforeAnyWork(t *testing.T) {
	onEachServer(t, func(r rig) {
		for want, request := range map[string]engine.Request{
			"no statement":    {Statement: " ; -- nothing"},
			"COPY FROM STDIN": {Statement: "copy t (n) from stdin;\n1\n\\.\n"},
			"not text":        {Statement: "select 1\x00; commit"},
			"parameter 1":     {Statement: "select $1", Params: []string{"\xff"}},
			"plan kind":       {Statement: "select 1", Plan: "fast"},
			"negative":        {Statement: "select 1", Timeout: -1},
			"65535":           {Statement: "select 1", Params: make([]string, 1<<16)},
		} {
			if got := r.run(request).failed(want); got.recorder.calls != "" {
				r.Errorf("%s: the recorder saw %q", want, got.recorder.calls)
			}
		}
		// The server takes STDOUT for STDIN here, so only its answer tells.
		for _, plan := range []engine.PlanKind{engine.PlanDefault, engine.PlanCustom} {
			r.run(engine.Request{Statement: "copy t from stdout", Plan: plan}).failed("no data to send")
		}
	})
}

func TestRecorderFailures(t *testing.T) {
	onEachServer(t, func(r rig) {
		request := engine.Request{Statement: "insert into t values (nextval('runs'))", Commit: true}
		r.runWith(r.Context(), request, &recorder{failIn: "Prepare"}).failed("Prepare failed")
		r.expect("select is_called from runs", "f")
		r.runWith(r.Context(), request, &recorder{failIn: "Start"}).failed("Start failed")
		r.expect("select count(*) from t", "0")
		r.runWith(r.Context(), request, &recorder{failIn: "Stop"}).failed("Stop failed").committed(true)
	})
}

func TestNoticesAreLimited(t *testing.T) {
	onEachServer(t, func(r rig) {
		got := r.run(engine.Request{Statement: "do $$begin for i in 1..150 loop raise notice '%', i; end loop; end$$"})
		if got.succeeded().noted("50 more notices", true); len(got.Notices) != engine.MaxNotices {
			r.Errorf("%d notices", len(got.Notices))
		}
	})
}
