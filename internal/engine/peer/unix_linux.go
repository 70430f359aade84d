package peer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func verifyUnix(conn *net.UnixConn, pid int) error {
	ours, listener, err := describe(conn)
	if err != nil {
		return err
	}
	theirs, err := peerInode(ours)
	if err != nil {
		return verifyByListener(conn.RemoteAddr().String(), listener, pid)
	}
	return holdsSocket(pid, int(listener.Uid), strconv.FormatUint(uint64(theirs), 10))
}

// describe returns our socket's inode, and who listens at its other end.
func describe(conn *net.UnixConn) (inode uint32, listener *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, nil, err
	}
	var stat unix.Stat_t
	var statErr, credErr error
	err = raw.Control(func(fd uintptr) {
		statErr = unix.Fstat(int(fd), &stat)
		listener, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return uint32(stat.Ino), listener, errors.Join(err, statErr, credErr)
}

// verifyByListener serves kernels without unix_diag. The kernel vouches for the
// listener. If pid is its child, in our pid namespace, and has accepted a
// connection at this address, then the listener is a forking server that means
// by that number what we do, and its word holds.
func verifyByListener(address string, listener *unix.Ucred, pid int) error {
	uid := int(listener.Uid)
	parent, err := statusNumber(pid, "PPid")
	if err != nil {
		return explain(err, pid, uid)
	}
	if listener.Pid == 0 || parent != int(listener.Pid) {
		return ErrOtherProcess
	}
	namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid))
	if err != nil {
		return explain(err, pid, uid)
	}
	if ours, _ := os.Readlink("/proc/self/ns/pid"); ours != namespace {
		return ErrOtherProcess
	}
	sockets, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/unix", pid))
	if err != nil {
		return explain(err, pid, uid)
	}
	var accepted []string
	for line := range strings.Lines(string(sockets)) {
		const stateField, inodeField, connected = 5, 6, "03"
		fields := strings.Fields(line)
		if len(fields) > inodeField && fields[stateField] == connected && strings.HasSuffix(line, " "+address+"\n") {
			accepted = append(accepted, fields[inodeField])
		}
	}
	return holdsSocket(pid, uid, accepted...)
}

// diagRequest is a netlink header and a unix_diag_req; see sock_diag(7).
type diagRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                uint16
	States           uint32
	Inode            uint32
	Show             uint32
	Cookie           uint64
}

// peerInode asks the kernel which socket is connected to the given one.
func peerInode(inode uint32) (uint32, error) {
	const (
		showPeer      = 4  // UDIAG_SHOW_PEER
		peerAttribute = 2  // UNIX_DIAG_PEER
		replySize     = 16 // of unix_diag_msg, which the attributes follow
	)
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)

	order := binary.NativeEndian
	request := diagRequest{Family: unix.AF_UNIX, States: ^uint32(0), Inode: inode, Show: showPeer, Cookie: ^uint64(0)}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	message, err := binary.Append(nil, order, request)
	if err != nil {
		return 0, err
	}
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, err
	}
	reply := make([]byte, 4096)
	size, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // the kernel answers during the send
	if err != nil {
		return 0, err
	}
	if size < unix.NLMSG_HDRLEN+replySize || order.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, fmt.Errorf("sock_diag: %w", unix.Errno(-int32(order.Uint32(reply[unix.NLMSG_HDRLEN:]))))
	}
	for at := unix.NLMSG_HDRLEN + replySize; at+8 <= size; at += max(int(order.Uint16(reply[at:])+3)&^3, 4) {
		if order.Uint16(reply[at+2:]) == peerAttribute {
			return order.Uint32(reply[at+4:]), nil
		}
	}
	return 0, errors.New("sock_diag named no peer")
}
