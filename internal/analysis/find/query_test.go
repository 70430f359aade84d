package find

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
)

func TestSearchesAreRead(t *testing.T) {
	number := func(n uint64) Query { return Query{value: engine.Known(n), lsn: engine.Known(engine.LSN(n))} }
	for search, want := range map[string]Query{
		"palloc":              {name: "palloc", text: "palloc"},
		"std::sort":           {name: "std::sort", text: "std::sort"},
		"name:42":             {name: "42"},
		"text:page:a/1":       {text: "page:a/1"},
		"42":                  number(42),
		"0xFF":                number(255),
		"value:-1":            number(1<<64 - 1),
		"1/2A":                {lsn: engine.Known(engine.LSN(1<<32 | 42))},
		"page:a/b/12":         {page: &pageQuery{relation: "a/b", block: 12}},
		"row:s.orders/(1, 3)": {page: &pageQuery{relation: "s.orders", block: 1, slot: engine.Known[uint16](3)}},
	} {
		if got, err := Parse(search); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is %+v, %v", search, got, err)
		}
	}
}

func TestAMalformedSearchIsPointedAt(t *testing.T) {
	for _, marked := range []string{
		"^", "text:^", "page:^", "page:^/1", "page:orders^", "page:orders/^x", "page:orders/^4294967296", "page:orders/1^x",
		"row:orders/^1", "row:orders/(1^)", "row:orders/(1,^65536)", "row:orders/(1,2^", "lsn:12^", "0x^", "0x1^g", "^18446744073709551616",
	} {
		_, err := Parse(strings.Replace(marked, "^", "", 1))
		if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.At != strings.Index(marked, "^") {
			t.Errorf("%s: %v", marked, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"row:a/(1,2)", "page:é/", "lsn:/", "-", "\xff:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, search string) {
		q, err := Parse(search)
		if err == nil && reflect.DeepEqual(q, Query{}) || err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %+v, %v", search, q, err)
		}
	})
}
