package signature

import (
	"errors"
	"fmt"
)

// Name gives a function that has no symbol the name that its role shows. It says
// where to look in one of three ways, and holds only if exactly one nameless function
// there fits. A function that it looks in may have been named by an earlier Name.
type Name struct {
	Name string `json:"name"`
	// PointedToBy names a function that takes its address.
	PointedToBy string `json:"pointed_to_by,omitempty"`
	// Table names a variable that points to it, at Offset.
	Table string `json:"table,omitempty"`
	// TableOf takes the place of Table, and names a function that takes the table's address.
	TableOf string `json:"table_of,omitempty"`
	Offset  int    `json:"offset,omitempty"`
	// Calls and NeverCalls name functions that it does and does not call, itself or
	// through other nameless ones, so that it is all the same which of those were inlined.
	Calls      []string `json:"calls,omitempty"`
	NeverCalls []string `json:"never_calls,omitempty"`
}

// Validate reports the first way in which n makes no sense.
func (n Name) Validate() error {
	ways := 0
	for _, where := range []string{n.PointedToBy, n.Table, n.TableOf} {
		if where != "" {
			ways++
		}
	}
	switch {
	case n.Name == "":
		return errors.New("an entry of names needs a name")
	case ways != 1:
		return fmt.Errorf("name %s: it needs one of pointed_to_by, table and table_of", n.Name)
	case n.Offset < 0 || n.Offset > 0 && n.PointedToBy != "":
		return fmt.Errorf("name %s: an offset is a place in a table", n.Name)
	}
	return nil
}
