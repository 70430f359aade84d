package keeper

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/qtrace/qtrace/internal/engine/postgres/pgbin"
)

const (
	startTimeout = 3 * time.Minute // enough for a server under valgrind
	stopTimeout  = 10 * time.Second
)

// cluster is the keeper's side of a scratch cluster.
type cluster struct {
	config Config
	binDir string
	folder *folder
	child  *child // initdb, and then the server
}

// child is a program that the keeper runs.
type child struct {
	cmd    *exec.Cmd
	stop   syscall.Signal
	exited chan struct{}
}

func (c *cluster) start(ctx context.Context) error {
	userName, err := dropRoot()
	if err != nil {
		return err
	}
	if c.binDir, err = firstRunnable(c.config.BinDirs, userName); err != nil {
		return err
	}
	if c.folder, err = makeFolder(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	// Text sorts the same everywhere, and letters beyond ASCII have cases where
	// the system has a locale for that.
	if err = c.initdb(ctx, "C.UTF-8"); err != nil && ctx.Err() == nil && strings.Contains(err.Error(), "locale") {
		err = c.initdb(ctx, "C")
	}
	if err != nil {
		return err
	}
	return c.serve(ctx)
}

func (c *cluster) initdb(ctx context.Context, ctype string) error {
	// On SIGTERM it finishes its step; SIGKILL would leak that step's shared memory.
	err := c.run(syscall.SIGTERM, filepath.Join(c.binDir, "initdb"), "--pgdata="+DataFolder, "--username="+Superuser,
		"--auth=trust", "--encoding=UTF8", "--locale=C", "--lc-ctype="+ctype, "--no-sync")
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return c.failure("initdb did not finish")
	case <-c.child.exited:
	}
	if !c.child.cmd.ProcessState.Success() {
		return c.failure("initdb failed")
	}
	return nil
}

func (c *cluster) serve(ctx context.Context) error {
	data := filepath.Join(c.folder.path, DataFolder)
	args := slices.Concat(c.config.Wrapper, []string{filepath.Join(c.binDir, "postgres"), "-D", data})
	settings := []string{"listen_addresses=", "unix_socket_directories=" + c.folder.path, "fsync=off"}
	for _, setting := range append(settings, c.config.Settings...) {
		args = append(args, "-c", setting)
	}
	// SIGQUIT is an immediate shutdown: nothing here is worth a checkpoint.
	if err := c.run(syscall.SIGQUIT, args...); err != nil {
		return err
	}
	for {
		if status, _ := os.ReadFile(filepath.Join(data, "postmaster.pid")); bytes.Contains(status, []byte("\nready")) {
			return nil
		}
		select {
		case <-ctx.Done():
			return c.failure("the scratch server did not start in time")
		case <-c.child.exited:
			return c.failure("the scratch server did not start")
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// run starts a program that the given signal stops, with a fresh log.
func (c *cluster) run(stop syscall.Signal, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = c.folder.path
	cmd.Env = append(pgbin.Environ(c.binDir), "TMPDIR="+cmd.Dir, "HOME="+cmd.Dir, "PWD="+cmd.Dir, "TZ=UTC")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: stop}
	log, err := os.OpenFile(filepath.Join(cmd.Dir, LogFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err == nil {
		defer log.Close()
		cmd.Stdout, cmd.Stderr = log, log
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start the scratch server (%w); choose other programs with --pg-bin", err)
	}
	started := &child{cmd: cmd, stop: stop, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		close(started.exited)
	}()
	c.child = started
	return nil
}

var complaint = regexp.MustCompile(`(?:FATAL|PANIC|error): +(.*)`)

// failure explains what went wrong from the log, which is about to be removed.
func (c *cluster) failure(what string) error {
	log, _ := os.ReadFile(filepath.Join(c.folder.path, LogFile))
	log = bytes.TrimSpace(log)
	cause := log[bytes.LastIndexByte(log, '\n')+1:]
	if match := complaint.FindSubmatch(log); match != nil {
		cause = match[1]
	}
	var disk syscall.Statfs_t
	full := syscall.Statfs(c.folder.path, &disk) == nil && disk.Bavail == 0
	if full || bytes.Contains(log, []byte("No space left")) || bytes.Contains(log, []byte("quota exceeded")) {
		return fmt.Errorf("%s: the disk that holds %s is full; free some space, or set TMPDIR to another disk", what, filepath.Dir(c.folder.path))
	}
	return fmt.Errorf("%s: %q; check the installation in %q, or choose another with --pg-bin", what, cause, c.binDir)
}

// remove undoes as much as start did.
func (c *cluster) remove() error {
	if c.child != nil {
		_ = c.child.cmd.Process.Signal(c.child.stop) // it may have gone already
		select {
		case <-c.child.exited:
		case <-time.After(stopTimeout):
			_ = syscall.Kill(-c.child.cmd.Process.Pid, syscall.SIGKILL)
			<-c.child.exited
		}
	}
	if c.folder == nil {
		return nil
	}
	return c.folder.remove()
}
