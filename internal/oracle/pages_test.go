package oracle_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/storage"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
)

// buffersNode is a node of EXPLAIN (BUFFERS).
type buffersNode struct {
	Type          string `json:"Node Type"`
	SharedHit     uint64 `json:"Shared Hit Blocks"`
	SharedRead    uint64 `json:"Shared Read Blocks"`
	SharedDirtied uint64 `json:"Shared Dirtied Blocks"`
	SharedWritten uint64 `json:"Shared Written Blocks"`
	LocalHit      uint64 `json:"Local Hit Blocks"`
	LocalRead     uint64 `json:"Local Read Blocks"`
	LocalDirtied  uint64 `json:"Local Dirtied Blocks"`
	LocalWritten  uint64 `json:"Local Written Blocks"`
	TempRead      uint64 `json:"Temp Read Blocks"`
	TempWritten   uint64 `json:"Temp Written Blocks"`
	Plans         []buffersNode
}

func (n buffersNode) inOrder() []buffersNode {
	list := []buffersNode{n}
	for _, child := range n.Plans {
		list = append(list, child.inOrder()...)
	}
	return list
}

type bufferUse struct{ Hit, Read, Dirtied, Written, TempRead, TempWritten uint64 }

// underExplain makes a batch of queries, each of which may start with "setting=value setting=value | ".
func underExplain(queries []string) (batch string) {
	for _, q := range queries {
		arguments := ""
		if settings, sql, ok := strings.Cut(q, " | "); ok {
			q, arguments = sql, ", '"+strings.Join(strings.Fields(strings.ReplaceAll(settings, "'", "''")), "', '")+"'"
		}
		batch += "CALL explain_buffers($q$" + q + "$q$" + arguments + ");"
	}
	return batch
}

// compareBuffers holds every operator against what EXPLAIN said of the same execution, and returns
// the sum of the plans. Dirtied pages can be compared only where all were clean.
func compareBuffers(t *testing.T, r traced, queries []string, clean bool) (sum bufferUse) {
	t.Helper()
	if len(r.Outcome.Notices) != len(queries) {
		t.Fatalf("%d plans for %d queries", len(r.Outcome.Notices), len(queries))
	}
	// Before 16, the maps of a table grow without the buffers, and so unseen by EXPLAIN.
	uncounted := map[walk.OperatorID]uint64{}
	if r.Knowledge.Version < 16 {
		must(t, storage.Each(r, func(r *storage.Record) bool {
			if r.Action == engine.PageExtended && r.Fork != engine.MainFork {
				uncounted[r.Operator]++
			}
			return true
		}))
	}
	for i, q := range queries {
		var out []struct{ Plan buffersNode }
		must(t, json.Unmarshal([]byte(r.Outcome.Notices[i].Text), &out))
		if _, sql, ok := strings.Cut(q, " | "); ok {
			q = sql
		}
		plan, nodes := planOf(r.E, "EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) "+q, 0), out[0].Plan.inOrder()
		if len(plan) != len(nodes) {
			t.Fatalf("%s: %d operators, not %d", q, len(plan), len(nodes))
		}
		for j, n := range nodes {
			c := r.E.Storage.Operator(plan[j].ID).Total.Of
			got := bufferUse{
				c[engine.PageHit], c[engine.PageRead], c[engine.PageDirtied], c[engine.PageWritten] + c[engine.PageExtended],
				c[engine.SpillRead], c[engine.SpillWritten],
			}
			want := bufferUse{
				n.SharedHit + n.LocalHit, n.SharedRead + n.LocalRead, n.SharedDirtied + n.LocalDirtied, n.SharedWritten + n.LocalWritten,
				n.TempRead, n.TempWritten,
			}
			got.Written -= uncounted[plan[j].ID]
			if !clean {
				got.Dirtied, want.Dirtied = 0, 0
			}
			if got != want {
				t.Errorf("%s: node %d (%s) has %+v, not %+v", q, j, n.Type, got, want)
			}
			if j == 0 {
				sum = bufferUse{sum.Hit + want.Hit, sum.Read + want.Read, sum.Dirtied + want.Dirtied, sum.Written + want.Written, sum.TempRead + want.TempRead, sum.TempWritten + want.TempWritten}
			}
		}
	}
	return sum
}

const (
	byIndex  = "enable_seqscan=off enable_bitmapscan=off | "
	byBitmap = "enable_seqscan=off enable_indexscan=off effective_io_concurrency=4 | "
)

