package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qtrace/qtrace/internal/engine"
)

const runsTwice = "The statement runs twice: first untraced and rolled back, to warm up. A rollback does not undo " +
	"sequence advances, dead rows, statistics or effects outside the database; --no-warm-up runs it once."

const (
	anyDeferrable = "EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgdeferrable)"
	wroteAnything = "pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL"
)

// warmUp runs the statement untraced, and undoes it.
func (r *run) warmUp(ctx context.Context) error {
	held, err := r.holdings(ctx)
	if err != nil {
		return err
	}
	if used := held.atRiskFrom(r.batch); used != "" {
		r.note("There was no warm-up, since it could have used up the before script's %s.", used)
		return nil
	}
	if r.request.Warn != nil {
		r.request.Warn(runsTwice)
	}
	announce(r.request.Progress, engine.StepWarmUp)

	undo, err := r.begin(ctx)
	if err != nil {
		return err
	}
	foundRelations := r.watchRelations(ctx)
	answer, err := send(ctx, r.conn, r.batch.boundQuery(r.request), r.request.Timeout)
	if err == nil && answer.failure == nil {
		r.outcome.Native = &answer.elapsed
		foundRelations()
		r.mayDefer = new(r.maybe(ctx, wroteAnything) && r.maybe(ctx, anyDeferrable))
		if *r.mayDefer {
			answer, err = send(ctx, r.conn, query{text: fireDeferred}, r.request.Timeout)
		}
	}
	if err := r.judgeWarmUp(answer, err); err != nil {
		return err
	}
	if err := undo(); err != nil {
		return err
	}
	return r.releaseAllBut(ctx, held)
}

// judgeWarmUp returns an error if the traced run should not follow. After an
// ordinary SQL error it does, so that the way to the error is recorded.
func (r *run) judgeWarmUp(answer *answer, err error) error {
	const fix = "raise the limit, or add --no-warm-up to record up to it"
	switch {
	case errors.Is(err, errTimeout):
		return fmt.Errorf("the warm-up was cancelled at its timeout of %s; %s", r.request.Timeout, fix)
	case err != nil:
		return err
	case answer.cutShort():
		return fmt.Errorf("the warm-up was cut short: %w; %s", answer.serverError(), fix)
	case r.conn.IsClosed():
		return fmt.Errorf("the server ended the connection in the warm-up: %w; add --no-warm-up to record up to that", answer.serverError())
	case r.needsNoTransaction(answer) && !r.request.Commit:
		return needsCommit(answer)
	case r.needsNoTransaction(answer):
		r.batch.standalone = true
		r.note("The SQL cannot run in a transaction, so its warm-up stopped there and was rolled back.")
	case answer.failure != nil:
		r.note("The warm-up failed and was rolled back: %s.", oneLine(answer.serverError().Error()))
	default:
		r.note("The statement also ran once before the recording, to warm up, and that run was rolled back.")
	}
	return nil
}

// holdings are what a connection has that no rollback gives back or takes away.
type holdings struct {
	prepared []string // quoted names
	cursors  []string
	locks    []string // for each advisory lock, the call that releases it
}

const preparedStatements = "SELECT pg_catalog.quote_ident(name) FROM pg_catalog.pg_prepared_statements"

const advisoryLocks = `
SELECT pg_catalog.format('pg_catalog.pg_advisory_unlock%s(%s)',
         CASE mode WHEN 'ShareLock' THEN '_shared' END,
         CASE objsubid WHEN 1 THEN pg_catalog.format('%L::int8', classid::int8 << 32 | objid::int8)
                       ELSE pg_catalog.format('%L::int4, %L::int4', classid::int4, objid::int4) END)
FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid()`

func (r *run) holdings(ctx context.Context) (held holdings, err error) {
	if r.request.Before == "" {
		return held, nil
	}
	if held.prepared, err = r.column(ctx, preparedStatements); err != nil {
		return held, err
	}
	if held.cursors, err = r.column(ctx, "SELECT name FROM pg_catalog.pg_cursors WHERE name <> ''"); err != nil {
		return held, err
	}
	// Where pg_locks is forbidden, go on as if none were held.
	held.locks, _ = r.ask(ctx, advisoryLocks)
	return held, nil
}

// atRiskFrom names the holdings that running the batch might change for good, or is "".
func (h holdings) atRiskFrom(b batch) string {
	switch {
	case len(h.cursors) > 0 && (b.mentions("fetch") || b.mentions("move") || b.mentions("close")):
		return "cursors"
	case len(h.prepared) > 0 && b.mentions("deallocate"):
		return "prepared statements"
	case len(h.locks) > 0 && b.mentions("advisory"):
		return "advisory locks"
	}
	return ""
}

// releaseAllBut drops what the warm-up left. DISCARD ALL would also drop the
// before script's work, and the cached plans that the warm-up is for.
func (r *run) releaseAllBut(ctx context.Context, kept holdings) error {
	prepared, err := r.column(ctx, preparedStatements)
	if err != nil {
		return err
	}
	for _, name := range prepared {
		if !slices.Contains(kept.prepared, name) {
			if err := r.exec(ctx, "DEALLOCATE "+name); err != nil {
				return err
			}
		}
	}

	if len(kept.locks) == 0 {
		// A role that may not call this is unlikely to have taken any.
		_, _ = r.ask(ctx, "SELECT pg_catalog.pg_advisory_unlock_all()")
		return nil
	}
	// Each release undoes one acquisition, and a lock shows once however many there were.
	for released := true; released; {
		locks, err := r.column(ctx, advisoryLocks)
		if err != nil {
			return err
		}
		released = false
		for _, release := range locks {
			if !slices.Contains(kept.locks, release) {
				result, err := r.column(ctx, "SELECT "+release)
				if err != nil {
					return err
				}
				released = released || result[0] == "t"
			}
		}
	}
	return nil
}
