// Package postgres holds all that qtrace knows about PostgreSQL 13 to 18: how
// to run a statement under a recorder, its profile, and the scratch cluster.
package postgres

import (
	"context"
	"errors"
	"os/exec"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qtrace/qtrace/internal/engine"
)

var errNotBuilt = errors.New("not built yet")

// Server is a running PostgreSQL server. It is an engine.Server.
type Server struct{}

// NewServer names a server by a URL or keyword string, which the PG* variables,
// the password file and service files complete. It does not connect.
func NewServer(_ string) (*Server, error) { return nil, errNotBuilt }

// Profile describes the server's functions.
func (*Server) Profile() engine.Profile { return Profile() }

// Connect opens an ordinary, untraced connection.
func (*Server) Connect(context.Context) (*pgconn.PgConn, error) { return nil, errNotBuilt }

// Run traces the request on a connection of its own. See engine.Server.
func (*Server) Run(context.Context, engine.Request, engine.Recorder) (*engine.Outcome, error) {
	return nil, errNotBuilt
}

// ClusterOptions configure a scratch cluster. The zero value is usable.
type ClusterOptions struct {
	// BinDir holds PostgreSQL's programs. Empty means to look for them.
	BinDir string
	// Setup is a script that psql runs once the server is up.
	Setup string
	// Settings are added to the server's configuration.
	Settings []engine.Setting
	// Wrapper is a command, such as valgrind and its options, that runs the server.
	Wrapper []string
	// Launch starts the command from which the server descends, in a new
	// session. Nil starts it as a child of this process.
	Launch func(*exec.Cmd) error
	// Progress, if not nil, is told of each step as it begins.
	Progress func(engine.Step)
}

// Cluster is a scratch server, which lasts until Close or the end of this process.
type Cluster struct {
	*Server
}

// StartCluster makes a scratch cluster, starts it and runs its setup script.
func StartCluster(context.Context, ClusterOptions) (*Cluster, error) { return nil, errNotBuilt }

// DSN is a keyword string by which other clients reach the cluster.
func (*Cluster) DSN() string { return "" }

// Dir is the cluster's private folder, in which the server's user may write.
func (*Cluster) Dir() string { return "" }

// Log returns what the server has logged so far.
func (*Cluster) Log() string { return "" }

// Close stops the server and removes its folder. It may be called again.
func (*Cluster) Close() error { return nil }
