package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/qtrace/qtrace/internal/engine/postgres"
)

func (u *user) leavesNoScratchFolder() {
	u.t.Helper()
	if left := list(u.tmp); len(left) > 0 {
		u.t.Errorf("left behind: %q", left)
	}
}

func TestDemo(t *testing.T) {
	eachInstallation(t, func(t *testing.T, binDir string) {
		u := newUser(t)
		demo := u.start("demo", "--pg-bin", binDir).exits(0).
			prints("revenue", "Hash Join", "decompressed, 8,57", "detoast_attr", "Hottest paths of the query", "standard_ExecutorRun")
		u.leavesNoScratchFolder()
		saved := list(u.dir)
		if len(saved) != 1 {
			t.Fatalf("the folder holds %q, want one trace", saved)
		}
		name := filepath.Base(saved[0])
		demo.says("saved "+name, "recording: ")
		if r := u.report(name); r.Calls < 10_000 || r.Rows == nil || r.Native == nil || r.Traced == nil || r.Losses["cut"] > 0 {
			t.Errorf("the report is %+v", r)
		}
		if strings.ContainsAny(demo.stdout.String()+demo.stderr.String(), "\x1b\r") {
			t.Error("terminal escapes went to a pipe")
		}
		for line := range strings.Lines(demo.stdout.String()) {
			if len([]rune(line)) > 101 {
				t.Errorf("a line is too wide: %s", line)
			}
			if suggestion, ok := strings.CutPrefix(line, "  qtrace "); ok {
				u.start(strings.Fields(suggestion)...).exits(0)
			}
		}
	})
}

func TestSetupAsAnOrdinaryUser(t *testing.T) {
	eachInstallation(t, func(t *testing.T, binDir string) {
		u := newUser(t)
		u.prepare = func(cmd *exec.Cmd) {
			const nobody = 65534
			cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+filepath.Join(u.dir, "cache"))
			if os.Geteuid() == 0 {
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
		}
		u.write("setup.sql", "\\set n 7\ncreate table t as select generate_series(1, :n) i;")
		u.start("run", "--pg-bin", binDir, "--setup", "setup.sql", "-c", "select sum(i) from t", "-o", "out").
			exits(0).prints("sum\n28\n", "standard_ExecutorRun")
		u.report("out")
		u.leavesNoScratchFolder()
	})
}

func TestFailedSetupKeepsTheOldTrace(t *testing.T) {
	eachInstallation(t, func(t *testing.T, binDir string) {
		u := newUser(t)
		u.write("setup.sql", "select 1;\nnonsense;")
		u.failsKeepingOutput("setup script failed at line 2", "--pg-bin", binDir, "--setup", "setup.sql")
		u.leavesNoScratchFolder()
	})
}

func TestNoServer(t *testing.T) {
	u := newUser(t)
	u.failsKeepingOutput("no server is listening", "--dsn", "host="+u.tmp+" password=secret")
	u.failsKeepingOutput("--pg-bin", "--pg-bin", u.tmp)
	u.start("run", "-c", "select 1", "-o", "absent/out").exits(1).says("create the folder")
}

// failsKeepingOutput expects a run to fail before it records.
func (u *user) failsKeepingOutput(message string, args ...string) {
	u.t.Helper()
	u.write("out", "old")
	before := list(u.dir)
	p := u.start(append([]string{"run", "-c", "select 1", "-o", "out"}, args...)...).exits(1).says(message)
	if old, _ := os.ReadFile(filepath.Join(u.dir, "out")); string(old) != "old" || !slices.Equal(list(u.dir), before) {
		u.t.Errorf("the folder changed to %q, with %.20q in the output", list(u.dir), old)
	}
	if p.stdout.String() != "" || strings.Contains(p.stderr.String(), "secret") {
		u.t.Errorf("too much was printed:\n%s%s", &p.stdout, &p.stderr)
	}
}

// parentOf returns zero for a process that has ended.
func parentOf(pid int) int {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	if err != nil || fields[0] == "Z" {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

func childrenOf(parent int) (children []int) {
	for _, path := range list("/proc") {
		if pid, err := strconv.Atoi(filepath.Base(path)); err == nil && parentOf(pid) == parent {
			children = append(children, pid)
		}
	}
	return children
}

func TestKillLeavesNothing(t *testing.T) {
	eachInstallation(t, func(t *testing.T, binDir string) {
		u := newUser(t)
		p := u.start("run", "--pg-bin", binDir, "--no-warm-up", "-c", "select pg_sleep(600)", "-o", "out")
		eventually(t, "it records", func() bool { return strings.Contains(p.stderr.String(), "qtrace: recording") })
		folders, _ := filepath.Glob(filepath.Join(u.tmp, "qtrace-pg-*"))
		if len(folders) != 1 {
			t.Fatalf("the scratch folders are %q", folders)
		}
		server, err := postgres.NewServer("user=postgres dbname=postgres port=5432 host=" + folders[0])
		must(t, err)
		backend, _ := strconv.Atoi(awaitSleeper(t, server))

		// Yama lets a process attach only to its descendants. Were there a second
		// helper, or only the keeper, this would fail for ordinary users.
		var line []int
		for pid := backend; pid != p.Process.Pid && pid != 0; pid = parentOf(pid) {
			line = append(line, pid)
		}
		if children := childrenOf(p.Process.Pid); len(line) != 4 || !slices.Equal(children, line[3:]) {
			t.Errorf("qtrace's children are %v and the backend's line is %v; want backend, postmaster, keeper and the only child", children, line)
		}

		must(t, p.Process.Kill())
		p.exits(-1)
		eventually(t, "the scratch folder and processes are gone", func() bool {
			return len(list(u.tmp)) == 0 && !slices.ContainsFunc(line, func(pid int) bool { return parentOf(pid) != 0 })
		})
		if left := list(u.dir); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	})
}
