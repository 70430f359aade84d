package oracle_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/catalog"
	"github.com/qtrace/qtrace/internal/analysis/findings"
	"github.com/qtrace/qtrace/internal/analysis/share"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
)

// knownCause is what a slow query's report must say.
type knownCause struct {
	cause, says, function string
	operator              string // or "", for any
}

// reportByInstructions leaves the libraries' time out, since that is all that a busy machine can change.
func reportByInstructions(t *testing.T, tr traced) *findings.Report {
	t.Helper()
	tr.E.Tree = slices.Clone(tr.E.Tree)
	for i := range tr.E.Tree {
		tr.E.Tree[i].Time = 0
	}
	r, err := findings.NewReport(tr.Trace)
	must(t, err)
	return r
}

func (want knownCause) isAmongFirstThree(t *testing.T, r *findings.Report) {
	t.Helper()
	first := r.Findings[:min(len(r.Findings), 3)]
	at := slices.IndexFunc(first, func(f findings.Finding) bool { return f.Cause == want.cause })
	if at < 0 {
		for _, f := range r.Findings {
			t.Logf("%.2f %s", f.Share, f.Title)
		}
		t.Fatalf("%q is not among the first three findings", want.cause)
	}
	f := first[at]
	hasSymbol := slices.ContainsFunc(r.Catalog.Functions, func(f catalog.Function) bool { return f.SourceName() == want.function })
	if !strings.Contains(f.Title, want.says) || hasSymbol && !slices.Contains(f.Functions, want.function) {
		t.Errorf("got %q by %v, want %q by %s", f.Title, f.Functions, want.says, want.function)
	}
	if o := r.Operator(f.Operator); want.operator != "" && (o == nil || o.Label() != want.operator) {
		t.Errorf("the operator is %+v, want %s", o, want.operator)
	}
}

// fewerRows makes the slow queries quick to trace. Their causes stay.
var fewerRows = strings.NewReplacer("30000", "2000", "20000", "1000", "10000", "1000", "(1, 500)", "(1, 50)", "id > 1900", "id > 1980", "0..399", "0..99", "% 400", "% 100")

// A build without ICU gets the C library's collation under the same name.
const anyCollation = `DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'en-x-icu') THEN CREATE COLLATION "en-x-icu" (locale = 'C.UTF-8'); END IF;
END $$`

func TestFindingsOfTheSlowQueries(t *testing.T) {
	eachServer(t, anyCollation, func(t *testing.T, db *database) {
		for name, want := range map[string]knownCause{
			"collation":       {"collation", "a language's rules", "varstrfastcmp_locale", "Sort"},
			"detoast":         {"detoast", "of documents are fetched from TOAST storage or decompressed, 149 times", "detoast_attr", "Seq Scan on documents"},
			"exception-block": {"subtransactions", "in to_int(text) opens and closes", "ReleaseCurrentSubTransaction", ""},
			"foreign-key":     {"unindexed foreign key", "posts: 20 times", "RI_FKey_noaction_del", "Seq Scan on posts"},
			"partitions":      {"partition planning", "100 partitions", "pg_plan_query", ""},
			"wide-rows":       {"wide rows", "columns of survey", "slot_getsomeattrs_int", ""},
		} {
			t.Run(name, func(t *testing.T) {
				read := func(file string) string {
					data, err := os.ReadFile(filepath.Join("../../workload/slow", name, file))
					must(t, err)
					return fewerRows.Replace(string(data))
				}
				setup, vacuum, _ := strings.Cut(read("setup.sql"), "vacuum")
				db.query(t, setup)
				db.query(t, "vacuum"+vacuum)
				want.isAmongFirstThree(t, reportByInstructions(t, db.trace(t, read("query.sql"))))
			})
		}
	})
}

const findingsSetup = `
CREATE TABLE t AS SELECT i, i * 1.37 AS amount, md5(i::text) AS word, '{"a": [' || i || ', 2]}' AS doc FROM generate_series(1, 1000) i;
CREATE TABLE indexed (a int, b int, c int);
CREATE INDEX ON indexed (a); CREATE INDEX ON indexed (b); CREATE INDEX ON indexed (c);
CREATE FUNCTION dynamic(x int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT ' || x || ' + 1' INTO x; RETURN x; END $$;
CREATE FUNCTION lookup(x int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT count(*) FROM t WHERE i = x); END $$`

func TestFindingsOfOtherCauses(t *testing.T) {
	onServers(t, testenv.Postgres(t), findingsSetup, func(t *testing.T, db *database) {
		for sql, want := range map[string]knownCause{
			"SELECT sum(amount / 3) FROM t":                                        {"numeric", "numeric values", "numeric_div", "Aggregate"},
			"SELECT count(doc::jsonb) FROM t":                                      {"JSON parsing", "parsed 1,000 times", "jsonb_in", "Aggregate"},
			"SELECT count(translate(word, 'ab', 'xy')) FROM t":                     {"", "called 1,000 times", "translate", "Aggregate"},
			"SELECT sum(dynamic(i)) FROM t WHERE i <= 100":                         {"replanning", "dynamic(integer)", "pg_plan_query", ""},
			"SELECT sum(lookup(i)) FROM t WHERE i <= 20":                           {"repeated scan", "in lookup(integer): 20 times", "", "Seq Scan on t"},
			"INSERT INTO indexed SELECT i, i, i FROM t":                            {"index maintenance", "3,000 new entries", "ExecInsertIndexTuples", "Insert on indexed"},
			"SELECT (SELECT count(*) FROM t WHERE i = o.i) FROM t o WHERE i <= 20": {"correlated subquery", "20 times", "ExecSubPlan", "Seq Scan on t"},
		} {
			t.Run(want.cause, func(t *testing.T) { want.isAmongFirstThree(t, reportByInstructions(t, db.trace(t, sql))) })
		}
	})
}

func TestFindingsOfWaitsPhasesAndDifferences(t *testing.T) {
	onServers(t, testenv.Postgres(t), findingsSetup, func(t *testing.T, db *database) {
		r, err := findings.NewReport(db.trace(t, "SELECT pg_sleep(0.2), count(*) FROM t").Trace)
		must(t, err)
		knownCause{"sleep", "sleeps", "pg_sleep", "Aggregate"}.isAmongFirstThree(t, r)
		if at := slices.IndexFunc(r.Findings, func(f findings.Finding) bool { return f.Cause == "sleep" }); r.Findings[at].Time.Seconds() < 0.19 {
			t.Errorf("the sleep took %v", r.Findings[at].Time)
		}

		for _, commit := range []bool{false, true} {
			tr, err := db.run(t, run.Options{Request: engine.Request{Statement: "INSERT INTO indexed VALUES (dynamic(1))", Commit: commit}})
			must(t, err)
			r = reportByInstructions(t, tr)
			said := strings.Join(r.Differences, " ")
			if !strings.Contains(said, "dead rows") || strings.Contains(said, "no flush") == commit {
				t.Errorf("with commit %v, the differences are %q", commit, said)
			}
			for _, phase := range r.ByPhase() {
				ran := slices.Contains([]string{"parse", "plan", "execute", share.Other}, phase.Name) || commit && phase.Name == "commit"
				if ran && phase.Time == 0 || phase.Name == "JIT" && r.Share(phase.Time) > 0.01 {
					t.Errorf("with commit %v, %s took %v", commit, phase.Name, phase.Time)
				}
			}
			if len(r.Routines) != 1 || r.Routines[0].Name != "dynamic(integer)" || r.Routines[0].All == 0 {
				t.Errorf("the routines are %+v", r.Routines)
			}
		}
	})
}
