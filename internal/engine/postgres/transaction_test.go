//go:build linux

package postgres_test

import (
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
)

const countRows = "select count(*) from t"

func TestChangesAreRolledBackOrCommittedOnce(t *testing.T) {
	onEachServer(t, func(r rig) {
		const sql = "insert into t values (1)"
		r.run(engine.Request{Statement: sql}).succeeded().recorded(sql).committed(false)
		r.run(engine.Request{Statement: sql, NoWarmUp: true}).succeeded().recorded(sql)
		r.run(engine.Request{Statement: sql + "; select 1/0", Commit: true}).failed("division by zero").committed(false)
		r.expect(countRows, "0")
		r.run(engine.Request{Statement: sql, Commit: true}).succeeded().recorded(sql, "COMMIT").committed(true)
		r.expect(countRows, "1")
		r.run(engine.Request{Statement: sql, Commit: true, NoWarmUp: true}).succeeded().recorded(sql).committed(true)
		r.expect(countRows, "2")
		r.run(engine.Request{Statement: "lock t", Commit: true, NoWarmUp: true}).succeeded()
	})
}

func TestWhatCannotBeRolledBackNeedsCommit(t *testing.T) {
	onEachServer(t, func(r rig) {
		for _, c := range []struct {
			sql, rows string
			committed bool
		}{
			{"begin; insert into t values (1); commit", "1", true},
			{"insert into t values (1); /* /* */ */ END", "1", true},
			{"begin; insert into t values (1)", "1", true},
			{"begin; insert into t values (1); rollback", "0", false},
			{"insert into t values (1); savepoint s; insert into t values (2); rollback to s", "1", true},
			{"insert into t values (1); vacuum t; create index concurrently on t (n)", "1", true},
			{"call commits()", "1", true},
			{"select 1; call commits()", "1", true},
			{"do $$begin insert into t values (1); commit; end$$", "1", true},
		} {
			r.query("truncate t")
			r.run(engine.Request{Statement: c.sql}).failed("--commit").unrecorded()
			r.run(engine.Request{Statement: c.sql, NoWarmUp: true}).failed("--commit")
			r.expect(countRows, "0")
			if got := r.run(engine.Request{Statement: c.sql, Commit: true}).succeeded().committed(c.committed); got.Native != nil {
				r.Errorf("%s had a warm-up", c.sql)
			}
			r.expect(countRows, c.rows)
		}

		r.query("truncate t")
		r.run(engine.Request{Statement: "call commits()", Commit: true, NoWarmUp: true}).succeeded()
		r.run(engine.Request{Statement: "begin; insert into t values (1); commit; select 1/0", Commit: true}).
			failed("division by zero").committed(true).noted("stays committed", true)
		r.run(engine.Request{Statement: "do $$begin call commits(); perform 1/0; end$$", Commit: true}).
			failed("division by zero").committed(true).noted("stays committed", true)
		r.expect(countRows, "3")
	})
}

func TestStringsAreReadAsTheConnectionReadsThem(t *testing.T) {
	onEachServer(t, func(r rig) {
		const sql = `insert into t values (1); select '\''; commit; --'`
		r.run(engine.Request{Statement: sql}).returned(`\'; commit; --`)
		r.run(engine.Request{Statement: sql, Before: "set standard_conforming_strings = off"}).failed("--commit")
		r.run(engine.Request{Statement: sql, Settings: []engine.Setting{{Name: "standard_conforming_strings", Value: "off"}}}).failed("--commit")
		r.expect(countRows, "0")
	})
}

