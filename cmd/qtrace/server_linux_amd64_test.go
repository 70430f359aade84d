package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
)

const schema = `
create table t as select generate_series(1, 100) i;
create table log (entry int);
create sequence runs;
create role visitor;`

// client is a user with a running server, which it traces to the file "out".
type client struct {
	*user
	cluster *postgres.Cluster
}

func (c *client) run(args ...string) *process {
	return c.start(append([]string{"run", "--dsn", c.cluster.DSN(), "-o", "out"}, args...)...)
}

// succeeds expects a run to print some things, and to save a valid trace.
func (c *client) succeeds(output string, args ...string) report {
	c.t.Helper()
	c.run(args...).exits(0).prints(output)
	return c.report("out")
}

func (c *client) finds(sql, want string) {
	c.t.Helper()
	if got := ask(c.t, c.cluster.Server, sql); got != want {
		c.t.Errorf("%s gives %q, want %q", sql, got, want)
	}
}

func TestRunningServer(t *testing.T) {
	testenv.Ptrace(t)
	eachInstallation(t, func(t *testing.T, binDir string) {
		cluster, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{BinDir: binDir, Setup: schema})
		must(t, err)
		defer cluster.Close()
		for name, test := range map[string]func(*client){
			"json and calls": testJSONAndCalls, "commit": testCommit, "warm-up": testWarmUp, "connection": testConnection,
			"error": testError, "timeouts": testTimeouts, "max size": testMaxSize, "time every call": testTimeEveryCall,
			"files": testFiles, "outputs": testOutputs, "interrupts": testInterrupts,
		} {
			t.Run(name, func(t *testing.T) { test(&client{newUser(t), cluster}) })
		}
		if log := cluster.Log(); strings.Contains(log, "terminated by signal") || strings.Contains(log, "reinitializing") {
			t.Errorf("the server crashed:\n%s", log)
		}
	})
}

func testJSONAndCalls(c *client) {
	const sql = "select i + 123456 from t"
	printed := c.run("-c", sql, "--json").exits(0).stdout.String()
	if again := c.start("report", "out", "--json").exits(0).stdout.String(); printed != again {
		c.t.Errorf("run printed %s but report prints %s", printed, again)
	}
	r := c.report("out")
	if r.Statement != sql || r.Rows == nil || *r.Rows != 100 {
		c.t.Errorf("the report is %+v", r)
	}
	var sum uint64
	for _, f := range decode[[]struct{ Calls uint64 }](c.start("functions", "out", "--json").exits(0)) {
		sum += f.Calls
	}
	if sum != r.Calls {
		c.t.Errorf("the functions have %d calls, and the report %d", sum, r.Calls)
	}

	additions := c.calls("out", "int4pl")
	if len(additions) != 100 {
		c.t.Fatalf("int4pl was called %d times, want once a row", len(additions))
	}
	last := additions[99]
	c.start("calls", "out", "--id", fmt.Sprint(last.ID), "--stack").exits(0).prints("PortalRun(", "int4pl(", fmt.Sprintf("→ %#x", 123456+100))
	if at := c.calls("out", "--at", fmt.Sprint(int64(last.Start))); len(at) != 1 || at[0].Start > last.Start {
		c.t.Errorf("the call at %v is %+v", last.Start, at)
	}
	c.start("calls", "out", "pg_parse_query").exits(0).prints(`query_string="` + sql + `"`)
}

func testCommit(c *client) {
	c.succeeds("rolled back", "-c", "insert into log values (1)")
	c.finds("select count(*) from log", "0")
	c.succeeds("committed", "-c", "insert into log values (1)", "--commit")
	c.finds("select count(*) from log", "1")
	c.run("-c", "insert into log values (1); commit").exits(1).says("--commit")
	c.finds("select count(*) from log", "1")
}

func testWarmUp(c *client) {
	c.run("-c", "select nextval('runs')").exits(0).says("runs twice").prints("nextval\n2\n")
	if r := c.report("out"); r.Native == nil {
		c.t.Error("the warm-up was not timed")
	}
	if r := c.succeeds("nextval\n3\n", "-c", "select nextval('runs')", "--no-warm-up"); r.Native != nil {
		c.t.Errorf("a native time of %v comes from no warm-up", r.Native)
	}
}

func testConnection(c *client) {
	c.write("before.sql", "create temp table mine as select 'before' word")
	c.succeeds("a,b|it's|force_generic_plan|7MB|x=y,z|visitor|before\n",
		"-c", `select concat_ws('|', $1::text, $2::text, current_setting('plan_cache_mode'),
			current_setting('work_mem'), current_setting('my.own'), current_user, word) from mine`,
		"--param", "a,b", "--param", "it's", "--plan", "generic", "--set", "work_mem=7MB", "--set", "my.own=x=y,z",
		"--role", "visitor", "--before", "before.sql")
	c.failsKeepingOutput("correct --set", "--dsn", c.cluster.DSN(), "--set", "nonsense=1")

	c.prepare = func(cmd *exec.Cmd) {
		cmd.Env = append(cmd.Env, "PGHOST="+c.cluster.Dir(), "PGUSER=postgres", "PGPASSWORD=secret")
	}
	c.start("run", "--dsn", "", "-c", "select max(i) from t", "-o", "out").exits(0).prints("max\n100\n")
	c.report("out")
}

