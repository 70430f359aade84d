package cli

import (
	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/cli/view"
	"github.com/qtrace/qtrace/trace"
)

func newReport() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "report TRACE",
		Short: "Show a trace's statement, totals, hottest paths and top functions",
		Example: `  qtrace report q.qtrace
  qtrace report q.qtrace --json | jq .calls`,
		Args: arguments("TRACE"),
		RunE: reading(func(page *view.Page, r *trace.Reader, args []string) error {
			if asJSON {
				return page.ReportJSON(r)
			}
			return page.Report(r, args[0])
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "write the summary as JSON")
	return command
}
