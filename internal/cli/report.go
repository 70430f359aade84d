package cli

import (
	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/cli/view"
)

func newReport() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "report TRACE",
		Short: "Show the plan that ran, and where its work went and why",
		Example: `  qtrace report q.qtrace
  qtrace report q.qtrace --json | jq '.findings[0]'`,
		Args: arguments("TRACE"),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "write the report as JSON")
	return explaining(command, func(page *view.Page, t *explain.Trace, args []string) error {
		if asJSON {
			return page.ReportJSON(t)
		}
		return page.Report(t, args[0])
	})
}
