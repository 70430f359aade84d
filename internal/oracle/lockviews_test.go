package oracle_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/cli/view"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
)

func TestLocksAndWaitsAsTextAndJSON(t *testing.T) {
	const setup = `create table notes (title text primary key); insert into notes values (e'a\x1b"b')`
	onServers(t, testenv.Postgres(t)[:1], setup, func(t *testing.T, db *database) {
		db.block(t, "begin; delete from notes", "Lock:transactionid", "rollback")
		r, err := db.run(t, run.Options{Request: engine.Request{NoWarmUp: true, Statement: "select from notes for share; select pg_sleep(0.05)"}})
		must(t, err)
		shown := func(write func(*view.Page) error) string {
			var out strings.Builder
			page := view.NewPage(&out)
			must(t, write(page))
			must(t, page.Flush())
			return out.String()
		}
		rows := func(write func(*view.Page) error) (list []map[string]any) {
			must(t, json.Unmarshal([]byte(shown(write)), &list))
			return list
		}
		matches := func(out string, patterns ...string) {
			t.Helper()
			for _, pattern := range patterns {
				if !regexp.MustCompile(pattern).MatchString(out) || strings.Contains(out, "\x1b") {
					t.Errorf("want %s and no escape in\n%s", pattern, out)
				}
			}
		}

		const row = `FOR SHARE +still held +notes/\(0,1\) title=a.+"b +1 LockRows`
		matches(shown(func(p *view.Page) error { return p.Locks(r.Trace, r.E, "", 1) }),
			`ShareLock +released +transactionid \d+`, `\d+ more locks left out`, row, `more names left out`)
		matches(shown(func(p *view.Page) error { return p.Locks(r.Trace, r.E, "", 0) }), `RowShareLock +still held +notes\n`, row, `LW_SHARED +BufferContent`)
		matches(shown(func(p *view.Page) error { return p.Waits(r.Trace, r.E, 1) }),
			`blocked +Lock:transactionid`, `sleep +Timeout:PgSleep`, `more waits? left out`)
		matches(shown(func(p *view.Page) error { return p.Waits(r.Trace, r.E, 0) }), `1 LockRows +ShareLock on transactionid \d+, to lock notes/\(0,1\) title=a`)

		locked := rows(func(p *view.Page) error { return p.LocksJSON(r.Trace, engine.RowLock, 0) })
		if len(locked) != 1 {
			t.Fatalf("row locks: %v", locked)
		}
		matches(asJSON(t, locked[0]), `"held_ns":\d+,"key":\{"title":"a\\u001b\\"b"\},"kind":"row","mode":"FOR SHARE","operator":1,`, `"resource":"notes/\(0,1\)"`)
		var waited any
		for _, wait := range rows(func(p *view.Page) error { return p.WaitsJSON(r.Trace, 0) }) {
			if wait["event"] == "Lock:transactionid" && wait["type"] == "Lock" && wait["row"] == "notes/(0,1)" {
				waited = wait["duration_ns"]
			}
		}
		if waited == nil || waited != locked[0]["waited_ns"] {
			t.Errorf("the wait took %v, but the lock says %v", waited, locked[0]["waited_ns"])
		}
		if limited := rows(func(p *view.Page) error { return p.LocksJSON(r.Trace, "", 3) }); len(limited) != 3 {
			t.Errorf("a limit of 3 gave %d rows", len(limited))
		}
	})
}
