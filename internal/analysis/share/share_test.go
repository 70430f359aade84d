package share

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/catalog"
	"github.com/qtrace/qtrace/internal/analysis/explain"
	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

const ms = time.Millisecond

var profile = engine.Classification{
	Exclude: []string{"instrument"}, Blocking: engine.Patterns{"poll"}, Idle: engine.Patterns{"read_request"},
	Categories: []engine.Category{{Name: "sorting", Functions: engine.Patterns{"sort"}}},
	Phases: []engine.Phase{
		{Name: "plan", Functions: engine.Patterns{"plan"}, Interrupts: []string{"execute"}},
		{Name: "execute", Functions: engine.Patterns{"execute"}},
		{Name: "compile", Functions: engine.Patterns{"compile"}, Interrupts: []string{"execute"}, Alone: true},
	},
}

// recording writes a thread on which instructions take no time, so that gaps are only what a test makes.
type recording struct{ *testtrace.Thread }

func (r recording) work(name string, instructions uint64, body ...func()) {
	r.Call(name, 0, append(body, func() { r.Instructions += instructions })...)
}

func (r recording) library(name string, calls int, each time.Duration) {
	for range calls {
		r.Call(name, 0, func() { r.Wait(each) })
	}
}

func estimate(t *testing.T, native time.Duration, record func(recording)) *Estimate {
	t.Helper()
	b := testtrace.New()
	if native > 0 {
		b.SetContext(trace.Context{Native: &native})
	}
	b.DefineLibrary("poll", "memcpy", "strcoll", "optimize")
	record(recording{b.Thread()})
	e, err := Of(explain.New(b.Open(t), engine.Knowledge{Profile: engine.Profile{Classification: profile}}))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func expect(t *testing.T, e *Estimate, function string, want, tolerance time.Duration) {
	t.Helper()
	_, total := e.ByFunction()
	got := total[slices.IndexFunc(e.Catalog.Functions, func(f catalog.Function) bool { return f.Name == function })]
	if (got - want).Abs() > tolerance {
		t.Errorf("%s takes %v, want %v", function, got, want)
	}
}

func TestOurOwnDoingCountsAsNothing(t *testing.T) {
	e := estimate(t, 0, func(r recording) {
		r.work("read_request", 0, func() { r.library("poll", 1, time.Second) })
		r.work("instrument", 1e9, func() { r.library("strcoll", 1, time.Second) })
		r.work("copy", 0, func() { r.library("memcpy", 10_000, 32) })
		r.work("compare", 0, func() { r.library("strcoll", 10_000, 130) })
		r.work("sleep", 0, func() { r.library("poll", 1, 20*ms) })
	})
	if e.CallOverhead != 30 {
		t.Errorf("the overhead is %v, want 30ns", e.CallOverhead)
	}
	expect(t, e, "read_request", 0, 0)
	expect(t, e, "instrument", 0, 0)
	expect(t, e, "copy", 0, 20*time.Microsecond)
	expect(t, e, "compare", 800*time.Microsecond, 0)
	expect(t, e, "sleep", 20*ms, time.Microsecond)
}

func TestPausesAreLeftOut(t *testing.T) {
	e := estimate(t, 0, func(r recording) {
		for _, name := range []string{"strcoll", "poll"} {
			r.library(name, 5000, 220)
			r.library(name, 1, 20*ms)
			r.library(name, 5000, 220)
		}
		r.library("optimize", 1, 20*ms)
	})
	expect(t, e, "strcoll", 2*ms, 2*ms)
	expect(t, e, "poll", 22*ms, ms/10)
	expect(t, e, "optimize", 20*ms, ms/10)
}

func TestCalibration(t *testing.T) {
	for name, c := range map[string]struct {
		native, waited time.Duration
		want           float64
	}{
		"by the native run":         {300 * ms, 0, 0.3},
		"clamped":                   {600 * ms, 0, mostRate},
		"with no native run":        {0, 0, defaultRate},
		"only the native run waits": {5 * time.Second, 0, defaultRate},
		"only the traced run waits": {300 * ms, 5 * time.Second, defaultRate},
		"waits dwarf the work":      {5300 * ms, 5 * time.Second, defaultRate},
	} {
		e := estimate(t, c.native, func(r recording) { r.work("execute", 1e9, func() { r.library("poll", 1, c.waited) }) })
		if math.Abs(e.NsPerInstruction-c.want) > 0.005 || e.Calibrated != (c.want != defaultRate) {
			t.Errorf("%s: got %+v, want %v", name, e.Rate, c.want)
		}
	}
}

func TestLibrariesFitInTheNativeTime(t *testing.T) {
	e := estimate(t, 17*ms, func(r recording) { r.work("execute", 1e8, func() { r.library("optimize", 1, 20*ms) }) })
	expect(t, e, "optimize", 10*ms, time.Microsecond)
}

func TestPhasesAndCategories(t *testing.T) {
	e := estimate(t, 0, func(r recording) {
		r.work("plan", 100, func() { r.work("execute", 100) })
		r.work("execute", 100, func() {
			r.work("plan", 100)
			r.work("compile", 400, func() { r.work("sort", 100, func() { r.work("server+0x10", 700) }) })
		})
		r.work("reply", 100)
	})
	if got, want := e.ByPhase(), []Part{{"plan", 42}, {"execute", 126}, {"compile", 56}, {Other, 14}}; !slices.Equal(got, want) {
		t.Errorf("the phases are %v, want %v", got, want)
	}
	if got, want := e.ByCategory(), []Part{{Other, 126}, {"sorting", 112}}; !slices.Equal(got, want) {
		t.Errorf("the categories are %v, want %v", got, want)
	}
}
