package peer

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Verify returns nil only if process pid holds the other end of conn, which is
// a TCP or Unix socket, perhaps under TLS.
func Verify(conn net.Conn, pid int) error {
	if pid <= 0 {
		return ErrOtherProcess
	}
	switch conn := conn.(type) {
	case *net.TCPConn:
		return verifyTCP(conn, pid)
	case *net.UnixConn:
		return verifyUnix(conn, pid)
	case interface{ NetConn() net.Conn }:
		return Verify(conn.NetConn(), pid)
	}
	return fmt.Errorf("cannot find the other end of a %T", conn)
}

// holdsSocket checks that the process has open one of the sockets, which user
// uid made.
func holdsSocket(pid, uid int, inodes ...string) error {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return explain(err, pid, uid)
	}
	for _, entry := range entries {
		target, err := os.Readlink(dir + entry.Name())
		if errors.Is(err, fs.ErrPermission) {
			return explain(err, pid, uid)
		}
		for _, inode := range inodes {
			if target == "socket:["+inode+"]" {
				return nil
			}
		}
	}
	return ErrOtherProcess
}

// explain tells a process that we may not examine from one that is not the
// server at all, since they have different cures.
func explain(err error, pid, uid int) error {
	hidden := errors.Is(err, fs.ErrNotExist) && errors.Is(unix.Kill(pid, 0), unix.EPERM) // by hidepid
	switch {
	case hidden:
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ESRCH):
		return ErrOtherProcess
	case !errors.Is(err, fs.ErrPermission):
		return err
	default:
		if owner, err := statusNumber(pid, "Uid"); err == nil && owner != uid {
			return ErrOtherProcess
		}
	}
	name := strconv.Itoa(uid)
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	return &PermissionError{PID: pid, Owner: name}
}

// statusNumber returns the first number of a field of /proc/PID/status.
func statusNumber(pid int, field string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var number int
	_, value, _ := strings.Cut(string(status), "\n"+field+":")
	_, err = fmt.Sscan(value, &number)
	return number, err
}
