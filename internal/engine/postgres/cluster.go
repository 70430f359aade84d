package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres/keeper"
	"github.com/qtrace/qtrace/internal/engine/postgres/pgbin"
)

// ClusterOptions configure a scratch cluster. The zero value is usable.
type ClusterOptions struct {
	// BinDir holds PostgreSQL's programs. Empty means to look for them.
	BinDir string
	// Setup is a script that psql runs once the server is up.
	Setup string
	// Settings are added to the server's configuration.
	Settings []engine.Setting
	// Wrapper is a command, such as valgrind and its options, that runs the
	// server, with Dir as its working folder.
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
	keeper *keeper.Keeper
	port   string
}

// StartCluster makes a scratch cluster, starts it and runs its setup script.
func StartCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	binDir, err := pgbin.Find(options.BinDir)
	if err != nil {
		return nil, err
	}
	config := keeper.Config{BinDirs: []string{binDir}, Wrapper: options.Wrapper}
	if options.BinDir == "" {
		config.BinDirs = pgbin.Installed() // the first may be out of the server user's reach
	}
	cluster := &Cluster{}
	for _, setting := range append([]engine.Setting{{Name: "port", Value: "5432"}}, options.Settings...) {
		config.Settings = append(config.Settings, setting.Name+"="+setting.Value)
		if setting.Name == "port" {
			cluster.port = setting.Value // it names the socket
		}
	}

	announce(options.Progress, engine.StepStartServer)
	if cluster.keeper, err = keeper.Start(ctx, config, options.Launch); err == nil {
		cluster.Server, err = cluster.server()
		if err == nil && options.Setup != "" {
			announce(options.Progress, engine.StepSetup)
			err = cluster.runSetup(ctx, options.Setup)
		}
		if err == nil {
			return cluster, nil
		}
		cluster.Close()
	}
	if ctx.Err() != nil {
		return nil, interrupted(ctx)
	}
	return nil, err
}

// DSN is a keyword string by which other clients reach the cluster.
func (c *Cluster) DSN() string {
	return fmt.Sprintf("host=%s port=%s user=%s dbname=postgres", c.Dir(), c.port, keeper.Superuser)
}

// Dir is the cluster's private folder, in which the server's user may write.
func (c *Cluster) Dir() string { return c.keeper.Dir }

// Log returns what the server has logged so far.
func (c *Cluster) Log() string {
	log, _ := os.ReadFile(filepath.Join(c.Dir(), keeper.LogFile))
	return string(log)
}

// Close stops the server and removes its folder. It may be called again.
func (c *Cluster) Close() error { return c.keeper.Close() }

// server overrides everything that the PG* variables could set, since pgconn
// cannot be told to ignore them. Only another service overrides PGSERVICE.
func (c *Cluster) server() (*Server, error) {
	config, err := pgconn.ParseConfig(c.DSN() +
		" service=" + keeper.Service + " servicefile=" + filepath.Join(c.Dir(), keeper.ServiceFile) +
		" password='' passfile='' connect_timeout=0 target_session_attrs=any require_auth='' channel_binding=disable" +
		" sslmode=disable sslcertmode=allow sslnegotiation=postgres min_protocol_version=3.0 max_protocol_version=3.0")
	if err != nil {
		return nil, err
	}
	clear(config.RuntimeParams)
	server := newServer(config)
	server.scratch = c
	return server, nil
}

// runSetup runs psql as the caller, so that the script can read the caller's files.
func (c *Cluster) runSetup(ctx context.Context, script string) error {
	psql, err := exec.LookPath(filepath.Join(c.keeper.BinDir, "psql"))
	if err != nil {
		if psql, err = exec.LookPath("psql"); err != nil {
			return errors.New("psql, which runs the setup script, is missing; install PostgreSQL's client programs")
		}
	}
	var messages tail
	cmd := exec.CommandContext(ctx, psql, "--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-", "--dbname="+c.DSN())
	cmd.Env = append(pgbin.Environ(c.keeper.BinDir), "PGCLIENTENCODING=UTF8")
	cmd.Stdin, cmd.Stderr = strings.NewReader(script), &messages
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return setupError(string(messages), err)
	}
	return nil
}

var psqlError = regexp.MustCompile(`(?m)^psql:(.*?):(\d+): ((?:ERROR|FATAL|error): .*)`)

func setupError(messages string, err error) error {
	match := psqlError.FindStringSubmatch(messages)
	if match == nil {
		return fmt.Errorf("the setup script failed: %s; check that psql can run it", cmp.Or(oneLine(messages), err.Error()))
	}
	place := "line " + match[2]
	if match[1] != "<stdin>" {
		place += " of " + match[1]
	}
	return fmt.Errorf("the setup script failed at %s: %s; correct it and run again", place, oneLine(match[3]))
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const size = 64 << 10
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-size, 0):]
	return len(data), nil
}

func announce(progress func(engine.Step), step engine.Step) {
	if progress != nil {
		progress(step)
	}
}
