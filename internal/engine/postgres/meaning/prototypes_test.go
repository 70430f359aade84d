package meaning

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

var cLibrary = regexp.MustCompile(`^(mem(cpy|move|set|cmp)|strlen|malloc|free|pread|pwrite)$`)

// declared finds the declarations in a server's headers, and the header of each.
func declared(t *testing.T, include string) map[string][]string {
	declaration := regexp.MustCompile(`\n(?:pg_nodiscard )?extern (?:pg_nodiscard )?([\w ]+?[ *]+)(\w+)\(([^()]*)\)`)
	top, _ := filepath.Glob(include + "/*.h")
	deeper, _ := filepath.Glob(include + "/*/*.h")
	found := map[string][]string{}
	for _, path := range append(top, deeper...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(path, "/fe_") {
				found[match[2]] = []string{path, match[1], match[3]}
			}
		}
	}
	return found
}

func TestPrototypesAgreeWithTheHeaders(t *testing.T) {
	for _, server := range testenv.EveryPostgres(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			declarations := declared(t, testenv.Headers(t, server))
			includes, checks := "#include \"postgres.h\"\n#include \"utils/rel.h\"\n", ""
			for _, v := range Profile().Prototypes.Prototypes {
				p := v.Declaration
				if !v.Include(server.Major) || cLibrary.MatchString(p.Function) {
					continue
				}
				d := declarations[p.Function]
				if d == nil || strings.Count(d[2], ",")+1 != len(p.Parameters) || (strings.TrimSpace(d[1]) == "void") != (p.Result == "") {
					t.Errorf("%+v is declared as %q", p, d)
					continue
				}
				includes += fmt.Sprintf("#include %q\n", d[0])
				check := func(declaration string, as engine.Type) {
					checks += fmt.Sprintf("{ %s; _Static_assert(sizeof(%s) == %d, %q); }\n",
						declaration, regexp.MustCompile(`\w+$`).FindString(declaration), as.Size(), p.Function)
				}
				for i, parameter := range strings.Split(d[2], ",") {
					if parameter = strings.TrimSpace(parameter); !strings.ContainsAny(parameter, " *") {
						parameter += " unnamed"
					}
					check(parameter, p.Parameters[i].Type)
				}
				if p.Result != "" {
					check(d[1]+"result", p.Result)
				}
			}
			runC(t, server, includes+"int main(void) {\n"+checks+"}\n")

			signatures, _ := Profile().SignaturesFor(server.Major)
			for _, s := range signatures {
				if d := declarations[s.Function]; d != nil && s.StackArgs > max(strings.Count(d[2], ",")+1-trace.MaxArgs, 0) {
					t.Errorf("%s does not have %d stack arguments: %q", s.Function, s.StackArgs, d)
				}
			}
		})
	}
}
