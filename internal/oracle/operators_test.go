package oracle_test

import "testing"

func TestOperators(t *testing.T) {
	eachServer(t, "create table a as select generate_series(1, 100) i", func(t *testing.T, db *database) {
		if r := db.trace(t, "select count(*) from a"); !r.E.Interpreted {
			t.Error(r.E.Notices)
		}
	})
}
