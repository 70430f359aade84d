package view

import (
	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/engine"
)

// namesakes are the names that a trace's relations have in more than one schema.
type namesakes map[string]bool

func namesakesIn(e *explain.Explanation) namesakes {
	names, schemas := namesakes{}, map[string]string{}
	add := func(r *engine.Relation) {
		if r.Schema == "" {
			return
		}
		if schema, seen := schemas[r.Name]; seen && schema != r.Schema {
			names[r.Name] = true
		}
		schemas[r.Name] = r.Schema
	}
	for i := range e.Storage.Relations {
		add(&e.Storage.Relations[i].Relation)
	}
	for i := range e.Operators {
		add(&e.Operators[i].Relation)
	}
	return names
}

// apart returns a relation with its schema in its name, if the name alone is ambiguous.
func (n namesakes) apart(r engine.Relation) engine.Relation {
	if n[r.Name] {
		r.Name = r.QualifiedName()
	}
	return r
}

func (n namesakes) page(p engine.Page) string {
	p.Relation = new(n.apart(*p.Relation))
	return p.String()
}
