package oracle_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/storage"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
)

func TestRowsAndDescents(t *testing.T) {
	eachServer(t, testdata(t, "storage-schema.sql")+"CREATE EXTENSION pageinspect", func(t *testing.T, db *database) {
		ctid := func(table string, id int) string {
			return table + "/" + db.query(t, fmt.Sprintf("SET search_path = shop, public; SELECT ctid FROM %s WHERE id = %d", table, id))[0][0]
		}
		// The index points at the start of a chain, and the row is further along.
		db.query(t, "UPDATE customers SET visits = 1 WHERE id = 7")
		chained, locked, deleted, updated := ctid("customers", 7), ctid("orders", 900), ctid("orders", 1500), ctid("orders", 2000)
		root := db.query(t, "SELECT root FROM bt_metap('shop.orders_pkey')")[0][0]
		leaf := db.query(t, `SELECT n FROM generate_series(1, pg_relation_size('shop.orders_pkey')::int / 8192 - 1) n, bt_page_items('shop.orders_pkey', n)
			WHERE htid = (SELECT ctid FROM shop.orders WHERE id = 900)`)[0][0]

		r, err := db.run(t, run.Options{Request: engine.Request{Commit: true, NoWarmUp: true, Statement: `SET enable_seqscan = off;
			SELECT * FROM customers WHERE id = 7; SELECT FROM shop.orders WHERE id = 900 FOR SHARE; DELETE FROM shop.orders WHERE id = 1500;
			UPDATE shop.orders SET customer = -1 WHERE id = 2000; INSERT INTO customers VALUES (99, 0); SELECT * FROM customers WHERE ctid = '(0,3)'`}})
		must(t, err)
		var rows, descents []string
		must(t, storage.Each(r, func(r *storage.Record) bool {
			switch {
			case r.Relation == nil || r.Relation.Catalog:
			case r.Action == engine.RowUpdated:
				rows = append(rows, fmt.Sprintf("%v %s/(%d,%d) to %[2]s/(%[5]d,%d)", r.Action, r.Relation.Name, r.Block, r.Slot, r.NewBlock, r.NewSlot))
			case r.Action.OnRow():
				rows = append(rows, fmt.Sprintf("%v %s/(%d,%d)", r.Action, r.Relation.Name, r.Block, r.Slot))
			case r.Action == engine.IndexDescent && r.Relation.Name == "orders_pkey":
				descents = append(descents, fmt.Sprint(r.Path))
			}
			return true
		}))
		want := []string{
			"row fetched " + chained, "row fetched " + locked, "row locked " + locked, "row fetched " + deleted, "row deleted " + deleted,
			"row fetched " + updated, "row fetched " + updated, "row updated " + updated + " to " + ctid("orders", 2000),
			"row inserted " + ctid("customers", 99), "row fetched customers/(0,3)",
		}
		if !slices.Equal(rows, want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(rows, "\n"), strings.Join(want, "\n"))
		}
		// Three scans, and the update's new entry.
		if len(descents) != 4 || descents[0] != "["+root+" "+leaf+"]" {
			t.Errorf("descents %v, of which the first should be from %s to %s", descents, root, leaf)
		}
	})
}

func TestSpillsEqualTheServersLog(t *testing.T) {
	onServers(t, testenv.Postgres(t), "", func(t *testing.T, db *database) {
		r, err := db.run(t, run.Options{Request: engine.Request{
			Settings:  []engine.Setting{{Name: "work_mem", Value: "64kB"}, {Name: "log_temp_files", Value: "0"}, {Name: "client_min_messages", Value: "log"}},
			Statement: "SELECT count(*) FROM generate_series(1, 6000) a, generate_series(1, 5000) b WHERE a = b",
			Before:    "SET enable_mergejoin = off; SET enable_nestloop = off",
		}})
		must(t, err)
		var files, bytes uint64
		for _, notice := range r.Outcome.Notices {
			var path string
			var size uint64
			if _, err := fmt.Sscanf(notice.Text, "temporary file: path %q, size %d", &path, &size); err == nil {
				files, bytes = files+1, bytes+size
			}
		}
		if got := r.E.Storage.Total; files < 3 || got.Of[engine.SpillCreated] != files || got.SpilledBytes != bytes || got.RereadBytes != bytes {
			t.Errorf("got %+v, want %d files of %d bytes", got, files, bytes)
		}
	})
}
