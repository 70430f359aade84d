//go:build !linux

package peer

import (
	"errors"
	"net"
)

// Verify returns nil only if process pid holds the other end of conn.
func Verify(net.Conn, int) error {
	return errors.New("recording needs Linux; run qtrace on the server's Linux machine, and open the trace anywhere")
}
