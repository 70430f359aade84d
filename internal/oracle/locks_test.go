package oracle_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/locks"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

const locksSetup = `
create table accounts (id int primary key, balance int);
insert into accounts select i, 0 from generate_series(1, 1000) i;
create table untouched (i int);`

// There are more partitions than fast-path slots. show_locks has the server list its
// own locks, in our notation, as a notice.
const pgLocksSetup = locksSetup + `
create table parts (i int) partition by hash (i);
do $$ begin for i in 0..79 loop
	execute format('create table part%s partition of parts for values with (modulus 80, remainder %1$s)', i);
end loop; end $$;
create function show_locks() returns void language plpgsql as $$ begin
	raise notice '%', (select string_agg(mode || ' on ' || case locktype
		when 'relation' then (select relname from pg_class where oid = relation)::text
		when 'transactionid' then 'transactionid ' || transactionid
		when 'virtualxid' then 'virtualxid ' || virtualxid
		when 'object' then 'object ' || classid::regclass || '/' || objid
		when 'advisory' then 'advisory ' || case objsubid
			when 1 then (classid::int8 << 32 | objid::int8)::text else classid::int4 || ',' || objid::int4 end
		else locktype end, ';')
	from pg_locks where pid = pg_backend_pid());
end $$`

func (r traced) locks(t testing.TB, kind engine.LockKind) (all []locks.Record) {
	t.Helper()
	must(t, locks.Each(r.Trace, func(l *locks.Record) bool {
		if l.Kind == kind {
			all = append(all, *l)
		}
		return true
	}))
	slices.SortStableFunc(all, func(a, b locks.Record) int { return cmp.Compare(a.Call, b.Call) })
	return all
}

// lockOn returns the only request for a resource in a mode.
func (r traced) lockOn(t testing.TB, kind engine.LockKind, resource, mode string) locks.Record {
	t.Helper()
	all := slices.DeleteFunc(r.locks(t, kind), func(l locks.Record) bool { return l.Resource.String() != resource || l.Mode != mode })
	if len(all) != 1 {
		t.Fatalf("%s on %s was requested %d times, want once: %+v", mode, resource, len(all), all)
	}
	return all[0]
}

// checkAgainstPgLocks compares the locks held at each look at pg_locks with what that showed.
func checkAgainstPgLocks(t *testing.T, r traced, looks int, takenBefore string) {
	t.Helper()
	var moments []time.Duration
	look := slices.IndexFunc(r.Functions(), func(f trace.Function) bool { return f.Name == "GetLockStatusData" })
	for c, err := range r.Calls(trace.Filter{Functions: []trace.FunctionID{trace.FunctionID(look)}}) {
		must(t, err)
		moments = append(moments, c.Start)
	}
	if len(moments) != looks || len(r.Outcome.Notices) != looks {
		t.Fatalf("%d looks and %d notices, want %d", len(moments), len(r.Outcome.Notices), looks)
	}
	all := r.locks(t, engine.Heavyweight)
	for i, moment := range moments {
		var got []string
		for _, l := range all {
			if l.Held.Known && l.GrantedAt <= moment && moment < l.GrantedAt+l.Held.Value {
				got = append(got, l.Mode+" on "+l.Resource.String())
			}
		}
		want := slices.DeleteFunc(strings.Split(r.Outcome.Notices[i].Text, ";"), func(lock string) bool {
			return takenBefore != "" && strings.Contains(lock, takenBefore)
		})
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("look %d:\nheld     %q\npg_locks %q", i+1, got, want)
		}
	}
}

