package cli

import (
	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/analysis/calltree"
	"github.com/qtrace/qtrace/internal/cli/view"
	"github.com/qtrace/qtrace/trace"
)

func newTree() *cobra.Command {
	var (
		list  listing
		query calltree.Query
		depth countFlag
	)
	command := &cobra.Command{
		Use:   "tree TRACE",
		Short: "Show the query's call tree, or a function's callers",
		Long: `Show the query's call tree, with the calls that took the same path merged.
Where not all rows fit, it keeps those with the most instructions or the most time in libraries.`,
		Example: `  qtrace tree q.qtrace
  qtrace tree q.qtrace --whole --depth 4
  qtrace tree q.qtrace --callers palloc --depth 3`,
		Args: arguments("TRACE"),
		RunE: reading(func(page *view.Page, r *trace.Reader, _ []string) error {
			query.Levels = depth.n
			selection, err := calltree.Select(r, query)
			if err != nil {
				return err
			}
			for _, notice := range selection.Notices {
				warn(notice)
			}
			if list.json {
				page.TreeJSON(selection.Tree, list.rows())
			} else {
				page.Tree(selection.Tree, selection.Total, list.rows(), query.Callers != "")
			}
			return nil
		}),
	}
	list.register(command, 80)
	flags := command.Flags()
	flags.BoolVar(&query.Whole, "whole", false, "show the whole recording, not just the query")
	flags.Var(&depth, "depth", "show only the top `N` levels")
	flags.StringVar(&query.Callers, "callers", "", "invert the tree: the function `NAME`, its callers, then theirs")
	return command
}
