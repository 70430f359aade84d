package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/cli/view"
	"github.com/qtrace/qtrace/internal/engine"
)

func newLocks() *cobra.Command {
	var (
		list listing
		kind lockKindFlag
	)
	command := &cobra.Command{
		Use:   "locks TRACE",
		Short: "List the locks that were taken, with the time held and waited",
		Long: `List heavyweight locks and row locks, and sum lightweight locks up by name.
JSON has a row for every request of every kind, in the order of their release.`,
		Example: `  qtrace locks q.qtrace
  qtrace locks q.qtrace --kind row --limit 0
  qtrace locks q.qtrace --json | jq '.[] | select(.waited_ns > 0)'`,
		Args: arguments("TRACE"),
	}
	list.register(command, 20)
	command.Flags().Var(&kind, "kind", "show only locks of this `KIND`: heavyweight, row or lightweight")
	return explaining(command, func(page *view.Page, t *explain.Trace, _ []string) error {
		e, err := explanation(t)
		if err != nil {
			return err
		}
		if list.json {
			return page.LocksJSON(t, engine.LockKind(kind), list.rows())
		}
		return page.Locks(t, e, engine.LockKind(kind), list.rows())
	})
}

type lockKindFlag engine.LockKind

func (f *lockKindFlag) Type() string   { return "kind" }
func (f *lockKindFlag) String() string { return string(*f) }

func (f *lockKindFlag) Set(s string) error {
	switch engine.LockKind(s) {
	case engine.Heavyweight, engine.RowLock, engine.Lightweight:
		*f = lockKindFlag(s)
		return nil
	}
	return errors.New("give heavyweight, row or lightweight")
}
