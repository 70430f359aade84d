package peer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// verifyTCP finds the socket whose addresses are ours reversed. It looks in our
// own network namespace: in another, the same pair is a different connection.
func verifyTCP(conn *net.TCPConn, pid int) error {
	ours, theirs := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	for _, table := range []struct {
		path string
		ipv6 bool
	}{{"/proc/self/net/tcp", false}, {"/proc/self/net/tcp6", true}} {
		sockets, err := os.ReadFile(table.path)
		if table.ipv6 && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		local, remote := procAddress(theirs, table.ipv6), procAddress(ours, table.ipv6)
		for line := range strings.Lines(string(sockets)) {
			const localField, remoteField, uidField, inodeField = 1, 2, 7, 9
			fields := strings.Fields(line)
			if len(fields) > inodeField && fields[localField] == local && fields[remoteField] == remote {
				uid, _ := strconv.Atoi(fields[uidField])
				return holdsSocket(pid, uid, fields[inodeField])
			}
		}
	}
	return ErrOtherProcess
}

// procAddress writes an address as the kernel's tables do: 32-bit words in the
// machine's byte order, in hexadecimal.
func procAddress(address netip.AddrPort, ipv6 bool) string {
	raw := plain(address.Addr()).AsSlice()
	if ipv6 {
		mapped := address.Addr().As16()
		raw = mapped[:]
	}
	var text string
	for ; len(raw) > 0; raw = raw[4:] {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(raw))
	}
	return fmt.Sprintf("%s:%04X", text, address.Port())
}
