package postgres

import (
	"net"
	"net/netip"
	"strings"
	"testing"
)

func TestARemoteServerIsNotDialled(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	server, err := NewServer("postgres://" + listener.Addr().String() + "/db")
	if err != nil {
		t.Fatal(err)
	}
	_, err = server.connect(t.Context(), func(netip.Addr) bool { return false })
	if err == nil || !strings.Contains(err.Error(), "is remote") {
		t.Errorf("error %v, want one that says the server is remote", err)
	}
}
