package engine_test

import (
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
)

func TestMalformedNamesAreRefusedAtTheirPlace(t *testing.T) {
	for entry, want := range map[string]string{
		`{"table": "t"}`: "needs a name",
		`{"name": "f"}`:  "needs one of",
		`{"name": "f", "table": "t", "table_of": "g"}`:          "needs one of",
		`{"name": "f", "pointed_to_by": "g", "offset": 8}`:      "place in a table",
		`{"name": "f", "table": "t", "since": 16, "until": 15}`: "no version",
	} {
		_, err := engine.ParseProfile([]byte(`{"names": [` + entry + `]}`))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "names[0]") {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
