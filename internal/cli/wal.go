package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/analysis/wal"
	"github.com/qtrace/qtrace/internal/cli/view"
)

func newWAL() *cobra.Command {
	var list listing
	var selected storageFlags
	var flushes bool
	command := &cobra.Command{
		Use:   "wal TRACE",
		Short: "List the write-ahead log's records, with the pages that they change",
		Long: `List the records that the recording added to the write-ahead log, and total them by type.
Their positions, types and lengths are those that pg_waldump shows.`,
		Example: `  qtrace wal q.qtrace
  qtrace wal q.qtrace --relation orders_pkey
  qtrace wal q.qtrace --flushes
  qtrace wal q.qtrace --json | jq 'map(.bytes) | add'`,
		Args: func(command *cobra.Command, args []string) error {
			if flushes && selected.relation != "" {
				return errors.New("a flush is of no one relation; give either --flushes or --relation")
			}
			return arguments("TRACE")(command, args)
		},
	}
	list.register(command, 30)
	selected.register(command)
	command.Flags().BoolVar(&flushes, "flushes", false, "list the flushes instead of the records")
	return explaining(command, func(page *view.Page, t *explain.Trace, _ []string) error {
		e, err := explanation(t)
		if err != nil {
			return err
		}
		filter, err := selected.filter(e)
		if err != nil {
			return err
		}
		log := wal.Selection{Source: t, Relation: filter.Relation, Operator: filter.Operator}
		switch {
		case flushes && list.json:
			return page.FlushesJSON(log, list.rows())
		case flushes:
			return page.Flushes(e, log, list.rows())
		case list.json:
			return page.LogJSON(log, list.rows())
		}
		return page.Log(e, log, list.rows())
	})
}
