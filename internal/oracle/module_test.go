package oracle_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/qtrace/qtrace/internal/testenv"
)

// buildModule compiles testdata/NAME.c for the server, and returns the statement that loads it.
func (db *database) buildModule(t *testing.T, name string) string {
	t.Helper()
	include, stubs := testenv.Headers(t, db.Server), t.TempDir()
	// conda-forge builds against a C library old enough to have this header.
	must(t, os.WriteFile(filepath.Join(stubs, "xlocale.h"), nil, 0o600))
	module := filepath.Join(db.cluster.Dir(), name+".so")
	if _, err := os.Stat(module); err != nil {
		out, err := exec.Command(testenv.Tool(t, "gcc"), "-O2", "-w", "-shared", "-fPIC", "-I", stubs, "-I", include, "-I", filepath.Dir(include),
			"-o", module, filepath.Join("testdata", name+".c")).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		must(t, os.Chmod(module, 0o755))
	}
	return "LOAD '" + module + "';"
}
