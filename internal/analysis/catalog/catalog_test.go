package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/trace"
)

func TestEntries(t *testing.T) {
	modules := []trace.Module{{Name: "server", Recorded: true, PID: 1}, {Name: "server", Recorded: true, PID: 2}}
	c := New(modules, []trace.Function{
		{Name: "palloc", Offset: 1}, {Name: "palloc0", Offset: 2}, {Name: "ExecHashJoin", Offset: 3},
		{Name: "palloc", Offset: 1, Module: 1, Category: "memory"},
	})
	if entries, err := c.Entries("palloc"); err != nil || !slices.Equal(entries, []trace.FunctionID{0, 3}) {
		t.Errorf("palloc has entries %v, %v", entries, err)
	}
	if f := c.Functions[c.ID(0)]; c.ID(0) != c.ID(3) || f.Ambiguous || f.Category != "memory" {
		t.Errorf("one function in two processes became %+v", c.Functions)
	}
	for name, want := range map[string]string{
		"paloc":                    "did you mean palloc or palloc0?",
		"hashjoin":                 "did you mean ExecHashJoin?",
		"ExecHsahJoin":             "did you mean ExecHashJoin?",
		"unrelated":                "'qtrace functions' lists",
		"":                         "'qtrace functions' lists",
		strings.Repeat("p", 1<<20): "'qtrace functions' lists",
	} {
		if _, err := c.Entries(name); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
			t.Errorf("%.20q: %.300v, want %q", name, err, want)
		}
	}
}

func TestOneAgreesWithTheCatalog(t *testing.T) {
	modules := []trace.Module{{Name: "server", Recorded: true}, {Name: "libc.so.6"}}
	entries := []trace.Function{
		{Name: "compare", Offset: 1}, {Name: "memcpy", Module: 1, Offset: 2}, {Name: "alone", Offset: 3},
		{Name: "compare", Offset: 4}, {Name: "memcpy", Module: 1, Offset: 5, Category: "memory"}, {Name: "compare", Module: 1},
	}
	all := New(modules, entries)
	for i := range trace.FunctionID(len(entries)) {
		if got, want := *One(modules, entries, i), all.Functions[all.ID(i)]; got != want {
			t.Errorf("entry %d is %+v, want %+v", i, got, want)
		}
	}
}
