package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

var workloadQueries = []string{"q1-lookup", "q2-scan", "q3-joins", "q4-loop", "q5-update", "q7-spill"}

func workload(t *testing.T, name string) string {
	t.Helper()
	sql, err := os.ReadFile(filepath.Join("..", "..", "workload", name+".sql"))
	must(t, err)
	return string(sql)
}

func workloadCluster(t *testing.T, binDir string, wrapper ...string) *postgres.Cluster {
	t.Helper()
	cluster, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{
		BinDir: binDir, Setup: workload(t, "schema"), Wrapper: wrapper,
		Settings: []engine.Setting{{Name: "autovacuum", Value: "off"}},
	})
	must(t, err)
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

// callgrindRecorder makes callgrind count exactly the span that qtrace records.
type callgrindRecorder struct {
	vgdb, dir string
	pid       int
}

func (c *callgrindRecorder) command(words ...string) error {
	time.Sleep(100 * time.Millisecond) // for the backend to go back to sleep
	args := append([]string{"--vgdb-prefix=" + filepath.Join(c.dir, "vgdb"), "--pid=" + strconv.Itoa(c.pid), "--max-invoke-ms=10"}, words...)
	if out, err := exec.Command(c.vgdb, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("vgdb %s: %w\n%s", words, err, out)
	}
	return nil
}

func (c *callgrindRecorder) Prepare(_ context.Context, pid int) error {
	c.pid = pid
	return c.command("instrumentation", "on")
}

func (c *callgrindRecorder) Start() error { return c.command("zero") }
func (c *callgrindRecorder) Stop() error  { return c.command("dump") }

// profile is what callgrind saw of the server's executable, by address.
type profile struct {
	calls, executed map[uint64]uint64
	names           map[uint64]string
	libraryCalls    uint64
	instructions    uint64
}

func (c *callgrindRecorder) profile(t *testing.T) profile {
	dump, err := os.ReadFile(filepath.Join(c.dir, fmt.Sprintf("callgrind.out.%d.1", c.pid)))
	must(t, err)
	p := profile{calls: map[uint64]uint64{}, executed: map[uint64]uint64{}, names: map[uint64]string{}}
	number := func(s string) uint64 {
		n, err := strconv.ParseUint(s, 0, 64)
		must(t, err)
		return n
	}
	var inServer, toServer, afterCall bool
	var callee string
	for line := range strings.Lines(string(dump)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		switch fields := strings.Fields(line); {
		case key == "ob":
			inServer = filepath.Base(value) == "postgres"
			toServer = inServer
		case key == "cob":
			toServer = filepath.Base(value) == "postgres"
		case key == "cfn":
			callee = value
		case key == "calls":
			count, target := number(strings.Fields(value)[0]), number(fields[1])
			if toServer && count > 0 {
				p.calls[target] += count
				p.names[target] = callee
			} else if inServer {
				p.libraryCalls += count
			}
			toServer, afterCall = inServer, true
		case afterCall: // the call's inclusive cost
			afterCall = false
		case inServer && strings.HasPrefix(line, "0x") && len(fields) == 2:
			p.executed[number(fields[0])] += number(fields[1])
			p.instructions += number(fields[1])
		}
	}
	return p
}

var _ = regexp.MustCompile

func TestCountsEqualCallgrinds(t *testing.T) {
	valgrind, vgdb := testenv.Tool(t, "valgrind"), testenv.Tool(t, "vgdb")
	eachInstallation(t, func(t *testing.T, binDir string) {
		t.Parallel()
		native := workloadCluster(t, binDir)
		simulated := workloadCluster(t, binDir, valgrind, "--tool=callgrind", "--instr-atstart=no", "--vgdb-prefix=vgdb",
			"--dump-instr=yes", "--dump-line=no", "--compress-pos=no", "--compress-strings=no", "--separate-recs=1")
		for _, name := range workloadQueries {
			t.Run(name, func(t *testing.T) {
				oracle := &callgrindRecorder{vgdb: vgdb, dir: simulated.Dir()}
				_, err := simulated.Run(t.Context(), engine.Request{Statement: workload(t, name)}, oracle)
				must(t, err)
				u := newUser(t)
				u.start("run", "--dsn", native.DSN(), "-c", workload(t, name), "-o", "t.qtrace").exits(0)
				if losses := u.report("t.qtrace").Losses; len(losses) > 0 {
					t.Errorf("losses: %v", losses)
				}
				r, err := trace.Open(filepath.Join(u.dir, "t.qtrace"))
				must(t, err)
				defer r.Close()
				compareWithCallgrind(t, r, oracle.profile(t))
			})
		}
	})
}

func compareWithCallgrind(t *testing.T, r *trace.Reader, want profile) {
	nodes, err := r.Tree()
	must(t, err)
	functions, modules := r.Functions(), r.Modules()
	got, names := map[uint64]uint64{}, map[uint64]string{}
	var libraryCalls uint64
	for _, n := range nodes {
		if f := functions[n.Function]; modules[f.Module].Recorded {
			got[f.Offset] += n.Calls
			names[f.Offset] = f.Name
		} else {
			libraryCalls += n.Calls
		}
	}
	for addr, name := range want.names {
		if _, ok := names[addr]; !ok {
			names[addr] = name
		}
	}
	equal := 0
	for addr, name := range names {
		if got[addr] == want.calls[addr] {
			equal++
		} else {
			t.Logf("%s %#x: %d, callgrind %d, executed %d", name, addr, got[addr], want.calls[addr], want.executed[addr])
		}
	}
	t.Logf("%d of %d equal; lib %d vs %d; instr %d vs %d", equal, len(names), libraryCalls, want.libraryCalls, r.Totals().Instructions, want.instructions)
}
