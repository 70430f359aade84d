package sqlscan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine/postgres/sqlscan"
)

func texts(batch string, standardStrings bool) []string {
	var found []string
	for _, s := range sqlscan.Split(batch, standardStrings) {
		found = append(found, batch[s.Start:s.End])
	}
	return found
}

// whole are single statements, however they look. The server checks them too.
var whole = []string{
	`select ';', 'it''s;', 1 as ";", 2 as "a"";";`,
	`select E'\';', e'\\', ';';`,
	"select e'a' -- ;\n '\\'; commit';",
	`select $$;$$, $a$ $$; $b$; $a$, $é1$;$é1$;`,
	`select 1 as a$b$, 2 as c$$;`,
	`select 1 /* ; /* ; */ ; */ + /*/ ; */ 2;`,
	"select 1 +-- ;\r 2;",
	`select U&'\0061;', u&'d!0061' uescape '!', N';', b'01', x'1f', 1.5e+3;`,
	`create rule r as on insert to t do also (notify a; notify b);`,
	`create or replace function pg_temp.begin() returns int language sql as 'select 1;';`,
	`prepare transaction as select 1;`,
}

// atomic are more of the same, for PostgreSQL 14 and later.
var atomic = []string{
	`create function f() returns int begin atomic select case when true then 1 end; select 2 as end; end;`,
	`create or replace procedure p() begin /* */ atomic end;`,
	`create procedure q() begin atomic select 1 as begin, begin atomic from (select 1 as begin) s;; end;`,
}

func TestSplit(t *testing.T) {
	for _, sql := range slices.Concat(whole, atomic) {
		if got, want := texts(";/**/"+sql+" commit", true), []string{sql, "commit"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, c := range []struct {
		batch           string
		standardStrings bool
		want            int
	}{
		{"", true, 0},
		{" ;; -- x\n /* y */", true, 0},
		{"/* never ends; commit", true, 1},
		{`select '\'; commit; --'`, true, 2},
		{`select '\'; commit; --'`, false, 1},
		{`select b'\'; commit; --'`, false, 2},
		{`select date'\'; commit; --'`, true, 2},
		{`select e'a' '\'; commit; --'`, true, 2},
		{`select $1; select $1$; commit`, true, 3},
		{`select begin atomic from t; commit`, true, 2},
	} {
		if got := texts(c.batch, c.standardStrings); len(got) != c.want {
			t.Errorf("%q splits into %q, want %d statements", c.batch, got, c.want)
		}
	}
}

// kinds are checked against the server too, so they name things that exist there.
var kinds = map[sqlscan.Kind][]string{
	sqlscan.Ordinary: {
		"select 1 as commit", "(select 1)", "analyze t", "reindex table t", "reindex (verbose) index i", "cluster t using i",
		"discard plans", "create index on t (n)", `create index "concurrently" on t (n)`, "set transaction read only",
		"prepare transaction as select 1", "alter database postgres set work_mem = '1MB'", "copy (select from stdin) to stdout",
		"refresh materialized view concurrently m", "alter table parent detach partition child",
	},
	sqlscan.Control:   {"BEGIN", "start transaction read only", "Commit", "end work", "rollback", "abort", "prepare transaction 'x'"},
	sqlscan.Savepoint: {"savepoint s", "release s", "rollback to s", "rollback work to savepoint s"},
	sqlscan.Standalone: {
		"vacuum", "vacuum (analyze) t", "discard all", "alter system reset all", "create database d", "drop database d",
		`alter database "d" set tablespace pg_default`, "create tablespace s location '/none'", "drop tablespace s",
		"create index concurrently on t (n)", "create unique index concurrently on t (n)", "drop index concurrently i",
		"reindex table concurrently t", "reindex schema public", "reindex (verbose) database postgres", "reindex system postgres",
		"cluster", "cluster verbose", "commit prepared 'x'", "rollback prepared 'x'",
		"reindex (concurrently) table t", "alter table parent detach partition child concurrently",
	},
	sqlscan.CopyIn: {"copy t from stdin", "copy public.t (n) from stdin with (format csv)"},
}

func TestKinds(t *testing.T) {
	for kind, statements := range kinds {
		for _, sql := range statements {
			if got := sqlscan.Split(sql, true); len(got) != 1 || got[0].Kind != kind {
				t.Errorf("%q is %+v, want kind %d", sql, got, kind)
			}
		}
	}
	if got := sqlscan.Split("alter table a detach partition b concurrently", true)[0].Command; got != "ALTER TABLE DETACH PARTITION CONCURRENTLY" {
		t.Errorf("the command is %q", got)
	}
}

func FuzzSplit(f *testing.F) {
	for _, sql := range slices.Concat(whole, atomic) {
		for end := range len(sql) {
			f.Add(sql[:end], end%2 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, batch string, standardStrings bool) {
		end := 0
		for _, s := range sqlscan.Split(batch, standardStrings) {
			if s.Start < end || s.End <= s.Start || s.End > len(batch) || s.End < len(batch) && !strings.HasSuffix(batch[:s.End], ";") {
				t.Fatalf("statement %+v after offset %d", s, end)
			}
			end = s.End
		}
	})
}
