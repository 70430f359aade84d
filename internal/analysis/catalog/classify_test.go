package catalog

import (
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

func TestClassified(t *testing.T) {
	c := Classified(
		[]trace.Module{{Name: "server", Recorded: true}, {Name: "libc.so.6"}},
		[]trace.Function{
			{Name: "compare.isra.0"}, {Name: "server+0x10"}, {Name: "count_rows"}, {Name: "strcoll", Module: 1}, {Name: "memcpy", Module: 1},
		},
		engine.Classification{
			Exclude: []string{"count_rows"},
			Badges:  []engine.Badge{{Name: "C library", Modules: engine.Patterns{"libc.*"}}},
			Categories: []engine.Category{
				{Name: "collation", Functions: engine.Patterns{"compare", "strcoll", "server*"}},
				{Name: "C", Modules: engine.Patterns{"libc.*"}, Helper: true},
			},
		})
	for i, want := range []struct {
		alone, underSorting, badge string
		excluded                   bool
	}{
		{"collation", "collation", "", false},
		{"", "sorting", "", false},
		{"", "sorting", "", true},
		{"collation", "collation", "C library", false},
		{"C", "sorting", "C library", false},
	} {
		f := &c.Functions[i]
		if f.Category != want.alone || f.CategoryUnder("sorting") != want.underSorting || f.Badge != want.badge || f.Excluded != want.excluded {
			t.Errorf("got %+v, want %+v", f, want)
		}
	}
}
