package oracle_test

import (
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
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
		profiles := []string{`{"signatures": [{"function": "BufTableLookup", "reads": [{"name": "buffer_tag", "kind": "bytes", "offsets": [4], "size": 20}]}]}`}
		for _, moved := range []string{"RelationData.", "FormData_pg_class.", "Plan.", "PlanState.", "TupleTableSlot."} {
			constants := map[string]map[int]int64{}
			for name := range meaning.Profile().Constants {
				if value, ok := meaning.Profile().Constant(name, db.Major); ok && value >= 0 && strings.HasPrefix(name, moved) {
					constants[name] = map[int]int64{db.Major: value + 8}
				}
			}
			profiles = append(profiles, asJSON(t, map[string]any{"constants": constants}))
		}
		for _, profile := range profiles {
			r, err := db.run(t, run.Options{Profile: []byte(profile), Request: engine.Request{Statement: statement}})
			must(t, err)
			if e := r.E; e.Interpreted || len(e.Notices) != 1 || len(e.Operators) > 0 || len(e.Storage.Relations) > 0 || len(e.Tree) < 500 {
				t.Errorf("with %s: notices %q, %d paths, pages of %v, and\n%s", profile, e.Notices, len(e.Tree), e.Storage.Relations, outline(e))
			}
		}
	})
}

func TestNoValuesAreReadOnRequest(t *testing.T) {
	onServers(t, testenv.Postgres(t)[:1], "", func(t *testing.T, db *database) {
		r, err := db.run(t, run.Options{Request: engine.Request{Statement: "SELECT count(*) FROM pg_class", NoValues: true}})
		must(t, err)
		expectCallsAlone(t, r)
	})
}

func expectCallsAlone(t *testing.T, r traced) {
	if e := r.E; e.Interpreted || len(e.Notices) != 1 || len(e.Tree) < 500 {
		t.Errorf("there are the notices %q, and %d paths", e.Notices, len(e.Tree))
	}
	for _, f := range r.Functions() {
		if len(f.Values) > 0 {
			t.Errorf("%s has values", f.Name)
		}
	}
}

// The version is a string in the server's file, so a copy can claim another.
func TestAnUnknownVersionGivesCallsWithoutValues(t *testing.T) {
	testenv.Ptrace(t)
	server := testenv.Postgres(t)[0]
	const disguise = `v=$("$1" -V | cut -d" " -f3) && sed "s/\x00$v\([ \x00]\)/\x009${v#?}\1/g" "$1" > postgres && chmod +x postgres &&
		sed -i "s/^./9/" data/PG_VERSION data/base/*/PG_VERSION &&
		export LD_LIBRARY_PATH="$(dirname "$1")/../lib" && shift && exec "$PWD/postgres" "$@"`
	cluster, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{BinDir: server.BinDir, Wrapper: []string{"sh", "-c", disguise, "sh"}})
	must(t, err)
	defer cluster.Close()
	r := (&database{dsn: cluster.DSN()}).trace(t, "SELECT count(*) FROM pg_class")
	if version := r.Context().EngineVersion; version[0] != '9' {
		t.Fatal("the version is ", version)
	}
	expectCallsAlone(t, r)
}
