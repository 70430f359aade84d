package meaning

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres/pgbin"
	"github.com/qtrace/qtrace/internal/testenv"
)

var updateWaitNames = flag.Bool("update", false, "rewrite waitnames.txt from the servers")

func TestWaitNamesAreTheServers(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "Linux")
	}
	library := filepath.Join(t.TempDir(), "waitnames.so")
	if out, err := exec.Command(testenv.Tool(t, "gcc"), "-shared", "-fPIC", "-o", library, "testdata/waitnames.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	versions := maps.Clone(waitNamesByVersion())
	for _, server := range testenv.EveryPostgres(t) {
		list := exec.Command(filepath.Join(server.BinDir, "postgres"), "--version")
		list.Env = append(pgbin.Environ(server.BinDir), "LD_PRELOAD="+library)
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		ours, theirs := versions[server.Major], waitNames{}
		for line := range strings.Lines(string(out)) {
			var number uint32
			var want engine.WaitEvent
			if _, err := fmt.Sscan(line, &number, &want.Type, &want.Name); err != nil {
				t.Fatalf("%q: %v", line, err)
			}
			theirs[number] = want
			if got := ours.event(number); got.String() != want.String() && !*updateWaitNames {
				t.Errorf("%s: %#x is %s, not %s", server.Name, number, want, got)
			}
		}
		if len(theirs) < 200 {
			t.Errorf("%s names only %d events", server.Name, len(theirs))
		}
		versions[server.Major] = theirs
	}
	if *updateWaitNames {
		writeWaitNames(t, versions)
	}
}

func writeWaitNames(t *testing.T, versions map[int]waitNames) {
	var lines []string
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		names := versions[version]
		for _, number := range slices.Sorted(maps.Keys(names)) {
			if _, follows := names[number-1]; !follows || len(lines[len(lines)-1]) > 100 {
				lines = append(lines, fmt.Sprintf("%d %#08x %s", version, number, names[number].Type))
			}
			lines[len(lines)-1] += " " + names[number].Name
		}
	}
	if err := os.WriteFile("waitnames.txt", []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestUnknownWaitsGetNumbersForNames(t *testing.T) {
	for version := Oldest; version <= Newest; version++ {
		for number, want := range map[uint32]engine.WaitEvent{
			lwLockWait | 300: {Type: "LWLock", Name: "#300", Class: engine.OnOthers},
			0x07000002:       {Type: "Extension", Name: "#2", Class: engine.OnOther},
			0x7f000001:       {Type: "Unknown", Name: "0x7f000001", Class: engine.OnOther},
		} {
			if got := waitNamesByVersion()[version].event(number); got != want {
				t.Errorf("version %d: %#x is %#v, want %#v", version, number, got, want)
			}
		}
	}
}

func TestWaitsHaveTheirClassesInEveryVersion(t *testing.T) {
	want := map[string]engine.WaitClass{
		"ipc:executegather": engine.OnWorkers, "ipc:bgworkershutdown": engine.OnWorkers, "ipc:hashbuildelect": engine.OnWorkers,
		"ipc:syncrep": engine.OnOthers, "bufferpin:bufferpin": engine.OnOthers, "ipc:bufferio": engine.OnIO, "client:clientwrite": engine.OnClient,
	}
	for version := Oldest; version <= Newest; version++ {
		got := map[string]engine.WaitClass{}
		for _, event := range waitNamesByVersion()[version] {
			if name := strings.ToLower(event.String()); want[name] != "" {
				got[name] = event.Class
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("version %d: got %v, want %v", version, got, want)
		}
	}
}