var scans = []string{
	"SELECT * FROM shop.orders LIMIT 200",
	byBitmap + "SELECT * FROM shop.orders WHERE scattered < 25 OR id = 2999",
	byIndex + "SELECT * FROM shop.orders WHERE id < 400",
	byIndex + "SELECT * FROM shop.orders WHERE scattered < 100",
	byIndex + "SELECT id FROM shop.orders ORDER BY id DESC",
	"SELECT count(note) FROM shop.orders",
	"enable_hashjoin=off enable_mergejoin=off | SELECT note FROM customers c JOIN shop.orders o ON o.id = c.id * 30",
	"enable_seqscan=off | SELECT * FROM shop.orders WHERE ctid IN ('(3,1)', '(3,2)', '(9,1)')",
	"SELECT * FROM shop.orders WHERE ctid < '(4,0)'",
	"SELECT * FROM shop.orders TABLESAMPLE SYSTEM (30) REPEATABLE (1)",
	"SELECT md5(body) FROM documents",
	byIndex + "SELECT * FROM places WHERE spot <@ box '(0,0),(5,5)'",
	byIndex + "SELECT * FROM places WHERE name = '77'",
	byBitmap + "SELECT * FROM places WHERE tags @> '{3}'",
	byBitmap + "SELECT * FROM places WHERE id < 10",
}

func TestPagesAndSpillsEqualExplain(t *testing.T) {
	eachServer(t, testdata(t, "storage-schema.sql"), func(t *testing.T, db *database) {
		queries := append([]string{
			"work_mem='64kB' | SELECT * FROM shop.orders ORDER BY note, customer",
			"work_mem='64kB' enable_mergejoin=off enable_nestloop=off | SELECT a.note, b.note FROM shop.orders a JOIN shop.orders b ON a.id = b.scattered",
			"INSERT INTO log (line) SELECT repeat('y', 200) FROM generate_series(1, 500)",
			"UPDATE shop.orders SET customer = 0 WHERE id < 100",
			// More pages than there are local buffers.
			"INSERT INTO scratch SELECT repeat('z', 1900) FROM generate_series(1, 600)",
			"SELECT count(*) FROM scratch",
		}, scans...)
		r, err := db.run(t, run.Options{Request: engine.Request{
			Settings: []engine.Setting{{Name: "temp_buffers", Value: "100"}}, Before: "CREATE TEMP TABLE scratch (line text)", Statement: underExplain(queries),
		}})
		must(t, err)
		if sum := compareBuffers(t, r, queries, false); min(sum.Hit, sum.Read, sum.Written, sum.TempRead, sum.TempWritten) == 0 {
			t.Errorf("the queries did too little: %+v", sum)
		}

		pages, err := storage.List(r, storage.Filter{Relation: "shop.orders", Operator: planOf(r.E, "EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) "+scans[8], 0)[0].ID})
		must(t, err)
		var listed []string
		for _, p := range pages.Pages {
			listed = append(listed, fmt.Sprint(p.Page, "=", p.Touches()))
		}
		if got := strings.Join(listed, " "); got != "orders/0=1 orders/1=1 orders/2=1 orders/3=1" {
			t.Errorf("a range of TIDs touched %s", got)
		}
	})
}

func TestDirtiedPagesEqualExplainAfterACheckpoint(t *testing.T) {
	eachServer(t, testdata(t, "storage-schema.sql"), func(t *testing.T, db *database) {
		db.query(t, "CREATE TABLE unhinted AS SELECT generate_series(1, 2000)")
		queries := []string{
			"SELECT * FROM unhinted",
			"UPDATE shop.orders SET scattered = -id WHERE id < 200",
			"DELETE FROM shop.orders WHERE id BETWEEN 150 AND 400",
			"INSERT INTO scratch SELECT generate_series(1, 1000)",
		}
		// The script loads the catalog caches, whose pages would have hints to set too.
		warm := "BEGIN; CREATE TEMP TABLE scratch (i int); COMMIT; BEGIN; UPDATE shop.orders SET scattered = -id WHERE id = 3000; ROLLBACK; CHECKPOINT"
		r, err := db.run(t, run.Options{Request: engine.Request{Before: warm, Statement: underExplain(queries), NoWarmUp: true, Commit: true}})
		must(t, err)
		compareBuffers(t, r, queries, true)
		if hinted := relationNamed(t, r, "unhinted").Of[engine.PageDirtied]; hinted != 9 {
			t.Errorf("setting hint bits dirtied %d pages of 9", hinted)
		}
	})
}

func TestWorkersPagesEqualExplain(t *testing.T) {
	eachServer(t, testdata(t, "storage-schema.sql"), func(t *testing.T, db *database) {
		queries := []string{"parallel_setup_cost=0 parallel_tuple_cost=0 min_parallel_table_scan_size=0 parallel_leader_participation=off | " +
			"SELECT max(note) FROM shop.orders WHERE customer > 0"}
		r := db.trace(t, underExplain(queries))
		if compareBuffers(t, r, queries, false); len(r.Threads()) < 2 {
			t.Error("no worker was recorded")
		}
	})
}
