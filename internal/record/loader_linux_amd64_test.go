package record_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/qtrace/qtrace/internal/record"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

// startHost runs testdata/plugins/host.c on plug-ins, each built by a command line.
func startHost(t *testing.T, order string, builds ...string) *lifecycle {
	l := &lifecycle{t: t, dir: t.TempDir()}
	for _, build := range append(builds, "gcc host.c -ldl -Wl,-rpath,$ORIGIN -o host") {
		words := strings.Fields(build)
		words[len(words)-1] = filepath.Join(l.dir, words[len(words)-1])
		if strings.HasSuffix(build, ".so") {
			words = append(words, "-shared", "-fPIC")
		}
		compile := exec.Command(testenv.Tool(t, words[0]), append(words[1:], "-O2")...)
		compile.Dir = "testdata/plugins"
		if out, err := compile.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	l.fixtureProcess = (&fixture{path: filepath.Join(l.dir, "host")}).launch(t, order)
	t.Cleanup(func() {
		_ = l.cmd.Process.Signal(os.Interrupt)
		_ = l.cmd.Wait()
	})
	l.pid, _ = strconv.Atoi(l.hears("ready"))
	return l
}

func (l *lifecycle) runPlugins(want int) {
	l.begin()
	if got := l.hears("done"); got != strconv.Itoa(want) {
		l.t.Errorf("the plug-ins give %s, not %d", got, want)
	}
}

func (l *lifecycle) isPlugin(path string) bool { return filepath.Dir(path) == l.dir }

// The loader gives all three the same address.
func TestPluginsThatComeAndGo(t *testing.T) {
	l := startHost(t, "a.so b.so a.so a.so", "gcc plain.c -DSTEP=step_a -o a.so", "gcc plain.c -DSTEP=step_b -o b.so")
	r := l.record(record.Options{Module: l.isPlugin}, func() { l.runPlugins(4 * 42) })
	var got []string
	for c, err := range r.Calls(trace.Filter{}) {
		noError(t, err)
		if f := r.Functions()[c.Function]; f.Name == "run" || strings.HasPrefix(f.Name, "step") {
			got = append(got, fmt.Sprint(r.Modules()[f.Module].Name, ":", f.Name, "=", c.Result))
		}
	}
	a, b := []string{"a.so:run=42", "a.so:step_a=21"}, []string{"b.so:run=42", "b.so:step_b=21"}
	if !slices.Equal(got, slices.Concat(a, b, a, a)) || r.Losses()["unrecorded_module_calls"] != 0 {
		t.Errorf("calls %v, losses %v", got, r.Losses())
	}
	if r.Totals().Stalled == 0 {
		t.Error("waiting for the translations is not a stall")
	}
}

func TestExceptionsPassThroughPlugins(t *testing.T) {
	l := startHost(t, "+passes.so catches.so", "g++ passes.cc -o passes.so", "g++ catches.cc -o catches.so")
	var missed []string
	o := record.Options{Module: l.isPlugin, ModuleMissed: func(name string, cause error) { missed = append(missed, fmt.Sprint(name, ": ", cause)) }}
	r := l.record(o, func() { l.runPlugins(101) })
	if len(missed) != 1 || !strings.HasPrefix(missed[0], "passes.so: it calls C++") || r.Losses()["unrecorded_module_calls"] != 2 {
		t.Errorf("missed %q, with the losses %v", missed, r.Losses())
	}
	if calls := callsOf(t, r, "recover"); len(calls) != 1 || calls[0].Result != 100 {
		t.Errorf("the handler's calls: %+v", calls)
	}
}

func TestLoadingDoesNotDependOnTheRecorder(t *testing.T) {
	l := startHost(t, "a.so", "gcc plain.c -DSTEP=step -o a.so")
	over := make(chan struct{})
	var stalled sync.Once
	o := record.Options{Module: func(path string) bool {
		if strings.HasSuffix(path, "/a.so") {
			stalled.Do(func() { <-over })
		}
		return l.isPlugin(path)
	}}
	r := l.record(o, func() {
		defer close(over)
		l.runPlugins(42)
	})
	if calls := callsOf(t, r, "run"); len(calls) != 1 || calls[0].Flags&trace.External == 0 || r.Losses()["unrecorded_module_calls"] != 1 {
		t.Errorf("calls %+v, losses %v", calls, r.Losses())
	}
}
