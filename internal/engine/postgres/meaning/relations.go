package meaning

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/qtrace/qtrace/internal/engine"
)

// relation is a table, an index or the like, in one file.
type relation struct {
	engine.Relation
	oid       uint32 // zero if only the file is known
	namespace uint32
	// relname is Name in the server's encoding.
	relname string
}

// file identifies a relation's storage.
type file struct {
	tablespace, database, number uint32
	// temporary files are numbered apart from the others.
	temporary bool
}

const fileSize = 12

func fileOf(data []byte, temporary bool) file {
	word := binary.LittleEndian.Uint32
	return file{word(data), word(data[4:]), word(data[8:]), temporary}
}

// relations names relations from the calls that open them, so that those which
// the statement makes or drops have names too.
type relations struct {
	byOID   map[uint32]*relation
	byFile  map[file]*relation
	catalog *Catalog
	// buffers says what each buffer held when a process last found it.
	buffers map[int32]*buffer
}

// firstUserOID is the lowest OID that initdb does not use.
const firstUserOID = 16384

var relationKinds = map[byte]engine.RelationKind{
	'r': engine.Table, 'i': engine.Index, 'S': engine.Sequence, 't': "TOAST table", 'v': "view", 'm': "materialized view",
	'c': "composite type", 'f': "foreign table", 'p': "partitioned table", 'I': "partitioned index",
}

func (t *thread) watchRelations() {
	t.opened = map[uint64]*relation{}
	if t.relations.byOID == nil {
		t.relations = relations{
			byOID: map[uint32]*relation{}, byFile: map[file]*relation{}, buffers: map[int32]*buffer{}, catalog: savedCatalog(t.reader),
		}
		t.encoding = encoding{charmaps[t.relations.catalog.Encoding]}
	}
	t.On("RelationIdGetRelation", func(c *engine.Call) {
		r := t.learnRelation(c, c.Result)
		if asked, known := c.Arg(0); known && r != nil && uint32(asked) != r.oid {
			t.Distrust("a relation's OID is not where it belongs")
		}
	})
	t.On("RelationBuildLocalRelation", func(c *engine.Call) { t.learnRelation(c, c.Result) })
	moved := func(c *engine.Call) { t.learnRelation(c, c.Args[0]) }
	t.OnEnd("RelationSetNewRelfilenode", moved)
	t.OnEnd("RelationSetNewRelfilenumber", moved)
}

// learnRelation takes in the entry that a call left at an address. It returns nil if there is none.
func (t *thread) learnRelation(c *engine.Call, address uint64) *relation {
	oid, ok := c.Uint("oid")
	namespace, _ := c.Uint("relnamespace")
	name, class, locator := c.Bytes("relname"), c.Bytes("persistence_and_kind"), c.Bytes("relation_file")
	if !ok || len(class) < 2 || len(locator) < fileSize {
		return nil
	}
	f := fileOf(locator, class[0] == 't')
	r := t.relations.byOID[uint32(oid)]
	switch {
	case f.number != 0:
		r = t.relations.inFile(f)
	case r == nil || r.File != 0:
		r = &relation{}
	}
	if r.oid != uint32(oid) || r.namespace != uint32(namespace) || r.relname != string(name) {
		if relationKinds[class[1]] == "" {
			t.Distrust("a relation's kind is not where it belongs")
			return nil
		}
		// A rewritten table's old file goes to a stand-in, only to be dropped with it.
		if r.oid != 0 && r.oid != uint32(oid) && strings.HasPrefix(string(name), "pg_temp_") {
			r = &relation{}
		}
		r.relname = string(name)
		t.relations.describe(r, CatalogRelation{
			OID: uint32(oid), Namespace: uint32(namespace), Name: t.encoding.decode(r.relname), Kind: string(class[1:2]),
		}, f)
	}
	t.relations.byOID[r.oid], t.opened[address] = r, r
	if t.facts.Storage != nil {
		t.facts.Storage.Opened(address, &r.Relation)
	}
	return r
}

// inFile returns the relation in a file, which a later call may yet name.
func (rs *relations) inFile(f file) *relation {
	r := rs.byFile[f]
	if r != nil {
		return r
	}
	r = &relation{Relation: engine.Relation{Name: fmt.Sprint("file ", f.number), File: uint64(f.number), Temporary: f.temporary}}
	if f.database != 0 && f.database != rs.catalog.Database && rs.catalog.Database != 0 {
		r.Name += fmt.Sprint(" of database ", f.database)
	}
	if listed, ok := rs.catalog.inFile(f); ok {
		rs.describe(r, listed, f)
	}
	rs.byFile[f] = r
	return r
}

func (rs *relations) describe(r *relation, as CatalogRelation, f file) {
	r.oid, r.namespace = as.OID, as.Namespace
	r.Relation = engine.Relation{
		Schema: rs.catalog.schema(as.Namespace), Name: as.Name, File: uint64(f.number), Catalog: as.OID < firstUserOID, Temporary: f.temporary,
	}
	if as.Kind != "" {
		r.Kind = relationKinds[as.Kind[0]]
	}
	if strings.HasPrefix(r.Schema, "pg_temp_") {
		r.Schema = "pg_temp" // the number differs from run to run
	}
	if owner := toastOwner(as.Name); owner != 0 {
		r.Owner = rs.nameOf(owner)
	}
}

// nameOf returns the name of the relation with an OID, or "".
func (rs *relations) nameOf(oid uint32) string {
	if r := rs.byOID[oid]; r != nil {
		return r.Name
	}
	return rs.catalog.nameOf(oid)
}
