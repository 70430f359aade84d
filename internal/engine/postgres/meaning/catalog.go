package meaning

import (
	"encoding/json"

	"github.com/qtrace/qtrace/trace"
)

// CatalogAttachment names a trace's Catalog, which is saved as JSON.
const CatalogAttachment = "postgres catalog"

// Catalog is a little of the server's catalog, for the names that no call shows.
type Catalog struct {
	Database uint32            `json:"database"`
	Encoding string            `json:"encoding"`
	Schemas  map[uint32]string `json:"schemas"`
	// Relations are some whose pages the statement may write out without opening them.
	Relations []CatalogRelation `json:"relations"`
}

// CatalogRelation is a row of pg_class. Database is zero for a shared one.
type CatalogRelation struct {
	OID        uint32 `json:"oid"`
	Namespace  uint32 `json:"namespace"`
	Name       string `json:"name"`
	Kind       string `json:"kind"`
	Tablespace uint32 `json:"tablespace"`
	Database   uint32 `json:"database"`
	File       uint32 `json:"file"`
}

// savedCatalog is empty if the trace has none that can be read.
func savedCatalog(r *trace.Reader) *Catalog {
	var c Catalog
	if data, _ := r.Attachment(CatalogAttachment); json.Unmarshal(data, &c) != nil {
		return &Catalog{}
	}
	return &c
}

var builtInSchemas = map[uint32]string{11: "pg_catalog", 99: "pg_toast"}

func (c *Catalog) schema(oid uint32) string {
	if name, ok := c.Schemas[oid]; ok {
		return name
	}
	return builtInSchemas[oid]
}

func (c *Catalog) inFile(f file) (CatalogRelation, bool) {
	for i := range c.Relations {
		if r := &c.Relations[i]; f == (file{tablespace: r.Tablespace, database: r.Database, number: r.File}) {
			return *r, true
		}
	}
	return CatalogRelation{}, false
}

func (c *Catalog) nameOf(oid uint32) string {
	for i := range c.Relations {
		if r := &c.Relations[i]; r.OID == oid {
			return r.Name
		}
	}
	return ""
}
