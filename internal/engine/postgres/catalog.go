package postgres

import (
	"context"
	"encoding/json"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres/meaning"
)

// The snapshot is only for names, so it is small, it is given little time, and any failure leaves it out.
const (
	catalogTimeout = 3 * time.Second
	catalogSetup   = "SET LOCAL statement_timeout = '1s'; SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off; "

	schemasQuery = `
SELECT json_build_object('schemas', json_object_agg(oid::int8, nspname))
FROM (SELECT oid, nspname FROM pg_namespace ORDER BY oid DESC LIMIT 20000) n`

	// The largest relations are those whose pages another's statement is likely to evict.
	relationsQuery = `
SELECT json_build_object('database', d.oid::int8, 'relations', (
  SELECT json_agg(json_build_object(
    'oid', c.oid::int8, 'namespace', relnamespace::int8, 'name', relname, 'kind', relkind,
    'tablespace', (CASE reltablespace WHEN 0 THEN dattablespace ELSE reltablespace END)::int8,
    'database', CASE WHEN relisshared THEN 0 ELSE d.oid::int8 END, 'file', pg_relation_filenode(c.oid)::int8))
  FROM (SELECT oid, relnamespace, relname, relkind, reltablespace, relisshared FROM pg_class
        WHERE relkind IN ('r', 'i', 't', 'm', 'S') AND relpersistence <> 't' ORDER BY relpages DESC, oid DESC LIMIT 500) c))
FROM pg_database d WHERE datname = current_database()`
)

// endAndKeepCatalog rolls back whatever is open, and saves the names that no call shows.
func (r *run) endAndKeepCatalog(ctx context.Context) {
	catalog := meaning.Catalog{Encoding: r.conn.ParameterStatus("server_encoding")}
	// Schemas that the statement made are there only now, and those that it dropped only afterwards.
	if r.conn.TxStatus() == 'T' {
		r.readCatalog(ctx, schemasQuery, &catalog)
	}
	r.rollBack()
	r.readCatalog(ctx, schemasQuery+";"+relationsQuery, &catalog)
	// A trace is shared, so it gets only the relations that it turns out to need.
	listed := catalog.Relations
	r.outcome.NameFiles = func(relations []engine.Relation) (string, []byte) { return meaning.NameFiles(listed, relations) }
	catalog.Relations = nil
	if data, err := json.Marshal(catalog); err == nil {
		r.outcome.Attachments[meaning.CatalogAttachment] = data
	}
}

// readCatalog adds the JSON that queries return to a catalog.
func (r *run) readCatalog(ctx context.Context, queries string, catalog *meaning.Catalog) {
	if ctx.Err() != nil || r.conn.IsClosed() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	results, _ := r.conn.Exec(ctx, catalogSetup+queries).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			_ = json.Unmarshal(row[0], catalog)
		}
	}
}