func testError(c *client) {
	p := c.run("-c", `do $$ begin raise notice 'first'; raise 'no %', E'\x1b[2J' using hint = 'try less'; end $$`).exits(1)
	p.says("NOTICE: first", `qtrace: ERROR: no \x1b[2J`, "\nHINT: try less\n")
	if strings.Contains(p.stdout.String()+p.stderr.String(), "\x1b") {
		c.t.Error("the server's escape sequence got through")
	}
	c.report("out")

	c.run("-c", "select 1 / (i - 50) from t").exits(1).says("ERROR: division by zero").prints("division by zero")
	if r := c.report("out"); r.Rows != nil || !strings.Contains(r.Error, "22012") {
		c.t.Errorf("the report is %+v", r)
	}
	if divisions := c.calls("out", "int4div"); len(divisions) != 50 || !divisions[48].Returned || divisions[49].Returned {
		c.t.Errorf("want 49 divisions that return and one that does not, got %+v", divisions)
	}
}

func testTimeouts(c *client) {
	c.run("-c", "select pg_sleep(600)", "--timeout", "200ms").exits(1).says("timeout")
	c.run("-c", "select pg_sleep(600)", "--timeout", "200ms", "--no-warm-up").exits(1).says("timeout").prints("pg_sleep", "The statement sleeps for")
	c.report("out")

	holder, err := c.cluster.Connect(c.t.Context())
	must(c.t, err)
	defer holder.Close(c.t.Context())
	must(c.t, holder.Exec(c.t.Context(), "begin; lock t").Close())
	c.run("-c", "table t", "--lock-timeout", "100ms").exits(1).says("lock timeout")
	c.run("-c", "table t", "--lock-timeout", "100ms", "--no-warm-up").exits(1).says("lock timeout")
	c.report("out")
}

func testMaxSize(c *client) {
	const limit = 500_000
	c.run("-c", "select count(distinct md5(i::text)) from generate_series(1, 200000) i", "--no-warm-up", "--max-size", "500kB").
		exits(0).prints("count\n200000\n").says("cut short")
	if r := c.report("out"); r.Losses["cut"] != 1 || r.Calls == 0 {
		c.t.Errorf("the report is %+v", r)
	}
	info, err := os.Stat(filepath.Join(c.dir, "out"))
	must(c.t, err)
	if info.Size() > limit {
		c.t.Errorf("the trace has %d bytes, over the limit of %d", info.Size(), limit)
	}
}

func testTimeEveryCall(c *client) {
	for _, flag := range []bool{false, true} {
		c.succeeds("90 more rows left out", "-c", "select i + 1 from t", fmt.Sprint("--time-every-call=", flag))
		if estimated := slices.ContainsFunc(c.calls("out", "int4pl"), func(c call) bool { return c.TimeEstimated }); estimated == flag {
			c.t.Errorf("with --time-every-call=%v, whether times are estimated is %v", flag, estimated)
		}
	}
}

func testFiles(c *client) {
	const sql, answer = "-- naïve\r\nselect length('表\r\n') n;\r\n", "n\n2\n"
	inUTF16, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+sql)))
	must(c.t, err)
	for _, contents := range []string{"\ufeff" + sql, string(inUTF16)} {
		c.write("query.sql", contents)
		c.succeeds(answer, "-f", "query.sql")
	}
	c.prepare = func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(sql) }
	c.succeeds(answer, "-f", "-")
}

func testOutputs(c *client) {
	c.run("-c", "select 1", "-o", os.DevNull).exits(0).prints("Hottest paths")
	if left := append(list(c.dir), list(c.tmp)...); len(left) > 0 {
		c.t.Errorf("left behind: %q", left)
	}

	// Whoever read the progress and the report has gone, but the trace is still wanted.
	unread, pipe, err := os.Pipe()
	must(c.t, err)
	unread.Close()
	defer pipe.Close()
	c.prepare = func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = pipe, pipe }
	c.run("-c", "select 1").exits(0)
	c.prepare = nil
	c.report("out")
}

func testInterrupts(c *client) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		p := c.run("-c", "select pg_sleep(600)", "--no-warm-up")
		awaitSleeper(c.t, c.cluster.Server)
		must(c.t, p.Process.Signal(signal))
		p.exits(1).says("interrupted", "saved out").prints("pg_sleep")
		c.finds("select count(*) from pg_stat_activity where wait_event = 'PgSleep'", "0")
		c.report("out")
		if sleeps := c.calls("out", "pg_sleep"); len(sleeps) != 1 || sleeps[0].Returned {
			c.t.Errorf("pg_sleep's calls are %+v", sleeps)
		}
		must(c.t, os.Remove(filepath.Join(c.dir, "out")))
	}

	warmingUp := c.run("-c", "select pg_sleep(600)")
	awaitSleeper(c.t, c.cluster.Server)
	must(c.t, warmingUp.Process.Signal(os.Interrupt))
	warmingUp.exits(1).says("no trace was saved")
	if left := list(c.dir); len(left) > 0 {
		c.t.Errorf("left behind: %q", left)
	}
}