func TestLocksHeldEqualPgLocks(t *testing.T) {
	eachServer(t, pgLocksSetup, func(t *testing.T, db *database) {
		sql := `update accounts set balance = 1 where id = 1; select count(*) from parts; select show_locks();
			lock untouched in share mode; create table made (id serial primary key); select show_locks();
			select pg_advisory_xact_lock(-5), pg_advisory_xact_lock_shared(3, -4), pg_advisory_xact_lock(-5); select show_locks();
			do $$ begin
				update accounts set balance = 2 where id = 2; lock accounts; perform show_locks(); raise exception 'undo';
			exception when raise_exception then perform show_locks(); end $$;
			do $$ begin lock untouched; exception when others then end $$; select show_locks()`
		r := db.trace(t, sql)
		checkAgainstPgLocks(t, r, strings.Count(sql, "show_locks"), "virtualxid") // our BEGIN took that
		if l := r.lockOn(t, engine.Heavyweight, "advisory -5", "ExclusiveLock"); l.Again != 1 || l.Outcome != engine.StillHeld || l.Waited != 0 {
			t.Errorf("a lock that was taken twice: %+v", l)
		}

		sql = `begin; select pg_advisory_lock(1), pg_advisory_lock(1), pg_advisory_lock(2), pg_advisory_xact_lock(3), pg_advisory_xact_lock(2);
			delete from accounts where id = 3; savepoint a; lock untouched; select pg_advisory_lock(4); select show_locks();
			rollback to a; select pg_advisory_unlock(1), pg_advisory_unlock(2); select show_locks(); commit;
			begin; select show_locks(); select pg_advisory_unlock(1); table untouched; select show_locks(); rollback;
			begin; select pg_advisory_xact_lock(4), pg_advisory_lock(5); select pg_advisory_unlock_all(); select show_locks(); commit;
			select show_locks()`
		r, err := db.run(t, run.Options{Request: engine.Request{Statement: sql, Commit: true}})
		must(t, err)
		checkAgainstPgLocks(t, r, strings.Count(sql, "show_locks"), "")
		for _, kind := range []engine.LockKind{engine.Heavyweight, engine.RowLock, engine.Lightweight} {
			all := r.locks(t, kind)
			if i := slices.IndexFunc(all, func(l locks.Record) bool { return l.Outcome != engine.Released && l.Outcome != engine.Refused }); i >= 0 || all == nil {
				t.Errorf("of %d %s locks, the commit left some: %+v", len(all), kind, all[max(i, 0):min(i+1, len(all))])
			}
		}
	})
}

func TestLocksThatWereNotGranted(t *testing.T) {
	onServers(t, testenv.Postgres(t), locksSetup, func(t *testing.T, db *database) {
		query(t, db.connect(t), "begin; lock untouched; select pg_advisory_lock(1); select from accounts where id = 1 for share")
		r, err := db.run(t, run.Options{Request: engine.Request{NoWarmUp: true, Before: "select pg_advisory_xact_lock(2)", Statement: `
			select pg_try_advisory_lock(1), pg_advisory_xact_lock(2);
			select from accounts where id = 1 for update skip locked;
			do $$ begin perform from accounts where id = 1 for no key update nowait; exception when lock_not_available then end $$;
			set local lock_timeout = '500ms'; table untouched`}})
		if err == nil || r.Outcome.Error.Code != "55P03" {
			t.Fatalf("got %v, want a lock timeout", err)
		}
		for _, want := range []struct {
			kind           engine.LockKind
			resource, mode string
			outcome        engine.LockOutcome
		}{
			{engine.Heavyweight, "advisory 1", "ExclusiveLock", engine.Refused},
			{engine.Heavyweight, "advisory 2", "ExclusiveLock", engine.HeldBefore},
			{engine.RowLock, "accounts/(0,1)", "FOR UPDATE", engine.Refused},
			{engine.RowLock, "accounts/(0,1)", "FOR NO KEY UPDATE", engine.Refused},
			{engine.Heavyweight, "untouched", "AccessShareLock", engine.TimedOut}, // never opened, so the server names it
		} {
			l := r.lockOn(t, want.kind, want.resource, want.mode)
			if l.Outcome != want.outcome || l.Held.Known || (l.Waited > 0) != (want.outcome == engine.TimedOut) {
				t.Errorf("%s: got %+v, want %s", want.resource, l, want.outcome)
			}
		}
		if longest := r.E.Waits.Totals[0]; longest.String() != "Lock:relation" || longest.Resource != "untouched" {
			t.Errorf("the summary's wait: %+v", longest)
		}
	})
}
