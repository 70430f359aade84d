//go:build unix

package pgbin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func install(t *testing.T, dir string, programs ...string) string {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range programs {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDiscovery(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	linked := install(t, root+"/own/bin", "postgres", "initdb")
	older := install(t, root+"/qtrace/debian/usr/lib/postgresql/9.6/bin", "postgres", "initdb")
	newer := install(t, root+"/qtrace/debian/usr/lib/postgresql/15/bin", "postgres", "initdb")
	client := install(t, root+"/qtrace/debian/usr/lib/postgresql/17/bin", "psql")
	if err := os.Symlink(linked+"/postgres", install(t, root+"/path")+"/postgres"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", client+":"+root+"/path:"+linked)
	t.Setenv("XDG_DATA_HOME", root)

	found := slices.DeleteFunc(Installed(), func(dir string) bool { return !strings.HasPrefix(dir, root) })
	if want := []string{linked, newer, older}; !slices.Equal(found, want) {
		t.Errorf("found %q, want %q", found, want)
	}
	for given, want := range map[string]string{"": linked, older: older, root + "/own": linked, client: ""} {
		if got, err := Find(given); got != want || (err != nil) != (want == "") {
			t.Errorf("Find(%q) = %q, %v; want %q", given, got, err, want)
		}
	}

	libraries := install(t, root+"/qtrace/debian/usr/lib/x86_64-linux-gnu")
	t.Setenv("LD_LIBRARY_PATH", "/mine")
	t.Setenv("PGHOST", "elsewhere")
	if env := Environ(newer); env[len(env)-1] != "LD_LIBRARY_PATH="+libraries+":/mine" || slices.Contains(env, "PGHOST=elsewhere") {
		t.Error("the environment lacks the unpacked libraries, or has PGHOST")
	}
}