func TestDeferredConstraints(t *testing.T) {
	onEachServer(t, func(r rig) {
		const (
			fire   = "SET CONSTRAINTS ALL IMMEDIATE"
			create = "create table u (n int unique initially deferred)"
			good   = "insert into u values (1), (2)"
			bad    = "insert into u values (1), (1)"
		)
		for _, noWarmUp := range []bool{false, true} {
			r.query("drop table if exists u")
			r.run(engine.Request{Statement: create + ";" + bad, NoWarmUp: noWarmUp}).failed("23505").recorded(create+";"+bad, fire)
			r.query(create)
			r.run(engine.Request{Statement: good, NoWarmUp: noWarmUp}).succeeded().recorded(good, fire)
			r.run(engine.Request{Statement: bad, NoWarmUp: noWarmUp}).failed("23505").recorded(bad, fire)
		}
		if got := r.run(engine.Request{Statement: bad, Commit: true}).failed("23505").recorded(bad, "COMMIT").committed(false); got.Rows != nil {
			r.Errorf("a failed commit changed %d rows", *got.Rows)
		}
		r.run(engine.Request{Statement: "table u"}).succeeded().recorded("table u")

		// This writes only the second time, so the check is untraced, but not lost.
		const late = "insert into u table t"
		fill := func() { r.query("insert into t values (1), (1)") }
		r.runWith(r.Context(), engine.Request{Statement: late}, &recorder{onStart: fill}).failed("23505").recorded(late)
	})
}

func TestTheWarmUpLeavesNothingInTheWay(t *testing.T) {
	onEachServer(t, func(r rig) {
		const (
			locks = "select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()"
			leave = `prepare "a b" as select 1; create temp table x (); declare c cursor with hold for select 1; set app.x = 'left';` +
				"select pg_advisory_lock(-5), pg_advisory_lock(-5), pg_advisory_lock_shared(-1, 2);"
			look = "create temp table seen as select (" + locks + ") as locks, current_setting('app.x', true) = 'left' is true as setting;"
		)
		r.run(engine.Request{Statement: look + leave + "table seen"}).returned("0|f")

		// The locks are taken out of sight of the check for statements that use up the before script's.
		r.query("create function take() returns void language sql as 'select pg_advisory_lock(-5), pg_advisory_lock(-5), pg_advisory_lock_shared(-1, 2)'")
		r.query("create view held as " + locks)
		for _, commit := range []bool{false, true} {
			r.run(engine.Request{
				Before:    "create temp table seen (n int); prepare kept as table seen; select pg_advisory_lock(1)",
				Statement: "insert into seen table held; select take(); prepare extra as select 1; execute kept",
				Commit:    commit,
			}).returned("1").noted("to warm up", true)
		}
	})
}

func TestTheBeforeScript(t *testing.T) {
	onEachServer(t, func(r rig) {
		request := engine.Request{Before: "insert into t values (1); set work_mem = '9MB'", Statement: "select count(*), current_setting('work_mem') from t"}
		r.run(request).returned("1|9MB").recorded(request.Statement)
		r.expect(countRows, "0")
		request.Commit = true
		r.run(request).returned("1|9MB")
		r.expect(countRows, "1")

		r.run(engine.Request{Before: "declare c cursor for select generate_series(1, 5)", Statement: "fetch c"}).returned("1").noted("no warm-up", true)
		r.run(engine.Request{Before: "prepare p as select 1", Statement: "execute p; deallocate p"}).returned("1")
		r.run(engine.Request{Before: "select pg_advisory_lock(1)", Statement: "select pg_advisory_unlock(1)"}).returned("t")
		r.run(engine.Request{Before: "vacuum t; analyze t", Statement: "select 1", Commit: true}).returned("1")

		r.run(engine.Request{Before: "select 1;\nselect nope", Statement: "select 1"}).failed("before script", "line 2").unrecorded()
		r.run(engine.Request{Before: "delete from t; commit", Statement: "select 1"}).failed("before script", "--commit").unrecorded()
		r.run(engine.Request{Before: "call commits()", Statement: "select 1"}).failed("before script", "--commit").unrecorded()
		r.run(engine.Request{Before: "begin; delete from t", Statement: "select 1", Commit: true}).failed("left a transaction open").unrecorded()
		r.expect(countRows, "1")
	})
}
