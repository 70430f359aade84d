// Package peer proves that a process is the one at the other end of a
// connection. A server's word for its pid is not enough: behind a pooler or in
// a container, that number belongs to some unrelated process here.
package peer

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// ErrOtherProcess means that the process does not hold the connection's other end.
var ErrOtherProcess = errors.New("the process is not at the other end of the connection")

// PermissionError means that the process may not be examined.
type PermissionError struct {
	PID int
	// Owner is the name or number of the user who runs it.
	Owner string
}

func (e *PermissionError) Error() string {
	return fmt.Sprintf("no permission to examine process %d of user %s", e.PID, e.Owner)
}

// IsLocal reports whether the address is one of this machine's own.
func IsLocal(addr netip.Addr) bool {
	if addr = plain(addr); addr.IsLoopback() || addr.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return true // Verify has the last word
	}
	for _, candidate := range own {
		if prefix, err := netip.ParsePrefix(candidate.String()); err == nil && plain(prefix.Addr()) == addr {
			return true
		}
	}
	return false
}

func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
