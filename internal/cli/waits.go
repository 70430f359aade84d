package cli

import (
	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/cli/view"
)

func newWaits() *cobra.Command {
	var list listing
	command := &cobra.Command{
		Use:   "waits TRACE",
		Short: "List what the query waited for, and for how long",
		Long: `Total the waits by the server's own names for them, and list the longest.
JSON has a row for every wait. Time spent idle between statements is left out.`,
		Example: `  qtrace waits q.qtrace
  qtrace waits q.qtrace --json | jq '.[] | select(.type == "Lock")'`,
		Args: arguments("TRACE"),
	}
	list.register(command, 15)
	return explaining(command, func(page *view.Page, t *explain.Trace, _ []string) error {
		e, err := explanation(t)
		if err != nil {
			return err
		}
		if list.json {
			return page.WaitsJSON(t, list.rows())
		}
		return page.Waits(t, e, list.rows())
	})
}
