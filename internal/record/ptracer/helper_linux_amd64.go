package ptracer

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/record/procfs"
)

const (
	helperName     = "qtrace-helper"
	helperVariable = "QTRACE_PTRACE_HELPER"
	commandPrefix  = "QTRACE_COMMAND_"
	socketFD       = 3
)

// The role is taken here, before main, so that it works in any program that imports the recorder.
func init() {
	if os.Getenv(helperVariable) != "" && len(os.Args) > 0 && os.Args[0] == helperName {
		status, err := serve(os.Args[1:])
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", helperName, err)
		}
		os.Exit(status)
	}
}

// helper is the state of the helper process.
type helper struct {
	conn    *net.UnixConn
	targets map[int]*target
}

// serve answers requests until its command exits or, without one, until its client goes.
func serve(command []string) (status int, err error) {
	conn, err := connection(os.NewFile(socketFD, "client"))
	if err != nil {
		return 1, err
	}
	_ = os.WriteFile("/proc/self/comm", []byte(helperName), 0) // or ps would show "exe"
	h := &helper{conn: conn, targets: map[int]*target{}}
	defer h.releaseAll()

	// Waiting for the command would also collect its ptrace stops, so it is done
	// here, between requests, and never in the background.
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	child := 0
	if len(command) > 0 {
		if child, err = startCommand(command[0], command[1:]); err != nil {
			return 127, fmt.Errorf("run %s: %w", command[0], err)
		}
	}
	requests := make(chan request)
	go h.listen(requests)
	for {
		select {
		case r, ok := <-requests:
			if ok {
				h.answer(r)
				break
			}
			h.releaseAll()
			requests = nil
		case s := <-signals:
			if s != unix.SIGCHLD && child != 0 {
				_ = unix.Kill(child, s.(syscall.Signal))
			} else if s != unix.SIGCHLD {
				return 1, nil
			}
		}
		if child == 0 && requests == nil {
			return 0, nil
		}
		if status, exited := reap(child); exited {
			return status, nil
		}
	}
}

func startCommand(path string, args []string) (pid int, err error) {
	var env []string
	for _, variable := range os.Environ() {
		if original, ok := strings.CutPrefix(variable, commandPrefix); ok {
			env = append(env, original)
		}
	}
	if pid, err = syscall.ForkExec(path, args, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}}); err != nil {
		return 0, err
	}
	// The command's pipes must close when it closes them.
	if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
		for fd := range 3 {
			_ = unix.Dup2(int(null.Fd()), fd)
		}
		_ = null.Close()
	}
	return pid, nil
}

func reap(child int) (status int, exited bool) {
	if child == 0 {
		return 0, false
	}
	var s unix.WaitStatus
	pid, _ := unix.Wait4(child, &s, unix.WNOHANG, nil)
	if s.Signaled() {
		return 128 + int(s.Signal()), pid == child
	}
	return s.ExitStatus(), pid == child && s.Exited()
}

func (h *helper) listen(requests chan<- request) {
	defer close(requests)
	for {
		var r request
		if _, err := receive(h.conn, &r); err != nil {
			return
		}
		requests <- r
	}
}

func (h *helper) answer(r request) {
	answer, files, err := h.carryOut(r)
	if err != nil {
		answer.Err, answer.Gone = err.Error(), errors.Is(err, procfs.ErrGone)
	}
	_ = send(h.conn, answer, files) // if the client has gone, listen says so
	if r.Op != opLock {
		closeAll(files)
	}
}

func (h *helper) carryOut(r request) (answer response, files []*os.File, err error) {
	t, locked := h.targets[r.PID]
	switch {
	case r.Op == opLock:
		if t, err = lock(r.PID); err != nil {
			return answer, nil, err
		}
		h.targets[r.PID] = t
		return answer, []*os.File{t.Dir}, nil
	case !locked:
		err = fmt.Errorf("process %d is not locked", r.PID)
	case r.Op == opMap:
		first := t.arena == 0
		if files, err = t.mapMemory(r.Plan); first {
			answer.Arena = t.arena
		}
	case r.Op == opPopulate:
		err = t.populate()
	case r.Op == opArm:
		answer.Armed, err = t.arm(r.Patches)
	case r.Op == opDisarm:
		err = t.disarm()
	case r.Op == opRelease:
		t.release()
		delete(h.targets, r.PID)
	}
	if err != nil && locked && !t.Alive() {
		err = procfs.ErrGone
	}
	return answer, files, err
}

func (h *helper) releaseAll() {
	for pid, t := range h.targets {
		t.release()
		delete(h.targets, pid)
	}
}
