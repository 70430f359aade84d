package peer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// connect returns a connection whose other end a child process holds, as a
// backend does, and that process's id.
func connect(t *testing.T, network, listenAt, dialHost string) (net.Conn, int) {
	listener, err := net.Listen(network, listenAt)
	if errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT) {
		t.Skip("this machine has no IPv6")
	} else if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := listener.Addr().String()
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
		address = net.JoinHostPort(dialHost, fmt.Sprint(tcp.Port))
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()
	file, err := accepted.(interface{ File() (*os.File, error) }).File()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return conn, startChild(t, file)
}

func startChild(t *testing.T, files ...*os.File) int {
	cmd := exec.Command("cat")
	cmd.ExtraFiles = files
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	_, _ = io.WriteString(in, "\n")
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid
}

func checkOnly(t *testing.T, holder int, verify func(pid int) error, others ...int) {
	t.Helper()
	if err := verify(holder); err != nil {
		t.Errorf("the holder: %v", err)
	}
	const noSuchProcess = 1<<22 + 1
	for _, pid := range append(others, os.Getpid(), startChild(t), noSuchProcess) {
		if err := verify(pid); !errors.Is(err, ErrOtherProcess) {
			t.Errorf("process %d: %v, want ErrOtherProcess", pid, err)
		}
	}
}

func TestVerify(t *testing.T) {
	for name, c := range map[string][3]string{
		"unix": {"unix", filepath.Join(t.TempDir(), "s"), ""},
		"ipv4": {"tcp", "127.0.0.1:0", "127.0.0.1"},
		"ipv6": {"tcp", "[::1]:0", "::1"},
	} {
		t.Run(name, func(t *testing.T) {
			conn, holder := connect(t, c[0], c[1], c[2])
			_, elsewhere := connect(t, "tcp", "127.0.0.1:0", "127.0.0.1")
			checkOnly(t, holder, func(pid int) error { return Verify(conn, pid) }, elsewhere, 0, -1)
		})
	}
}

func TestVerifyWithoutSockDiag(t *testing.T) {
	dir := t.TempDir()
	conn, holder := connect(t, "unix", dir+"/a b", "")
	_, elsewhere := connect(t, "unix", dir+"/b", "")
	_, listener, err := describe(conn.(*net.UnixConn))
	if err != nil {
		t.Fatal(err)
	}
	checkOnly(t, holder, func(pid int) error { return verifyByListener(conn.RemoteAddr().String(), listener, pid) }, elsewhere)
}

func TestSockDiagFindsTheOtherOfAPair(t *testing.T) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	var stats [2]unix.Stat_t
	for i, fd := range fds {
		defer unix.Close(fd)
		if err := unix.Fstat(fd, &stats[i]); err != nil {
			t.Fatal(err)
		}
	}
	inode, err := peerInode(uint32(stats[0].Ino))
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EPROTONOSUPPORT) {
		t.Skip("this kernel has no unix_diag")
	}
	if err != nil || uint64(inode) != stats[1].Ino {
		t.Errorf("inode %d, %v; want %d", inode, err, stats[1].Ino)
	}
}

func TestPermissionIsToldFromAWrongProcess(t *testing.T) {
	pid := startChild(t)
	if denied, ok := errors.AsType[*PermissionError](explain(unix.EACCES, pid, os.Getuid())); !ok || denied.PID != pid || denied.Owner == "" {
		t.Errorf("for the socket's owner: %v", denied)
	}
	if err := explain(unix.EACCES, pid, os.Getuid()+1); !errors.Is(err, ErrOtherProcess) {
		t.Errorf("for another user: %v", err)
	}

	if os.Geteuid() != 0 {
		return
	}
	conn, holder := connect(t, "unix", filepath.Join(t.TempDir(), "s"), "")
	verdict := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with its lowered rights
		const nobody = 65534
		verdict <- errors.Join(unix.Setfsuid(nobody), Verify(conn, holder))
	}()
	if denied, ok := errors.AsType[*PermissionError](<-verdict); !ok || denied.Owner != "root" {
		t.Errorf("as another user: %v", denied)
	}
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]bool{"127.0.0.9": true, "::1": true, "::ffff:127.0.0.1": true, "2001:db8::1": false, "203.0.113.77": false} {
		if got := IsLocal(netip.MustParseAddr(address)); got != want {
			t.Errorf("IsLocal(%s) = %v", address, got)
		}
	}
	// A server that listens on both families has its IPv4 clients in the IPv6 table.
	address := netip.MustParseAddrPort("127.0.0.1:5432")
	if got, want := procAddress(address, true), procAddress(netip.MustParseAddrPort("[::ffff:127.0.0.1]:5432"), true); got != want || len(got) != 37 {
		t.Errorf("got %s, want %s", got, want)
	}
}
