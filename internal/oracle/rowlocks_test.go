package oracle_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
)

func TestRowLocksHaveModesAndKeys(t *testing.T) {
	const setup = `create table accounts (id int primary key, balance int);
		insert into accounts select i, 0 from generate_series(1, 1000) i;
		create table payments (account int references accounts);
		create table "Odd name" ("a b" text, n int, other int, unique (n, "a b") include (other));
		insert into "Odd name" values ('x', 1, 0), (null, 2, 0);
		create table keyless as select 1 i`
	eachServer(t, setup, func(t *testing.T, db *database) {
		address := func(id int) string {
			return "accounts/" + db.query(t, fmt.Sprint("select ctid from accounts where id = ", id))[0][0]
		}
		want := []string{
			"FOR NO KEY UPDATE " + address(999) + " id=999 still held 0",
			"FOR UPDATE " + address(2) + " id=2 still held 0",
			"FOR UPDATE " + address(3) + " id=3 still held 0",
			"FOR SHARE " + address(4) + " id=4 still held 0",
			"FOR KEY SHARE " + address(5) + " id=5 still held 2",
			"FOR UPDATE " + address(6) + " id=6 released 0",
			"FOR UPDATE " + address(7) + " id=7 still held 0",
			"FOR UPDATE Odd name/(0,1) n=1, a b=x still held 0",
			"FOR UPDATE Odd name/(0,2)  still held 0",
			"FOR UPDATE keyless/(0,1)  still held 0",
			"FOR UPDATE made/(0,1)  still held 0",
		}
		r := db.trace(t, `update accounts set balance = 1 where id = 999; update accounts set id = -2 where id = 2;
			delete from accounts where id = 3; select from accounts where id = 4 for share; insert into payments values (5), (5), (5);
			do $$ begin perform from accounts where id = 6 for update; raise exception 'undo'; exception when others then end $$;
			do $$ begin perform from accounts where id = 7 for update; exception when others then end $$;
			select from "Odd name" for update; delete from keyless;
			create table made (id int primary key); insert into made values (1); delete from made`)
		if got := describeRowLocks(t, r); !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
		if o := r.E.Operator(r.lockOn(t, engine.RowLock, address(4), "FOR SHARE").Operator); o == nil || o.Name != "LockRows" {
			t.Errorf("FOR SHARE was taken by %+v", o)
		}
	})
}

func TestKeysAreNeverGuessed(t *testing.T) {
	onServers(t, testenv.Postgres(t), locksSetup, func(t *testing.T, db *database) {
		// Another row comes to lie where the locked one did, in the same file and then in a new one.
		for _, reuse := range [][]string{{"vacuum reused", "insert into reused values (3)"}, {"vacuum full reused"}} {
			db.query(t, "drop table if exists reused; create table reused (id int primary key); insert into reused values (1), (2)")
			r, err := db.run(t, run.Options{Request: engine.Request{Statement: "delete from reused where id = 1", Commit: true, NoWarmUp: true}})
			must(t, err)
			for _, sql := range reuse {
				db.query(t, sql)
			}
			if rows := db.query(t, "select id from reused where ctid = '(0,1)'"); len(rows) != 1 {
				t.Fatalf("%s: the address was not reused", reuse)
			}
			locked := r.lockOn(t, engine.RowLock, "reused/(0,1)", "FOR UPDATE").Resource
			if keys := db.identify(t, engine.Request{}, locked.Row.Value); locked.Key != nil || len(keys) > 0 {
				t.Errorf("%s: a deleted row has the key %v, or later %v", reuse, locked.Key, keys)
			}
		}

		row := db.trace(t, "select from accounts where id = 4 for share").lockOn(t, engine.RowLock, "accounts/(0,4)", "FOR SHARE").Resource.Row.Value
		if keys := db.identify(t, engine.Request{}, row); len(keys) != 1 {
			t.Errorf("the owner got %v", keys)
		}
		if keys := db.identify(t, engine.Request{Role: "pg_monitor"}, row); len(keys) > 0 {
			t.Errorf("a role that may not read the table got %v", keys)
		}
		query(t, db.connect(t), "begin; lock accounts")
		if keys := db.identify(t, engine.Request{}, row); len(keys) > 0 {
			t.Errorf("a locked table gave %v", keys)
		}
	})
}

func describeRowLocks(t *testing.T, r traced) (lines []string) {
	for _, l := range r.locks(t, engine.RowLock) {
		if !strings.HasPrefix(l.Resource.Relation.Name, "pg_") {
			lines = append(lines, fmt.Sprintf("%s %s %s %s %d", l.Mode, &l.Resource, l.Resource.Key, l.Outcome, l.Again))
		}
	}
	return lines
}

func (db *database) identify(t *testing.T, request engine.Request, row engine.RowVersion) map[engine.RowVersion]engine.RowKey {
	server, err := postgres.NewServer(db.dsn)
	must(t, err)
	return server.Identify(t.Context(), request, engine.Unidentified{Rows: []engine.RowVersion{row}}).Keys
}
