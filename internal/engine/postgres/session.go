package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qtrace/qtrace/internal/engine"
)

// configure applies the request's settings, role, plan kind and limits. The
// role comes after the settings, which it might not be allowed to make.
func (r *run) configure(ctx context.Context) error {
	// The connection is idle while the recorder prepares.
	if err := r.setIfKnown(ctx, "idle_session_timeout", "0", "setting <> '0'"); err != nil {
		return err
	}
	for _, setting := range r.request.Settings {
		if err := r.set(ctx, setting); err != nil {
			return fmt.Errorf("cannot set %q: %w; correct --set", setting.Name, err)
		}
	}
	if r.request.Role != "" {
		if err := r.set(ctx, engine.Setting{Name: "role", Value: r.request.Role}); err != nil {
			return fmt.Errorf("cannot take role %q: %w; give --role one that the connecting user is a member of", r.request.Role, err)
		}
	}
	return r.enforce(ctx)
}

// enforce makes the settings that --set and --before must not undo.
func (r *run) enforce(ctx context.Context) error {
	settings := flagSettings(r.request)
	// In another encoding the server would not see the statements that we do.
	if r.conn.ParameterStatus("client_encoding") != "UTF8" {
		settings = append(settings, engine.Setting{Name: "client_encoding", Value: "UTF8"})
	}
	for _, setting := range settings {
		if err := r.set(ctx, setting); err != nil {
			return fmt.Errorf("cannot set %s: %w", setting.Name, err)
		}
	}
	return nil
}

// watchClient has the backend give up soon after qtrace is killed. The timer
// behind that adds calls to a trace, so it starts late and is slow to fire.
func (r *run) watchClient(ctx context.Context) error {
	return r.setIfKnown(ctx, "client_connection_check_interval", "10s", "source = 'default'")
}

// runBefore runs the before script. Unless the user asked to commit, it opens
// the transaction in which the rest of the run then happens.
func (r *run) runBefore(ctx context.Context, before batch) error {
	announce(r.request.Progress, engine.StepBefore)
	if !r.request.Commit {
		if err := r.exec(ctx, "BEGIN"); err != nil {
			return err
		}
	}
	answer, err := send(ctx, r.conn, before.query(), r.request.Timeout)
	switch {
	case errors.Is(err, errTimeout):
		return fmt.Errorf("the before script took longer than %s; raise --timeout", r.request.Timeout)
	case err != nil:
		return err
	case answer.refusedTransaction() && !r.request.Commit:
		return fmt.Errorf("the before script failed: %w; it cannot run in a transaction, so it needs --commit", answer.serverError())
	case answer.failure != nil:
		return fmt.Errorf("the before script failed: %w; correct it and run again", answer.serverError())
	case r.request.Commit && r.inTransaction():
		return errors.New("the before script left a transaction open; end it there, or move its BEGIN into the traced SQL")
	}
	return r.enforce(ctx)
}

// flagSettings are the settings that carry out the request's plan kind and limits.
func flagSettings(request engine.Request) []engine.Setting {
	var settings []engine.Setting
	if request.Plan != engine.PlanDefault {
		settings = append(settings, engine.Setting{Name: "plan_cache_mode", Value: "force_" + string(request.Plan) + "_plan"})
	}
	if request.LockTimeout > 0 {
		settings = append(settings, engine.Setting{Name: "lock_timeout", Value: milliseconds(request.LockTimeout)})
	}
	if request.Timeout > 0 {
		settings = append(settings, engine.Setting{Name: "statement_timeout", Value: milliseconds(request.Timeout)})
	}
	return settings
}

// milliseconds keeps within the server's range, in which zero means no limit.
func milliseconds(limit time.Duration) string {
	return strconv.FormatInt(min(max(limit.Milliseconds(), 1), math.MaxInt32), 10) + "ms"
}

func givenSettings(request engine.Request) map[string]string {
	given := map[string]string{}
	for _, setting := range request.Settings {
		given[setting.Name] = setting.Value
		if strings.HasSuffix(strings.ToLower(setting.Name), "password") {
			given[setting.Name] = "(hidden)"
		}
	}
	for _, setting := range flagSettings(request) {
		given[setting.Name] = setting.Value
	}
	if request.Role != "" {
		given["role"] = request.Role
	}
	return given
}

func (r *run) set(ctx context.Context, setting engine.Setting) error {
	_, err := r.column(ctx, "SELECT pg_catalog.set_config($1, $2, false)", setting.Name, setting.Value)
	return err
}

// setIfKnown makes a setting if this version has it and its row meets the condition.
func (r *run) setIfKnown(ctx context.Context, name, value, condition string) error {
	_, err := r.column(ctx, "SELECT pg_catalog.set_config(name, $2, false) FROM pg_catalog.pg_settings WHERE name = $1 AND "+condition, name, value)
	return err
}

// exec runs statements of our own. It uses the simple protocol, which leaves no
// unnamed statement or portal for the traced run to clear away.
func (r *run) exec(ctx context.Context, sql string) error {
	return ownError(ctx, r.conn.Exec(ctx, sql).Close())
}

// column runs a statement of our own, and returns its first column.
func (r *run) column(ctx context.Context, sql string, params ...string) ([]string, error) {
	values := make([][]byte, len(params))
	for i, param := range params {
		values[i] = append([]byte{}, param...)
	}
	result := r.conn.ExecParams(ctx, sql, values, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, ownError(ctx, result.Err)
	}
	column := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		column[i] = string(row[0])
	}
	return column, nil
}

// ask is column for a question that may fail, say for want of a privilege,
// without harm to the transaction.
func (r *run) ask(ctx context.Context, sql string, params ...string) ([]string, error) {
	undo, err := r.begin(ctx)
	if err != nil {
		return nil, err
	}
	column, err := r.column(ctx, sql, params...)
	return column, errors.Join(err, undo())
}

// maybe is true unless the server says that the condition is false.
func (r *run) maybe(ctx context.Context, condition string) bool {
	column, err := r.ask(ctx, "SELECT "+condition)
	return err != nil || column[0] != "f"
}

// begin opens a transaction, or a savepoint within one, that undo rolls back.
func (r *run) begin(ctx context.Context) (undo func() error, err error) {
	if !r.inTransaction() {
		return func() error { return r.exec(ctx, "ROLLBACK") }, r.exec(ctx, "BEGIN")
	}
	return func() error { return r.exec(ctx, "ROLLBACK TO qtrace; RELEASE qtrace") }, r.exec(ctx, "SAVEPOINT qtrace")
}

// ownError words the failure, if any, of a statement of our own.
func ownError(ctx context.Context, err error) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return interrupted(ctx)
	case fromServer:
		return &engine.ServerError{Message: toMessage(failure)}
	}
	return lostConnection(err)
}

func lostConnection(err error) error {
	return fmt.Errorf("lost the connection to the server (%w); its log may say why", err)
}
