package oracle_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/calltree"
	"github.com/qtrace/qtrace/internal/analysis/findings"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/open"
	"github.com/qtrace/qtrace/internal/run"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

func profilesPage(t *testing.T) string {
	page, err := os.ReadFile("../../docs/profiles.md")
	must(t, err)
	return string(page)
}

func TestProfileExample(t *testing.T) {
	between := func(start, end string) string {
		_, text, _ := strings.Cut(profilesPage(t), start)
		text, _, _ = strings.Cut(text, end)
		return text
	}
	profile, sql := []byte(between("```json", "```")), between(`-c "`, "\"\n")
	must(t, open.CheckProfile(profile))
	onServers(t, testenv.Postgres(t), "", func(t *testing.T, db *database) {
		r, err := db.run(t, run.Options{Profile: profile, Request: engine.Request{Statement: sql}})
		must(t, err)

		w, err := calltree.NewWork(r.Trace)
		must(t, err)
		entries, err := w.Catalog.Entries("pg_md5_hash")
		must(t, err)
		if category := w.Catalog.Functions[w.Catalog.ID(entries[0])].Category; category != "digests" {
			t.Errorf("the category is %q", category)
		}
		read := 0
		for call, err := range r.Calls(trace.Filter{Functions: entries}) {
			must(t, err)
			if c := (engine.Call{Call: *call, Func: &r.Functions()[call.Function]}); string(c.Bytes("hashed")) == "order" {
				read++
			}
		}
		if read != 5000 {
			t.Errorf("the value was read %d times", read)
		}
		report, err := findings.NewReport(r.Trace)
		must(t, err)
		if !slices.ContainsFunc(report.Findings, func(f findings.Finding) bool { return f.Title == "The statement computes 5,000 MD5 digests." }) {
			t.Errorf("found %+v", report.Findings)
		}
	})
}

func TestEveryProfileKeyIsDocumented(t *testing.T) {
	page := profilesPage(t)
	for pending := []reflect.Type{reflect.TypeFor[engine.Profile]()}; len(pending) > 0; pending = pending[1:] {
		switch kind := pending[0]; kind.Kind() {
		case reflect.Slice, reflect.Map:
			pending = append(pending, kind.Elem())
		case reflect.Struct:
			for field := range kind.Fields() {
				if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" && !strings.Contains(page, "`"+key+"`") {
					t.Errorf("docs/profiles.md lacks %s's key %q", kind.Name(), key)
				}
				pending = append(pending, field.Type)
			}
		}
	}
}
