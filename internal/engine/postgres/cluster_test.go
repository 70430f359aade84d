//go:build linux

package postgres_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
)

func startCluster(t *testing.T, options postgres.ClusterOptions) *postgres.Cluster {
	t.Helper()
	cluster, err := postgres.StartCluster(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

// useTempDir points TMPDIR at a new folder that every user can write to.
func useTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "qtrace-test-")
	if err == nil {
		err = os.Chmod(dir, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Setenv("TMPDIR", dir)
	return dir
}

// leftovers lists the folders in dir, and the processes that work in one.
func leftovers(dir string) []string {
	found, _ := filepath.Glob(dir + "/*")
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir+"/") {
			found = append(found, link)
		}
	}
	return found
}

func parentOf(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, field, _ := strings.Cut(string(status), "PPid:")
	var parent int
	if _, scanErr := fmt.Sscan(field, &parent); scanErr != nil {
		t.Fatal(err, scanErr)
	}
	return parent
}

func TestScratchCluster(t *testing.T) {
	for _, server := range testenv.Postgres(t) {
		t.Run(server.Name, func(t *testing.T) {
			tmp := useTempDir(t)
			// None of these may reach the cluster, its setup script or our connections.
			for _, name := range []string{
				"PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGOPTIONS", "PGSERVICE", "PGSERVICEFILE", "PGDATA", "PGTZ", "PGCLIENTENCODING",
				"PGCONNECT_TIMEOUT", "PGSSLMODE", "PGSSLCERTMODE", "PGSSLNEGOTIATION", "PGTARGETSESSIONATTRS", "PGREQUIREAUTH",
				"PGCHANNELBINDING", "PGMINPROTOCOLVERSION", "PGMAXPROTOCOLVERSION", "LC_ALL",
			} {
				t.Setenv(name, tmp+"/wrong")
			}
			var keeper *exec.Cmd
			cluster := startCluster(t, postgres.ClusterOptions{
				BinDir:  server.BinDir,
				Setup:   postgres.DemoSetup + "\\set word é\nCREATE TABLE words AS SELECT :'word' AS word;\nCOPY words FROM stdin;\nü\n\\.\n",
				Wrapper: []string{"sh", "-c", `exec "$@" -c work_mem=7MB`, "sh"},
				Launch:  func(cmd *exec.Cmd) error { keeper = cmd; return cmd.Start() },
			})
			r := rig{t, cluster}
			r.expect("select string_agg(word || length(word), '') from words", "é1ü1")
			r.expect("select current_setting('server_encoding') || current_setting('listen_addresses')", "UTF8")
			if got := r.run(engine.Request{Statement: postgres.DemoQuery}).succeeded(); *got.Rows < 2 {
				t.Errorf("the demo query has %d rows", *got.Rows)
			}
			r.expect("show work_mem", "7MB")

			postmaster, _ := strconv.Atoi(r.query(`select split_part(pg_read_file('postmaster.pid'), E'\n', 1)`))
			if parent := parentOf(t, postmaster); parent != keeper.Process.Pid {
				t.Errorf("the server's parent is %d, not the launched command, %d", parent, keeper.Process.Pid)
			}
			if info, err := os.Stat(cluster.Dir()); err != nil || info.Mode().Perm() != 0o700 || filepath.Dir(cluster.Dir()) != tmp {
				t.Errorf("folder %s: %v, %v", cluster.Dir(), info, err)
			}
			if err := keeper.Process.Signal(os.Interrupt); err != nil {
				t.Fatal(err)
			}
			r.expect("select 1", "1")

			if err := errors.Join(cluster.Close(), cluster.Close()); err != nil {
				t.Error(err)
			}
			if left := leftovers(tmp); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

func TestFailedStartsLeaveNothing(t *testing.T) {
	binDir := testenv.Postgres(t)[0].BinDir
	empty, tmp := t.TempDir(), useTempDir(t)
	for want, options := range map[string]postgres.ClusterOptions{
		"--pg-bin":                     {BinDir: empty},
		"line 2: ERROR: division by":   {BinDir: binDir, Setup: "select 1;\nselect 1/0;\nselect pg_sleep(600);"},
		"unrecognized configuration p": {BinDir: binDir, Settings: []engine.Setting{{Name: "nope", Value: "1"}}},
		"no launch":                    {BinDir: binDir, Launch: func(*exec.Cmd) error { return errors.New("no launch") }},
	} {
		_, err := postgres.StartCluster(t.Context(), options)
		expectError(t, err, want)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := postgres.StartCluster(ctx, postgres.ClusterOptions{BinDir: binDir, Setup: "select pg_sleep(600)"})
	expectError(t, err, "interrupted")
	if left := leftovers(tmp); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestAwkwardFolders(t *testing.T) {
	binDir := testenv.Postgres(t)[0].BinDir
	private := t.TempDir()
	if err := os.Chmod(private, 0o500); err != nil {
		t.Fatal(err)
	}
	long := filepath.Join(useTempDir(t), strings.Repeat("long", 25))
	if err := errors.Join(os.Mkdir(long, 0o777), os.Chmod(long, 0o777)); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{private, long} {
		t.Setenv("TMPDIR", dir)
		rig{t, startCluster(t, postgres.ClusterOptions{BinDir: binDir})}.expect("select 1", "1")
	}

	if os.Geteuid() == 0 {
		for _, name := range []string{"postgres", "initdb"} {
			if err := os.WriteFile(filepath.Join(private, name), nil, 0o755); err != nil {
				t.Fatal(err)
			}
		}
		_, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{BinDir: private})
		expectError(t, err, "cannot reach", "all users")
	}
}

// ownerVariable makes the test program start a cluster from that bin folder, and wait to be killed.
const ownerVariable = "QTRACE_TEST_OWNER"

func actAsOwner(binDir string) {
	cluster, err := postgres.StartCluster(context.Background(), postgres.ClusterOptions{BinDir: binDir})
	fmt.Println(err)
	if err == nil {
		time.Sleep(time.Minute)
		cluster.Close()
	}
	os.Exit(1)
}

func TestTheClusterGoesWhenItsOwnerIsKilled(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, server := range testenv.Postgres(t) {
		t.Run(server.Name, func(t *testing.T) {
			tmp := useTempDir(t)
			var startUp time.Duration
			for round := range 4 {
				owner := exec.Command(os.Args[0])
				owner.Env = append(os.Environ(), ownerVariable+"="+server.BinDir)
				out, _ := owner.StdoutPipe()
				start := time.Now()
				if err := owner.Start(); err != nil {
					t.Fatal(err)
				}
				// The first dies once the server is up, and the rest at moments on the way there.
				if round == 0 {
					if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" || len(leftovers(tmp)) < 2 {
						t.Errorf("the owner said %q, and has %q", line, leftovers(tmp))
					}
					startUp = time.Since(start)
				} else {
					eventually(t, "there is a folder", func() bool { return len(leftovers(tmp)) > 0 })
					time.Sleep(time.Duration(random.Float64() * float64(startUp)))
				}
				_ = owner.Process.Kill()
				_ = owner.Wait()
				eventually(t, "nothing is left", func() bool { return len(leftovers(tmp)) == 0 })
			}
		})
	}
}

func TestAKilledKeepersFolderIsRemovedByTheNext(t *testing.T) {
	options := postgres.ClusterOptions{BinDir: testenv.Postgres(t)[0].BinDir}
	tmp := useTempDir(t)
	var keeper *exec.Cmd
	options.Launch = func(cmd *exec.Cmd) error { keeper = cmd; return cmd.Start() }
	living, abandoned := startCluster(t, options), startCluster(t, options)
	if err := keeper.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	expectError(t, abandoned.Close(), abandoned.Dir())
	eventually(t, "the server stops", func() bool {
		return !strings.Contains(strings.Join(leftovers(abandoned.Dir()), " "), "/proc/")
	})

	next := startCluster(t, options)
	rig{t, living}.expect("select 1", "1")
	if err := errors.Join(living.Close(), next.Close()); err != nil || len(leftovers(tmp)) > 0 {
		t.Errorf("%v, and left behind: %q", err, leftovers(tmp))
	}
}
