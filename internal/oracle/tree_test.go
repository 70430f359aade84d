package oracle_test

import (
	"slices"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/calltree"
	"github.com/qtrace/qtrace/internal/testenv"
)

func selectTree(t *testing.T, r traced, q calltree.Query) calltree.Selection {
	t.Helper()
	s, err := calltree.Select(r.Trace, q)
	must(t, err)
	return s
}

func TestTrees(t *testing.T) {
	const setup = `
		create table a (id int primary key, v int); insert into a select i, i from generate_series(1, 5000) i;
		create table b (id int primary key, a int references a deferrable initially deferred);
		insert into b select i, i from generate_series(1, 5000) i`
	eachServer(t, setup, func(t *testing.T, db *database) {
		r := db.trace(t, `select * from a where id <= 30 union all select * from b where id <= 70;
			insert into b values (0, 1)`)

		t.Run("operators", func(t *testing.T) {
			fetched := map[string]uint64{}
			for _, o := range r.E.Operators {
				for _, open := range []bool{false, true} {
					s := selectTree(t, r, calltree.Query{Operator: o.ID, OpenBarriers: open})
					if got := s.Total.Instructions + s.Excluded.Instructions; got != o.Self.Instructions || s.Total.Time+s.Excluded.Time != o.Self.Time {
						t.Errorf("%s: its tree has %+v, and it has %+v", o.Label(), s.Total, o.Self)
					}
					if o.Type != "Index Scan" || r.E.Statement(o.Statement).Nested() {
						continue
					}
					fetched[o.Relation.Name] = s.Tree.CallsOf("index_getnext_slot")
					if lookups := s.Tree.CallsOf("BufTableLookup"); open != (lookups > 0) {
						t.Errorf("%s: %d lookups with barriers open: %v", o.Label(), lookups, open)
					}
				}
			}
			if fetched["a"] != 31 || fetched["b"] != 71 {
				t.Errorf("the scans asked for %v", fetched)
			}
			for _, id := range []int{2, 3} {
				if !slices.ContainsFunc(selectTree(t, r, calltree.Query{Operator: 1}).Tree.Nodes, func(n calltree.Node) bool { return int(n.Operator) == id }) {
					t.Errorf("the Append's tree does not name operator %d", id)
				}
			}
		})

		t.Run("our own statement", func(t *testing.T) {
			whole, query := selectTree(t, r, calltree.Query{Whole: true}).Tree, selectTree(t, r, calltree.Query{}).Tree
			if whole.CallsOf("pg_parse_query") != 2 || query.CallsOf("pg_parse_query") != 1 || query.CallsOf("RI_FKey_check_ins") != 1 {
				t.Errorf("the query has %d of %d parses, and %d deferred checks",
					query.CallsOf("pg_parse_query"), whole.CallsOf("pg_parse_query"), query.CallsOf("RI_FKey_check_ins"))
			}
		})
	})
}

func TestQueryTreeCoversWorkers(t *testing.T) {
	onServers(t, testenv.Postgres(t), "create table a with (parallel_workers = 2) as select generate_series(1, 5000) i", func(t *testing.T, db *database) {
		r := db.trace(t, "set parallel_setup_cost = 0; set parallel_leader_participation = off; select sum(i) from a")
		query := selectTree(t, r, calltree.Query{}).Tree
		if rows := query.CallsOf("heap_getnextslot"); len(r.Threads()) < 2 || rows < 5001 || query.CallsOf("ParallelQueryMain") > 0 {
			t.Errorf("%d threads, and %d rows asked for", len(r.Threads()), rows)
		}
	})
}
