//go:build linux

package postgres_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
)

// runAt runs a statement on the server that dsn names.
func (r rig) runAt(dsn, sql string) result {
	r.Helper()
	server, err := postgres.NewServer(dsn)
	if err != nil {
		r.Fatal(err)
	}
	f := &recorder{log: r.log}
	outcome, err := server.Run(r.Context(), engine.Request{Statement: sql}, f)
	return result{r, outcome, f, err}
}

func listen(t *testing.T) (net.Listener, int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTCPAndPasswords(t *testing.T) {
	for _, server := range testenv.Postgres(t) {
		t.Run(server.Name, func(t *testing.T) {
			listener, port := listen(t)
			listener.Close()
			cluster := startCluster(t, postgres.ClusterOptions{
				BinDir:   server.BinDir,
				Settings: []engine.Setting{{Name: "listen_addresses", Value: "127.0.0.1"}, {Name: "port", Value: fmt.Sprint(port)}},
			})
			r := rig{t, cluster}
			dsn := fmt.Sprintf("host=127.0.0.1 port=%d user=postgres sslmode=disable", port)
			r.runAt(dsn, "select inet_server_addr()").returned("127.0.0.1")

			r.query("alter role postgres password 'hunter2'")
			if err := os.WriteFile(cluster.Dir()+"/data/pg_hba.conf", []byte("local all all trust\nhost all all 127.0.0.1/32 md5\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			r.query("select pg_reload_conf()")
			eventually(t, "a password is needed", func() bool { return r.runAt(dsn, "select 1").err != nil })
			if got := r.runAt(dsn+" password=hunter3", "select 1").failed("authentication failed", ".pgpass"); strings.Contains(got.err.Error(), "hunter") {
				t.Errorf("%q shows the password", got.err)
			}
			t.Setenv("PGPASSFILE", writeFile(t, "*:*:*:postgres:hunter2\n"))
			t.Setenv("PGSERVICEFILE", writeFile(t, "[mine]\n"+strings.ReplaceAll(dsn, " ", "\n")))
			t.Setenv("PGSERVICE", "mine")
			t.Setenv("PGOPTIONS", "-c work_mem=7MB")
			r.runAt("", "show work_mem").returned("7MB")
		})
	}
}

func TestAPoolerIsRefused(t *testing.T) {
	onEachServer(t, func(r rig) {
		// It passes on the backend's true pid, which makes it the hardest kind to see through.
		listener, port := listen(r.T)
		go func() {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			defer client.Close()
			if server, err := net.Dial("unix", r.Dir()+"/.s.PGSQL.5432"); err == nil {
				defer server.Close()
				go func() { _, _ = io.Copy(client, server) }()
				_, _ = io.Copy(server, client)
			}
		}()
		got := r.runAt(fmt.Sprintf("postgres://postgres@127.0.0.1:%d?sslmode=disable", port), "select 1").failed("pooler", "directly")
		if got.recorder.calls != "" {
			r.Errorf("the recorder saw %q", got.recorder.calls)
		}
	})
}

func TestConnectionFailures(t *testing.T) {
	onEachServer(t, func(r rig) {
		empty := r.TempDir()
		r.runAt("host="+empty, "select 1").failed("no server is listening", "start it")
		r.runAt(r.DSN()+" dbname=nope", "select 1").failed(`"nope" does not exist`, "--dsn")
		r.runAt(r.DSN()+" work_mem= password=secret", "select 1").failed("is malformed")

		// A cancel request must follow the connection to the second socket.
		server, err := postgres.NewServer(r.DSN() + " host=" + empty + "," + r.Dir())
		if err != nil {
			r.Fatal(err)
		}
		outcome, _ := server.Run(r.cancelledAsleep(), engine.Request{Statement: "select pg_sleep(600)", NoWarmUp: true}, &recorder{log: r.log})
		if outcome == nil || outcome.Error == nil || outcome.Error.Code != "57014" {
			r.Errorf("outcome %+v, want the statement cancelled", outcome)
		}
	})
}

func TestMalformedDSNsAreNotQuoted(t *testing.T) {
	for _, dsn := range []string{
		"password=top secret host=x",
		"password='secret",
		"postgres://me:top@secret@localhost/db",
		"postgres://me:12/secret@localhost/db",
		"postgres://me:secret%zz@localhost/db",
		"postgres://me:secret@localhost:port/db",
		"postgres://localhost/db?password=secret&sslmode=wrong",
		"mysql://me:secret@localhost/db",
		"user= password=secret",
		"port= password=secret",
		"host=localhost;Password=secret",
		"host=localhost,me:secret@localhost",
		"dbname=postgres://me:secret@localhost/db",
		"postgres://localhost/db&password=secret",
		"postgresql+psycopg://me:secret@localhost/db?sslmode=disable",
	} {
		_, err := postgres.NewServer(dsn)
		if expectError(t, err, "connection"); strings.Contains(err.Error(), "secret") {
			t.Errorf("%q shows the password", err)
		}
	}
}
