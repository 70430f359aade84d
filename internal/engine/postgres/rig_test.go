//go:build linux

package postgres_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
)

// clusters are shared by the tests, one for each installation.
var clusters = map[string]*postgres.Cluster{}

func TestMain(m *testing.M) {
	if role := os.Getenv(ownerVariable); role != "" {
		actAsOwner(role)
	}
	status := m.Run()
	for _, cluster := range clusters {
		cluster.Close()
	}
	os.Exit(status)
}

const schema = `
DROP SCHEMA IF EXISTS public CASCADE;
CREATE SCHEMA public;
CREATE TABLE t (n int);
CREATE SEQUENCE runs;
CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$BEGIN INSERT INTO t VALUES (1); COMMIT; END$$`

// rig is a server with a fresh schema.
type rig struct {
	*testing.T
	*postgres.Cluster
}

func onEachServer(t *testing.T, test func(rig)) {
	for _, server := range testenv.Postgres(t) {
		t.Run(server.Name, func(t *testing.T) {
			if clusters[server.BinDir] == nil {
				cluster, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{
					BinDir:   server.BinDir,
					Settings: []engine.Setting{{Name: "log_statement", Value: "all"}, {Name: "log_line_prefix", Value: "[%p] "}},
				})
				if err != nil {
					t.Fatal(err)
				}
				clusters[server.BinDir] = cluster
			}
			r := rig{t, clusters[server.BinDir]}
			r.query(schema)
			test(r)
		})
	}
}

func (r rig) log() string {
	cluster := r.Cluster // the test has a Log too
	return cluster.Log()
}

// query runs SQL on another connection, and returns the first value of its last result.
func (r rig) query(sql string) string {
	r.Helper()
	conn, err := r.Connect(context.Background())
	if err != nil {
		r.Fatal(err)
	}
	defer conn.Close(context.Background())
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	if err != nil {
		r.Fatal(err)
	}
	if last := results[len(results)-1]; len(last.Rows) > 0 {
		return string(last.Rows[0][0])
	}
	return ""
}

func (r rig) expect(sql, want string) {
	r.Helper()
	if got := r.query(sql); got != want {
		r.Errorf("%s gives %q, want %q", sql, got, want)
	}
}

// eventually waits for the condition, and fails the test if it does not come.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// recorder records the statements that the server logs between Start and Stop.
type recorder struct {
	log      func() string
	pid      int
	calls    string
	from     int
	recorded []string
	// failIn names the method that is to fail, and onStart runs when Start does.
	failIn  string
	onStart func()
}

func (f *recorder) called(method string) error {
	f.calls = strings.TrimSpace(f.calls + " " + method)
	if f.failIn == method {
		return fmt.Errorf("%s failed", method)
	}
	return nil
}

func (f *recorder) Prepare(_ context.Context, target engine.Target) error {
	f.pid = target.PID
	return f.called("Prepare")
}

func (f *recorder) Start() error {
	f.from = len(f.log())
	if f.onStart != nil {
		f.onStart()
	}
	return f.called("Start")
}

var loggedStatement = regexp.MustCompile(`(?m)^\[(\d+)\] LOG:  (statement: |execute <unnamed>: )(.*)`)

func (f *recorder) Stop() error {
	for _, match := range loggedStatement.FindAllStringSubmatch(f.log()[f.from:], -1) {
		if match[1] == strconv.Itoa(f.pid) {
			f.recorded = append(f.recorded, strings.TrimPrefix(match[2], "statement: ")+match[3])
		}
	}
	return f.called("Stop")
}

// result is all that came of a run.
type result struct {
	rig
	*engine.Outcome
	recorder *recorder
	err      error
}

func (r rig) runWith(ctx context.Context, request engine.Request, f *recorder) result {
	r.Helper()
	f.log = r.log
	outcome, err := r.Server.Run(ctx, request, f)
	if started := strings.Contains(f.calls, "Start") && f.failIn != "Start"; started != (outcome != nil) || started != strings.HasSuffix(f.calls, "Stop") {
		r.Fatalf("the recorder saw %q, with outcome %v and error %v", f.calls, outcome, err)
	}
	return result{r, outcome, f, err}
}

func (r rig) run(request engine.Request) result {
	r.Helper()
	return r.runWith(r.Context(), request, &recorder{})
}

func (r result) succeeded() result {
	r.Helper()
	if r.err != nil {
		r.Fatal(r.err)
	}
	return r
}

// failed expects an error of one line that has all the words.
func (r result) failed(words ...string) result {
	r.Helper()
	expectError(r.T, r.err, words...)
	return r
}

func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("error %q, want one line with %q", err, word)
		}
	}
}

func (r result) unrecorded() {
	r.Helper()
	if r.Outcome != nil {
		r.Errorf("recorded %q, want no recording", r.recorder.recorded)
	}
}

func (r result) recorded(statements ...string) result {
	r.Helper()
	if !slices.Equal(r.recorder.recorded, statements) {
		r.Errorf("recorded %q, want %q", r.recorder.recorded, statements)
	}
	return r
}

// returned compares the first row, its values joined by "|".
func (r result) returned(want string) result {
	r.Helper()
	r.succeeded()
	var values []string
	for _, value := range r.Result.Rows[0] {
		if value == nil {
			value = new("NULL")
		}
		values = append(values, *value)
	}
	if got := strings.Join(values, "|"); got != want {
		r.Errorf("returned %q, want %q", got, want)
	}
	return r
}

func (r result) noted(words string, want bool) result {
	r.Helper()
	if strings.Contains(strings.Join(r.Notes, "\n"), words) != want {
		r.Errorf("notes %q: want %q in them to be %v", r.Notes, words, want)
	}
	return r
}

func (r result) committed(want bool) result {
	r.Helper()
	if r.Committed != want {
		r.Errorf("Committed is %v, want %v", r.Committed, want)
	}
	return r
}
