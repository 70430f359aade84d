//go:build linux

package postgres_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
)

const sleepers = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"

// cancelledAsleep returns a context that is cancelled once some backend sleeps.
func (r rig) cancelledAsleep() context.Context {
	ctx, cancel := context.WithCancel(r.Context())
	conn, err := r.Connect(ctx)
	if err != nil {
		r.Fatal(err)
	}
	go func() {
		defer cancel()
		defer conn.Close(context.Background())
		for {
			result := conn.ExecParams(ctx, sleepers, nil, nil, nil, nil).Read()
			if result.Err != nil || string(result.Rows[0][0]) != "0" {
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	}()
	return ctx
}

func TestCancelling(t *testing.T) {
	onEachServer(t, func(r rig) {
		request := engine.Request{Statement: "insert into t values (1); select pg_sleep(600)", Commit: true}
		r.runWith(r.cancelledAsleep(), request, &recorder{}).failed("interrupted").unrecorded()

		request.NoWarmUp = true
		got := r.runWith(r.cancelledAsleep(), request, &recorder{}).failed("interrupted").recorded(request.Statement)
		if !errors.Is(got.err, context.Canceled) || got.Error.Code != "57014" {
			r.Errorf("error %v, and the server's %v", got.err, got.Error)
		}

		// Neither a statement that swallows the cancel nor one that comes too early leads to a commit.
		request.Statement = "insert into t values (1); do $$begin perform pg_sleep(600); exception when query_canceled then null; end$$"
		r.runWith(r.cancelledAsleep(), request, &recorder{}).failed("interrupted").committed(false)
		ctx, cancel := context.WithCancel(r.Context())
		r.runWith(ctx, request, &recorder{onStart: cancel}).failed("interrupted").recorded()

		r.expect(sleepers, "0")
		r.expect(countRows, "0")
	})
}

func TestABackendThatIgnoresCancellingIsLeft(t *testing.T) {
	if testing.Short() {
		t.Skip("waits out the grace period")
	}
	onEachServer(t, func(r rig) {
		const stubborn = "do $$begin loop begin perform pg_sleep(600); exception when query_canceled then null; end; end loop; end$$"
		got := r.runWith(r.cancelledAsleep(), engine.Request{Statement: stubborn, NoWarmUp: true}, &recorder{}).failed("interrupted")
		r.query("select pg_terminate_backend(" + strconv.Itoa(got.recorder.pid) + ")")
		eventually(r.T, "the backend ends", func() bool { return r.query(sleepers) == "0" })
	})
}

func TestTimeouts(t *testing.T) {
	onEachServer(t, func(r rig) {
		request := engine.Request{Statement: "select pg_sleep(600)", Timeout: 200 * time.Millisecond}
		r.run(request).failed("warm-up", "timeout", "--no-warm-up").unrecorded()
		request.NoWarmUp = true
		r.run(request).failed("timeout").recorded(request.Statement)
		request.Statement = "set statement_timeout = 0; select pg_sleep(600)"
		r.run(request).failed("timeout of 200ms").recorded(request.Statement)
		request.Before = request.Statement
		r.run(request).failed("before script", "--timeout").unrecorded()

		holder, err := r.Connect(r.Context())
		if err != nil {
			r.Fatal(err)
		}
		defer holder.Close(r.Context())
		if err := holder.Exec(r.Context(), "begin; lock t").Close(); err != nil {
			r.Fatal(err)
		}
		r.run(engine.Request{Statement: "table t", LockTimeout: time.Microsecond}).failed("warm-up", "lock timeout").unrecorded()
		r.run(engine.Request{Statement: "table t", LockTimeout: time.Millisecond, NoWarmUp: true}).failed("lock timeout").recorded("table t")
		r.run(engine.Request{Statement: "lock t nowait"}).failed("55P03").recorded("lock t nowait")
	})
}

func TestTheBackendWatchesForOurDeath(t *testing.T) {
	onEachServer(t, func(r rig) {
		const name = "client_connection_check_interval"
		if r.query("select count(*) from pg_settings where name = '"+name+"'") == "0" {
			r.Skip("PostgreSQL 13 has no such setting")
		}
		r.run(engine.Request{Statement: "show " + name}).returned("10s")
		r.run(engine.Request{Statement: "show " + name, Settings: []engine.Setting{{Name: name, Value: "0"}}}).returned("0")
	})
}
