package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/cli/view"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/textfile"
)

// standardInput stands for a file's name.
const standardInput = "-"

type runFlags struct {
	run.Options
	dsn                 string
	file, setup, before string
	settings            []string
	json                bool
}

func newRun() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run (-c SQL | -f FILE)",
		Short: "Trace a statement or a batch, and show its report",
		Long: `Trace a statement or a batch, save the trace, and show its report.

The statement runs twice: once untraced, to warm up and to be timed, and once recorded.
Both runs are rolled back, the second unless --commit is given. A rollback does not undo
sequences that advanced, or what a function did outside the database.

With --dsn it runs on that server, which must be on this machine. Without, it runs on
a scratch cluster that is removed afterwards.

Ctrl-C cancels the statement and keeps what was recorded.`,
		Example: `  qtrace run -c "select count(*) from pg_class"
  qtrace run --setup schema.sql -f query.sql -o query.qtrace
  qtrace run --dsn "dbname=shop" -c 'select * from orders where id = $1' --param 42 --plan generic
  qtrace run --dsn "dbname=shop" -f report.sql --set work_mem=64MB --timeout 30s`,
		Args: f.check,
		RunE: action(func(page *view.Page, _ []string) error {
			if err := f.readScripts(); err != nil {
				return err
			}
			return traceStatement(page, f.Options, f.json)
		}),
	}
	flags, request := command.Flags(), &f.Request
	flags.SortFlags = false
	flags.StringVarP(&request.Statement, "command", "c", "", "trace this `SQL`")
	flags.StringVarP(&f.file, "file", "f", "", "trace the SQL in `FILE`, or - for standard input")
	flags.StringVar(&f.dsn, "dsn", "", "use the running server at `DSN`, a URL or keyword string; \"\" takes the PG* variables")
	addTracingFlags(command, &f.Options)
	flags.StringVar(&f.setup, "setup", "", "have psql run `FILE` on the scratch cluster first, untraced")
	flags.BoolVar(&request.Commit, "commit", false, "keep the traced run's changes")
	flags.BoolVar(&request.NoWarmUp, "no-warm-up", false, "skip the untraced first run")
	flags.BoolVar(&request.Cold, "cold", false, "start the traced run with the query's data uncached")
	flags.StringArrayVar(&request.Params, "param", nil, "bind `VALUE` to $1; repeat for $2 and so on")
	flags.StringVar((*string)(&request.Plan), "plan", "", "use this `KIND` of plan: generic or custom")
	flags.StringArrayVar(&f.settings, "set", nil, "set `NAME=VALUE` on the connection; may be repeated")
	flags.StringVar(&request.Role, "role", "", "run as the role `NAME`")
	flags.StringVar(&f.before, "before", "", "run `FILE` on the connection first, untraced")
	flags.Var((*durationFlag)(&request.Timeout), "timeout", "cancel the warm-up or the traced run after `D`, such as 30s")
	flags.Var((*durationFlag)(&request.LockTimeout), "lock-timeout", "wait at most `D` for a lock")
	flags.Var((*sizeFlag)(&f.MaxSize), "max-size", "stop recording before the trace outgrows `SIZE`; 0 for no limit")
	flags.BoolVar(&f.TimeEveryCall, "time-every-call", false, "read the clock at every call and return, which is slower")
	flags.BoolVar(&request.NoValues, "no-values", false, "read no memory: record calls, but no operators, pages or locks")
	flags.BoolVar(&f.json, "json", false, "write the report as JSON")
	return command
}

// check finds wrong usage, and completes the options that come from flags alone.
func (f *runFlags) check(command *cobra.Command, args []string) error {
	given := command.Flags().Changed
	scripts := []string{f.file, f.setup, f.before}
	switch {
	case len(args) > 0:
		// Not quoted back: it may be part of a connection string, with its password.
		return errors.New("run takes only flags; give SQL in quotes after -c, and a connection string in quotes after --dsn")
	case given("command") == given("file"):
		return errors.New("give either -c SQL or -f FILE")
	case strings.TrimSpace(f.Request.Statement) == "" && f.file == "":
		return errors.New("there is no statement to trace; give -c some SQL, or -f a file")
	case given("dsn") && (given("setup") || given("pg-bin")):
		return errors.New("--setup and --pg-bin are for a scratch cluster, not for --dsn; --before runs a script on any server")
	case slices.Contains(scripts[slices.Index(scripts, standardInput)+1:], standardInput):
		return errors.New("standard input can be read only once; give - to one of -f, --setup and --before")
	}
	if given("dsn") {
		f.DSN = &f.dsn
	}
	for _, setting := range f.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("--set %.80q has no value; write it as NAME=VALUE", setting)
		}
		f.Request.Settings = append(f.Request.Settings, engine.Setting{Name: strings.TrimSpace(name), Value: value})
	}
	if err := f.Request.Validate(); err != nil {
		return err
	}
	return checkOutput(f.Output, scripts...)
}

func (f *runFlags) readScripts() (err error) {
	for _, script := range []struct {
		path string
		text *string
	}{{f.file, &f.Request.Statement}, {f.setup, &f.Setup}, {f.before, &f.Request.Before}} {
		switch script.path {
		case "":
		case standardInput:
			*script.text, err = textfile.ReadAll(os.Stdin)
		default:
			*script.text, err = textfile.Read(script.path)
		}
		if err != nil {
			return err
		}
	}
	if strings.TrimSpace(f.Request.Statement) == "" {
		return fmt.Errorf("-f %s is empty; give a file with the SQL to trace", f.file)
	}
	return nil
}
