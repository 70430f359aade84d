package oracle_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/testenv"
)

func statementTexts(e *explain.Explanation) (texts []string) {
	for _, s := range e.Statements {
		texts = append(texts, s.Text)
	}
	return texts
}

func TestAQueryWithinACommandHasThatCommandsText(t *testing.T) {
	want := []string{
		"DECLARE c CURSOR FOR SELECT 1", "EXPLAIN ANALYZE SELECT 2", "SELECT '" + strings.Repeat("x", 300) + "'", "CREATE TABLE n AS SELECT 3",
		"REFRESH MATERIALIZED VIEW m",
	}
	onServers(t, testenv.Postgres(t), "CREATE MATERIALIZED VIEW m AS SELECT 4", func(t *testing.T, db *database) {
		if got := statementTexts(db.trace(t, strings.Join(want, "; ")).E); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestNamesAreDecodedFromTheDatabasesEncoding(t *testing.T) {
	want := []string{"SELECT '" + strings.Repeat("é", 300) + "'", "WITH où AS MATERIALIZED (SELECT thé() FROM café) TABLE où", "SELECT 'ñ'"}
	onServers(t, testenv.Postgres(t)[:1], "", func(t *testing.T, db *database) {
		db.query(t, "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
		db.dsn += " dbname=latin"
		db.query(t, "CREATE TABLE café AS SELECT 1; CREATE FUNCTION thé() RETURNS void LANGUAGE plpgsql AS $$BEGIN PERFORM 'ñ'; END$$")
		e := db.trace(t, strings.Join(want[:2], "; ")).E
		if got := statementTexts(e); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
		if got := outline(e); got != "Result 1/1\nCTE Scan on où 1/1\n Seq Scan on café 1/1\n  Result 1/1 in \"thé\"()" {
			t.Error(got)
		}
	})
}
