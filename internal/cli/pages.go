package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/analysis/storage"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/cli/text"
	"github.com/qtrace/qtrace/internal/cli/view"
)

func newPages() *cobra.Command {
	var list listing
	var selected storageFlags
	command := &cobra.Command{
		Use:   "pages TRACE",
		Short: "List the pages that were touched, read and dirtied, by relation and one by one",
		Long: `List the relations that the recording worked on and their hottest pages, with the rows,
index descents, page splits and temporary files.

A touch is a request for a page: a hit or a read, as EXPLAIN (BUFFERS) counts them.`,
		Example: `  qtrace pages q.qtrace
  qtrace pages q.qtrace --relation orders --operator 3
  qtrace pages q.qtrace --json | jq 'map(.reads) | add'`,
		Args: arguments("TRACE"),
	}
	list.register(command, 15)
	selected.register(command)
	return explaining(command, func(page *view.Page, t *explain.Trace, _ []string) error {
		e, err := explanation(t)
		if err != nil {
			return err
		}
		filter, err := selected.filter(e)
		if err != nil {
			return err
		}
		pages, err := storage.List(t, filter)
		if err != nil {
			return err
		}
		if list.json {
			return page.PagesJSON(pages, list.rows())
		}
		page.Pages(e, pages, filter, list.rows())
		return nil
	})
}

// storageFlags are the filters that pages and wal share.
type storageFlags struct {
	relation string
	operator countFlag
}

func (f *storageFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.relation, "relation", "", "show only the table or index `NAME`, with or without its schema")
	command.Flags().Var(&f.operator, "operator", "show only the operator `ID`'s own work")
}

// filter refuses what the trace does not have, so that a slip is not taken for no work.
func (f *storageFlags) filter(e *explain.Explanation) (storage.Filter, error) {
	if f.operator.given && (f.operator.n < 1 || f.operator.n > len(e.Operators)) {
		return storage.Filter{}, fmt.Errorf("this trace has no operator %d; 'qtrace operators' lists their ids", f.operator.n)
	}
	relations := e.Storage.Relations
	if f.relation != "" && !slices.ContainsFunc(relations, func(r storage.RelationCounts) bool { return r.Is(f.relation) }) {
		remedy := "it has none at all, so leave --relation out"
		if len(relations) > 0 {
			var names []string
			for _, r := range relations[:min(len(relations), 5)] {
				names = append(names, text.Safe(r.QualifiedName()))
			}
			remedy = "give one that 'qtrace pages' lists, such as " + strings.Join(names, ", ")
		}
		return storage.Filter{}, fmt.Errorf("this trace has no page of a relation %.80q; %s", f.relation, remedy)
	}
	return storage.Filter{Relation: f.relation, Operator: walk.OperatorID(f.operator.n)}, nil
}
