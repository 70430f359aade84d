package oracle_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/storage"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/engine/postgres/meaning"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
)

// relationNamed returns the most touched relation with a name.
func relationNamed(t *testing.T, r traced, name string) storage.RelationCounts {
	t.Helper()
	for _, relation := range r.E.Storage.Relations {
		if relation.Is(name) {
			return relation
		}
	}
	t.Fatalf("no relation is named %s", name)
	return storage.RelationCounts{}
}

func TestRelationsAreNamed(t *testing.T) {
	eachServer(t, testdata(t, "storage-schema.sql"), func(t *testing.T, db *database) {
		r := db.trace(t, `SELECT md5(body) FROM documents; SELECT * FROM shop.orders WHERE id = 1;
			CREATE SCHEMA fresh; CREATE TABLE fresh.made AS SELECT 1; TABLE fresh.made; DROP TABLE fresh.made;
			CREATE TEMP TABLE passing AS SELECT 1; TABLE passing;
			TRUNCATE log; INSERT INTO log (line) VALUES ('a');
			ALTER TABLE customers ALTER visits TYPE bigint; TABLE customers`)
		toast := db.query(t, "SELECT relname FROM pg_class WHERE oid = (SELECT reltoastrelid FROM pg_class WHERE relname = 'documents')")[0][0]
		for _, want := range []engine.Relation{
			{Schema: "shop", Name: "orders", Kind: engine.Table},
			{Schema: "shop", Name: "orders_pkey", Kind: engine.Index},
			{Schema: "pg_toast", Name: toast, Kind: "TOAST table", Owner: "documents"},
			{Schema: "pg_toast", Name: toast + "_index", Kind: engine.Index, Owner: "documents"},
			{Schema: "public", Name: "log_id_seq", Kind: engine.Sequence},
			{Schema: "pg_catalog", Name: "pg_class", Kind: engine.Table, Catalog: true},
		} {
			_, err := fmt.Sscan(db.query(t, "SELECT pg_relation_filenode('"+want.QualifiedName()+"')")[0][0], &want.File)
			must(t, err)
			if got := relationNamed(t, r, want.Name).Relation; got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		for _, name := range []string{"fresh.made", "pg_temp.passing", "public.log"} {
			if got := relationNamed(t, r, name); got.Of[engine.PageExtended] == 0 || got.Temporary != (name == "pg_temp.passing") {
				t.Errorf("%s is %+v", name, got)
			}
		}
		var rewritten int
		for _, relation := range r.E.Storage.Relations {
			if relation.Kind == "" || strings.HasPrefix(relation.Name, "pg_temp_") {
				t.Errorf("%+v is not named", relation.Relation)
			}
			if relation.Name == "customers" {
				rewritten++
			}
		}
		if rewritten != 2 {
			t.Errorf("a rewritten table has %d files", rewritten)
		}
	})
}

func TestEvictedPagesAreNamedFromTheCatalog(t *testing.T) {
	onServers(t, testenv.Postgres(t)[:1], "", func(t *testing.T, db *database) {
		cluster, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{
			BinDir: db.BinDir, Setup: "CREATE TABLE bystander AS SELECT 1 i; CREATE TABLE hog (line text); CREATE TABLE secret (); VACUUM ANALYZE",
			Settings: []engine.Setting{{Name: "shared_buffers", Value: "1MB"}, {Name: "bgwriter_lru_maxpages", Value: "0"}, {Name: "autovacuum", Value: "off"}},
		})
		must(t, err)
		defer cluster.Close()
		small := &database{cluster: cluster, dsn: cluster.DSN()}
		r, err := small.run(t, run.Options{Request: engine.Request{
			NoWarmUp: true, Statement: "INSERT INTO hog SELECT repeat('x', 1900) FROM generate_series(1, 4000)",
			Before: "CREATE TABLE unlisted AS SELECT 1; INSERT INTO bystander VALUES (2)",
		}})
		must(t, err)
		if got := relationNamed(t, r, "public.bystander"); got.Touches() > 0 || got.Of[engine.PageWritten] == 0 {
			t.Errorf("got %+v", got)
		}
		for _, name := range []string{meaning.CatalogAttachment, "postgres files"} {
			if data, err := r.Attachment(name); err != nil || len(data) == 0 || strings.Contains(string(data), "secret") {
				t.Errorf("the attachment %q is %s, %v", name, data, err)
			}
		}
		// It is gone by the time the catalog is read.
		var nameless []string
		for _, relation := range r.E.Storage.Relations {
			if relation.Name == fmt.Sprint("file ", relation.File) && relation.Kind == "" {
				nameless = append(nameless, relation.Name)
			}
		}
		if len(nameless) != 1 {
			t.Errorf("the nameless files are %q", nameless)
		}
	})
}
