package engine

import "cmp"

// Validate reports what is wrong with the rule or its versions.
func (n Name) Validate() error { return cmp.Or(n.Versions.Validate(), n.Name.Validate()) }
