package meaning

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

// CatalogAttachment names a trace's Catalog, which is saved as JSON.
const CatalogAttachment = "postgres catalog"

// filesAttachment names the JSON of the Catalog's Relations, if the trace needs any.
const filesAttachment = "postgres files"

// Catalog is a little of the server's catalog, for the names that no call shows.
type Catalog struct {
	Database uint32            `json:"database"`
	Encoding string            `json:"encoding"`
	Schemas  map[uint32]string `json:"schemas"`
	// Relations are some whose pages the statement may write out without opening them.
	Relations []CatalogRelation `json:"relations,omitempty"`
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
	var files []CatalogRelation
	if data, _ := r.Attachment(filesAttachment); json.Unmarshal(data, &files) == nil {
		c.Relations = files
	}
	return &c
}

// NameFiles is engine.Outcome.NameFiles, with the names taken from listed.
func NameFiles(listed []CatalogRelation, relations []engine.Relation) (attachment string, data []byte) {
	files, owners := map[uint64]bool{}, map[uint32]bool{}
	for _, r := range relations {
		if r.Kind == "" {
			files[r.File] = true
		} else if r.Owner == "" {
			owners[toastOwner(r.Name)] = true
		}
	}
	for _, r := range listed {
		if files[uint64(r.File)] {
			owners[toastOwner(r.Name)] = true
		}
	}
	needed := slices.DeleteFunc(slices.Clone(listed), func(r CatalogRelation) bool { return !files[uint64(r.File)] && !owners[r.OID] })
	if len(needed) > 0 {
		data, _ = json.Marshal(needed)
	}
	return filesAttachment, data
}

// toastOwner returns the OID in the name of a TOAST table or its index, or else zero.
func toastOwner(name string) uint32 {
	rest, ok := strings.CutPrefix(name, "pg_toast_")
	if !ok {
		return 0
	}
	owner, _ := strconv.ParseUint(strings.TrimSuffix(rest, "_index"), 10, 32)
	return uint32(owner)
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
