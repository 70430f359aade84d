package postgres_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

func TestTheProfileNamesExportedFunctions(t *testing.T) {
	profile := postgres.Profile()
	for _, server := range testenv.Postgres(t) {
		file, err := elf.Open(filepath.Join(server.BinDir, "postgres"))
		if err != nil {
			t.Fatal(err)
		}
		symbols, err := file.DynamicSymbols()
		file.Close()
		if err != nil {
			t.Fatal(err)
		}
		// PostgreSQL 15 renamed these.
		absent := []string{"pg_analyze_and_rewrite", "parse_analyze"}
		if server.Name < "pg15" {
			absent = []string{"pg_analyze_and_rewrite_fixedparams", "pg_analyze_and_rewrite_varparams", "parse_analyze_fixedparams"}
		}
		if server.Name < "pg14" {
			absent = append(absent, "pg_rewrite_query")
		}
		names := slices.Clone(profile.Crop)
		for _, s := range profile.Signatures {
			names = append(names, s.Function)
		}
		for _, name := range names {
			if exported := slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name }); exported == slices.Contains(absent, name) {
				t.Errorf("%s: %s is exported: %v", server.Name, name, exported)
			}
		}
	}
}

func TestSignaturesAgreeWithTheHeaders(t *testing.T) {
	checked := false
	for _, server := range testenv.Postgres(t) {
		// Debian keeps the headers in a package of their own.
		paths, _ := filepath.Glob(filepath.Join(server.BinDir, "../include/server/*.h"))
		deeper, _ := filepath.Glob(filepath.Join(server.BinDir, "../include/server/*/*.h"))
		var headers []byte
		for _, path := range append(paths, deeper...) {
			header, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			headers = append(headers, header...)
		}
		if headers == nil {
			continue
		}
		checked = true
		for _, s := range postgres.Profile().Signatures {
			match := regexp.MustCompile(`\nextern \w+ \*?` + s.Function + `\(([^)]*)\);`).FindSubmatch(headers)
			if match == nil {
				t.Fatalf("%s: %s is not declared", server.Name, s.Function)
			}
			params := strings.Split(string(match[1]), ",")
			if got := max(len(params)-trace.MaxArgs, 0); got != s.StackArgs {
				t.Errorf("%s: %s has %d stack arguments, not %d", server.Name, s.Function, got, s.StackArgs)
			}
			for _, read := range s.Reads {
				if param := strings.TrimSpace(params[read.Arg]); param != "const char *"+read.Name {
					t.Errorf("%s: argument %d of %s is %q, not the text %s", server.Name, read.Arg, s.Function, param, read.Name)
				}
			}
		}
	}
	if !checked {
		testenv.Missing(t, "a PostgreSQL with its server headers")
	}
}
