//go:build unix

package run

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectFiles compares the current folder with a sorted list of NAME=CONTENTS.
func expectFiles(t *testing.T, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	must(t, err)
	var got []string
	for _, entry := range entries {
		data, _ := os.ReadFile(entry.Name())
		got = append(got, entry.Name()+"="+string(data))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

// bothWays runs a test with the best file that the system has, and with the
// fallback. Its start makes an output that holds some data.
func bothWays(t *testing.T, test func(t *testing.T, start func(path, data string) *output)) {
	for _, way := range []string{"best", "fallback"} {
		t.Run(way, func(t *testing.T) {
			t.Chdir(t.TempDir())
			test(t, func(path, data string) *output {
				o, err := createOutput(path, noon)
				must(t, err)
				if way == "fallback" {
					o.close()
					must(t, o.createTemporary())
				}
				_, err = o.WriteString(data)
				must(t, err)
				return o
			})
		})
	}
}

func commit(t *testing.T, o *output, wantPath, wantData string) {
	t.Helper()
	defer o.close()
	if path, err := o.commit(); err != nil || path != wantPath {
		t.Fatalf("saved as %q, %v; want %q", path, err, wantPath)
	}
	if data, err := os.ReadFile(o.contents); err != nil || string(data) != wantData {
		t.Errorf("read back %q, %v; want %q", data, err, wantData)
	}
}

func TestOnlyACompleteFileReplaces(t *testing.T) {
	bothWays(t, func(t *testing.T, start func(path, data string) *output) {
		must(t, os.WriteFile("out", []byte("old"), 0o644))
		start("out", "abandoned").close()
		expectFiles(t, "out=old")
		commit(t, start("out", "new"), "out", "new")
		expectFiles(t, "out=new")
		if info, err := os.Stat("out"); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the file is not private: %v, %v", info, err)
		}
	})
}

func TestGeneratedNamesNeverOverwrite(t *testing.T) {
	bothWays(t, func(t *testing.T, start func(path, data string) *output) {
		first, second := start("", "1"), start("./", "2")
		commit(t, first, "qtrace-20260102-120000.qtrace", "1")
		commit(t, second, "qtrace-20260102-120000-2.qtrace", "2")
		expectFiles(t, "qtrace-20260102-120000-2.qtrace=2", "qtrace-20260102-120000.qtrace=1")
	})
}

func TestALinkIsFollowed(t *testing.T) {
	bothWays(t, func(t *testing.T, start func(path, data string) *output) {
		must(t, os.WriteFile("target", nil, 0o600))
		must(t, os.Symlink("target", "link"))
		commit(t, start("link", "new"), "target", "new")
		expectFiles(t, "link=new", "target=new")
	})
}

func TestTheNullDeviceKeepsNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, start func(path, data string) *output) {
		t.Setenv("TMPDIR", ".")
		o := start(os.DevNull, "data")
		if o.destination != "" {
			t.Fatalf("the trace would replace %s", o.destination)
		}
		commit(t, o, "", "data")
		expectFiles(t)
	})
}

func TestNothingHasANameUntilComplete(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has unnamed files")
	}
	t.Chdir(t.TempDir())
	o, err := createOutput("out", noon)
	must(t, err)
	defer o.close()
	expectFiles(t)
}

func TestBadDestinationsAreRefusedAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("pipe", 0o600))
	must(t, os.WriteFile("protected", nil, 0o400))
	must(t, os.Mkdir("closed", 0o500))
	cases := map[string]string{
		"absent/out":             "create the folder",
		"absent/":                "create the folder",
		"protected/out":          "not a directory",
		"pipe":                   "not a regular file",
		strings.Repeat("n", 300): "name too long",
	}
	if os.Geteuid() != 0 {
		cases["protected"], cases[filepath.Join("closed", "out")] = "permission denied", "permission denied"
	}
	for path, want := range cases {
		if _, err := createOutput(path, noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: %v, want %q", path, err, want)
		}
	}
}
