package meaning

import "github.com/qtrace/qtrace/internal/engine"

// relation is a table, an index or the like.
type relation struct {
	engine.Relation
	oid uint32
}

// relations names relations from the calls that open them, so that those which
// the statement makes or drops have names too.
type relations struct {
	byOID map[uint32]*relation
}

func (t *thread) watchRelations() {
	t.opened = map[uint64]*relation{}
	if t.relations.byOID == nil {
		t.relations.byOID = map[uint32]*relation{}
	}
	t.On("RelationIdGetRelation", func(c *engine.Call) {
		oid, ok := c.Uint("oid")
		if !ok {
			return
		}
		if asked, _ := c.Arg(0); uint32(asked) != uint32(oid) {
			t.Distrust("a relation's OID is not where it belongs")
			return
		}
		r := t.relations.byOID[uint32(oid)]
		if name := c.Bytes("relname"); r == nil || r.Name != string(name) {
			r = &relation{Relation: engine.Relation{Name: string(name)}, oid: uint32(oid)}
			t.relations.byOID[r.oid] = r
		}
		t.opened[c.Result] = r
	})
}
