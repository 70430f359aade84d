//go:build linux

package sqlscan_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/engine/postgres/sqlscan"
	"github.com/qtrace/qtrace/internal/testenv"
)

func TestAgainstTheServer(t *testing.T) {
	for _, server := range testenv.Postgres(t) {
		t.Run(server.Name, func(t *testing.T) {
			cluster, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{BinDir: server.BinDir, Setup: `
				create table t (n int); create index i on t (n); create table stdin ();
				create materialized view m as table t; create unique index on m (n);
				create table parent (n int) partition by list (n); create table child partition of parent for values in (1);`})
			if err != nil {
				t.Fatal(err)
			}
			defer cluster.Close()
			conn, err := cluster.Connect(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close(t.Context())

			// try returns how many statements the server ran, or its error.
			try := func(sql string) (int, *pgconn.PgError) {
				if err := conn.Exec(t.Context(), "begin").Close(); err != nil {
					t.Fatal(err)
				}
				count, results := 0, conn.Exec(t.Context(), sql)
				for ; results.NextResult(); count++ {
					_, _ = results.ResultReader().Close()
				}
				failure, _ := errors.AsType[*pgconn.PgError](results.Close())
				if err := conn.Exec(t.Context(), "rollback; deallocate all").Close(); err != nil {
					t.Fatal(err)
				}
				return count, failure
			}
			isOld := server.Name == "pg13"

			statements := whole
			if !isOld {
				statements = slices.Concat(whole, atomic)
			}
			for _, sql := range statements {
				if count, failure := try(sql); count != 1 || failure != nil {
					t.Errorf("%q: the server ran %d statements: %v", sql, count, failure)
				}
			}
			for _, kind := range []sqlscan.Kind{sqlscan.Ordinary, sqlscan.Standalone} {
				for _, sql := range kinds[kind] {
					_, failure := try(sql)
					if isOld && failure != nil && failure.Code == "42601" {
						continue // newer syntax
					}
					if kind == sqlscan.Ordinary && failure != nil || kind == sqlscan.Standalone && (failure == nil || failure.Code != "25001") {
						t.Errorf("%q is of kind %d, but in a transaction the server says: %v", sql, kind, failure)
					}
				}
			}

			for _, setting := range []string{"on", "off"} {
				if err := conn.Exec(t.Context(), "set standard_conforming_strings = "+setting).Close(); err != nil {
					t.Fatal(err)
				}
				random, several := rand.New(rand.NewPCG(3, 4)), 0
				for range 6000 {
					batch := randomBatch(random)
					count, failure := try(batch)
					if failure != nil {
						continue
					}
					if got := texts(batch, setting == "on"); len(got) != count {
						t.Errorf("with standard strings %s, %q splits into %q, but the server ran %d statements", setting, batch, got, count)
					}
					if count > 1 {
						several++
					}
				}
				if several < 200 {
					t.Errorf("only %d random batches had several valid statements", several)
				}
			}
		})
	}
}

// randomBatch nests quotes, comments and separators in one another at random.
func randomBatch(random *rand.Rand) string {
	pairs := [][2]string{
		{"'", "'"}, {"e'", "'"}, {"u&'", "'"}, {"n'", "'"}, {"$$", "$$"}, {"$a$", "$a$"}, {`1 as "x`, `"`},
		{"/*", "*/"}, {"--", "\n"}, {"e''\n'", "'"}, {"1 as a$$", ""},
	}
	noise := []string{"; select ", "; select ", `\`, `\'`, "''", `""`, "\n", "\r", " ", "--", "/*", "*/", "$$", "$a$", "'"}
	var batch strings.Builder
	for range 1 + random.IntN(3) {
		pair := pairs[random.IntN(len(pairs))]
		batch.WriteString("select " + pair[0])
		for range random.IntN(4) {
			batch.WriteString(noise[random.IntN(len(noise))])
		}
		batch.WriteString(pair[1] + ";")
	}
	return batch.String()
}
