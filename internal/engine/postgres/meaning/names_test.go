package meaning

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/qtrace/qtrace/internal/record/elfload"
	"github.com/qtrace/qtrace/internal/record/program"
	"github.com/qtrace/qtrace/internal/record/translate"
	"github.com/qtrace/qtrace/internal/testenv"
)

// leastInferred is the percentage of a version's rules that must find their function.
const leastInferred = 95

// Each build is stripped in memory. Those that had symbols are the oracle.
func TestInferredNamesAreTheRealOnes(t *testing.T) {
	for _, server := range testenv.EveryPostgres(t) {
		t.Run(server.Name, func(t *testing.T) {
			file, err := os.ReadFile(filepath.Join(server.BinDir, "postgres"))
			if err != nil {
				t.Fatal(err)
			}
			p, err := elfload.Load(file)
			if err != nil {
				t.Fatal(err)
			}
			symbols := map[uint64][]string{}
			for _, s := range p.Symbols {
				symbols[s.Addr] = append(symbols[s.Addr], s.Name)
			}
			p.Symbols = slices.DeleteFunc(p.Symbols, func(s program.Symbol) bool { return !s.Exported })
			for i := range p.Ranges {
				p.Ranges[i].Fragment = false // known from a symbol
			}
			rules := Profile().NamesFor(server.Major)
			translation, err := translate.Translate(p, translate.Options{FirstSite: 1, Names: rules})
			if err != nil {
				t.Fatal(err)
			}
			inferred := map[string]int{}
			for _, site := range translation.Sites {
				if !site.Inferred {
					continue
				}
				inferred[site.Name]++
				if names := symbols[site.Addr]; len(names) > 0 && !slices.Contains(names, site.Name) {
					t.Errorf("%s is really %v", site.Name, names)
				}
			}
			var missing []string
			for _, rule := range rules {
				if inferred[rule.Name]--; inferred[rule.Name] < 0 {
					missing = append(missing, rule.Name)
				}
			}
			t.Logf("%d of %d rules hold; not %v", len(rules)-len(missing), len(rules), missing)
			if 100*len(missing) > (100-leastInferred)*len(rules) {
				t.Error("too few names were inferred")
			}
		})
	}
}
