package oracle_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres/meaning"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
)

// A fork that adds a field to a struct moves all that follow it. Moving the
// profile's offsets the other way reads the same wrong bytes.
func TestOtherLayoutsGiveANoticeAndNoWrongAnswers(t *testing.T) {
	const schema = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT i, i FROM generate_series(1, 500) i"
	const statement = "UPDATE t SET v = v + 1 WHERE id IN (SELECT v FROM t ORDER BY v DESC LIMIT 3)"
	onServers(t, testenv.Postgres(t)[:1], schema, func(t *testing.T, db *database) {
		for _, moved := range []string{"RelationData.", "FormData_pg_class.", "Plan.", "PlanState.", "BufferTag.", "TupleTableSlot."} {
			constants := map[string]map[int]int64{}
			for name := range meaning.Profile().Constants {
				if value, ok := meaning.Profile().Constant(name, db.Major); ok && value >= 0 && strings.HasPrefix(name, moved) {
					constants[name] = map[int]int64{db.Major: value + 8}
				}
			}
			profile, err := json.Marshal(map[string]any{"constants": constants})
			must(t, err)
			r, err := db.run(t, run.Options{Profile: profile, Request: engine.Request{Statement: statement}})
			must(t, err)
			if e := r.E; len(constants) == 0 || e.Interpreted || len(e.Notices) != 1 || len(e.Operators) > 0 || len(e.Storage.Relations) > 0 || len(e.Tree) < 500 {
				t.Errorf("with %v: notices %q, %d paths, pages of %v, and\n%s", constants, e.Notices, len(e.Tree), e.Storage.Relations, outline(e))
			}
		}
	})
}
