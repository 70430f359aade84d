package trace

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	testContext = Context{
		Started: time.Date(2024, 2, 29, 12, 0, 0, 123456789, time.UTC), Engine: "postgres", EngineVersion: "18.1",
		Statement: "select 'caf\xe9', $1", Parameters: []string{"", "\x00"}, Settings: map[string]string{"work_mem": "4MB", "jit": "off"},
		Rows: new(int64(0)), Native: new(time.Millisecond), Traced: new(5 * time.Millisecond), Committed: true,
		Error: "division by zero", Crop: []string{"PortalRun"}, Notes: []string{"One.", "Two."},
	}
	testModule = Module{
		Name: "libc.so.6", Path: "/lib/\xff/libc.so.6", BuildID: "ab12", Hash: "cd34", PID: 41, Base: 1 << 63, Size: 4096,
		Loaded: 5, Unloaded: 9, Recorded: true, Skipped: []Skipped{{"memcpy", "unknown instruction"}},
	}
	testFunction = Function{
		Name: "f", Module: 1, Offset: 16, Category: "memory", Args: 1, FloatArgs: 2, UsedArgs: 3, UsedFloatArgs: 4,
		FloatResult: true, Inferred: true, Values: []ValueSpec{{"name", Text}},
	}
	testThread = Thread{PID: 41, TID: 42, Name: "backend"}
)

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want one line with %q", err, part)
	}
}

func TestDescriptionsReadBack(t *testing.T) {
	// A field added to the model must be added here, and so to the format.
	for _, sample := range []any{testContext, testModule, testFunction, testThread} {
		for field, value := range reflect.ValueOf(sample).Fields() {
			if value.IsZero() {
				t.Errorf("the sample %T has no %s", sample, field.Name)
			}
		}
	}
	b := newBuilder(8)
	b.SetContext(Context{Statement: "replaced"})
	b.AddLoss("skipped_functions", 2)
	thread := b.AddThread(testThread)
	for i := range uint64(100) {
		thread.Clock(time.Duration(i), i)
	}
	b.AddModule(testModule)
	thread.Enter(b.AddFunction(testFunction), 0, 100, []uint64{1})
	b.SetContext(testContext)
	b.AddLoss("skipped_functions", 3)
	b.AddLoss("nothing", 0)
	b.Cut("the disk is full")
	b.Cut("a later reason")
	r := b.finish(t)
	wantEqual(t, "context", r.Context(), testContext)
	wantEqual(t, "module", r.Modules()[1:], []Module{testModule})
	wantEqual(t, "functions", r.Functions(), append(slices.Clone(testFunctions), testFunction))
	wantEqual(t, "threads", r.Threads(), []Thread{testThread})
	wantEqual(t, "losses", r.Losses(), map[string]uint64{"skipped_functions": 5, "cut": 1})
	wantEqual(t, "cut", r.Cut(), "the disk is full")
	wantEqual(t, "size", b.Size(), int64(b.out.Len()))
}

func TestEmptyTrace(t *testing.T) {
	b := newBuilder(8)
	b.SetContext(Context{})
	b.AddThread(Thread{})
	r := b.finish(t)
	wantEqual(t, "context", r.Context(), Context{})
	wantEqual(t, "totals", r.Totals(), Totals{})
	wantCalls(t, "calls", collect(t, r, Filter{}), nil)
	for _, id := range []CallID{0, 1, 1 << 40, math.MaxUint64} {
		if _, err := r.Call(id); !errors.Is(err, ErrNoCall) {
			t.Errorf("Call(%d): %v", id, err)
		}
	}
	if _, err := r.CallAt(9, 0); !errors.Is(err, ErrNoCall) {
		t.Errorf("CallAt: %v", err)
	}
}

func TestTimes(t *testing.T) {
	type span struct {
		start, end time.Duration
		estimated  bool
	}
	var w *ThreadWriter
	enter := func(at uint64) { w.Enter(0, 0, at, nil) }
	library := func(at uint64, start, end time.Duration) {
		w.Enter(0, External, at, nil)
		w.Clock(start, at)
		w.Floats(1, &[MaxFloatArgs]uint64{uint64(end)})
		w.Clock(end, at)
		w.Return(at, 0)
	}
	for _, test := range []struct {
		name  string
		write func()
		want  []span
	}{
		{"in proportion", func() { w.Clock(100, 0); enter(10); w.Return(75, 0); w.Clock(300, 100) }, []span{{120, 250, true}}},
		{"outside the readings", func() { enter(1); w.Clock(50, 2); w.Clock(70, 3); w.Return(4, 0) }, []span{{50, 70, true}}},
		{"no readings", func() { enter(1); w.Return(4, 0) }, []span{{0, 0, true}}},
		{"a clock that goes back", func() { w.Clock(90, 1); enter(1); w.Clock(80, 2); w.Return(2, 0) }, []span{{90, 90, false}}},
		{"the largest numbers", func() {
			w.Clock(0, 0)
			enter(1 << 63)
			w.Clock(math.MaxInt64, math.MaxUint64)
		}, []span{{math.MaxInt64 / 2, math.MaxInt64, true}}},
		{"library calls with no instructions between", func() {
			w.Clock(5, 7)
			library(7, 10, 20)
			library(7, 30, 40)
			w.Clock(50, 7)
		}, []span{{10, 20, false}, {30, 40, false}}},
		{"a reading at every event", func() {
			w.Clock(10, 7)
			enter(7)
			w.Clock(20, 7)
			w.Enter(0, External, 7, nil)
			w.Clock(30, 7)
			w.Return(7, 0)
			w.Clock(40, 7)
			w.Return(7, 0)
		}, []span{{10, 40, false}, {20, 30, false}}},
		{"around a stall", func() {
			w.Clock(0, 0)
			enter(5)
			w.Return(10, 0)
			w.Stall(100, 900, 10)
			enter(10)
			w.Clock(950, 20)
		}, []span{{50, 100, true}, {900, 950, false}}},
	} {
		for chunkEvents := 4; chunkEvents < 12; chunkEvents++ { // ends chunks at each reading in turn
			b := newBuilder(chunkEvents)
			w = b.AddThread(Thread{})
			test.write()
			var got []span
			for _, c := range collect(t, b.finish(t), Filter{}) {
				got = append(got, span{c.Start, c.End, c.TimeEstimated})
			}
			wantEqual(t, test.name, got, test.want)
		}
	}
}

func TestOddEventsAreCountedAsLosses(t *testing.T) {
	b := newBuilder(100)
	w := b.AddThread(Thread{})
	w.Return(1, 0)
	w.Leave(1, Unwound)
	w.Value(Value{})
	w.Enter(0, 0, 10, nil)
	w.Return(9, 0)
	r := b.finish(t)
	wantEqual(t, "losses", r.Losses(), map[string]uint64{"unmatched_returns": 2, "dropped_values": 1, "falling_instruction_counts": 1})
	wantEqual(t, "end", collect(t, r, Filter{})[0].EndInstructions, 10)
}

func TestLargeValues(t *testing.T) {
	const count = 40
	data := bytes.Repeat([]byte("x"), maxValueSize+1)
	b := newBuilder(100)
	w := b.AddThread(Thread{})
	w.Enter(4, 0, 0, []uint64{0})
	for range count {
		w.Value(Value{Spec: 1, Data: data})
	}
	r := b.finish(t)
	values, dropped := collect(t, r, Filter{})[0].Values, r.Losses()["dropped_values"]
	if dropped == 0 || len(values)+int(dropped) != count {
		t.Errorf("kept %d values and dropped %d, of %d", len(values), dropped, count)
	}
	for _, v := range values {
		if !v.Truncated || !bytes.Equal(v.Data, data[:maxValueSize]) {
			t.Fatalf("a value has %d bytes, truncated %v", len(v.Data), v.Truncated)
		}
	}
}

func TestMisuseIsAnError(t *testing.T) {
	for want, misuse := range map[string]func(*Writer, *ThreadWriter){
		"function 99 is called":    func(_ *Writer, w *ThreadWriter) { w.Enter(99, 0, 0, nil) },
		"has 1 arguments, not the": func(_ *Writer, w *ThreadWriter) { w.Enter(1, 0, 0, []uint64{1}) },
		"cannot start with flags":  func(_ *Writer, w *ThreadWriter) { w.Enter(0, Unwound, 0, nil) },
		"cannot end with flags":    func(_ *Writer, w *ThreadWriter) { w.Enter(0, 0, 0, nil); w.Leave(0, 0) },
		"which its Values lacks":   func(_ *Writer, w *ThreadWriter) { w.Enter(0, 0, 0, nil); w.Value(Value{}) },
		"cannot have spec -1":      func(_ *Writer, w *ThreadWriter) { w.Value(Value{Spec: -1}) },
		"is in module 3":           func(w *Writer, _ *ThreadWriter) { w.AddFunction(Function{Module: 3}) },
		"past the first 6":         func(w *Writer, _ *ThreadWriter) { w.AddFunction(Function{Args: 0x40}) },
		"over the limit of 64 MiB": func(w *Writer, _ *ThreadWriter) {
			w.SetContext(Context{Statement: strings.Repeat("x", maxSectionSize)})
		},
		"nested more than": func(_ *Writer, w *ThreadWriter) {
			w.fullAt, w.overfullAt = math.MaxInt, maxDepth+1 // one chunk, to be quick
			for range maxDepth + 2 {
				w.Enter(0, 0, 0, nil)
			}
		},
	} {
		b := newBuilder(100)
		misuse(b.Writer, b.AddThread(Thread{}))
		wantError(t, b.Close(), want)
		wantError(t, b.Err(), want)
	}
}

// smallDisk fails once it has taken its fill.
type smallDisk struct{ free, writesAfterFull int }

var errDiskFull = errors.New("no space left on device")

func (d *smallDisk) Write(b []byte) (int, error) {
	if d.free < 0 {
		d.writesAfterFull++
	}
	if d.free -= len(b); d.free < 0 {
		return 0, errDiskFull
	}
	return len(b), nil
}

func TestWriteErrorsStick(t *testing.T) {
	write := func(disk *smallDisk) *Writer {
		w := NewWriter(disk)
		w.maxChunkEvents = 50
		w.AddModule(Module{})
		for _, f := range testFunctions {
			w.AddFunction(f)
		}
		writeRandom(&builder{Writer: w}, 1, 1, 1000, 0)
		return w
	}
	whole := write(&smallDisk{free: math.MaxInt})
	if err := whole.Close(); err != nil {
		t.Fatal(err)
	}
	for _, free := range []int{0, 20, int(whole.Size() / 2), int(whole.Size() - 1)} {
		disk := &smallDisk{free: free}
		w := write(disk)
		if err := w.Close(); !errors.Is(err, errDiskFull) || !errors.Is(w.Close(), errDiskFull) || disk.writesAfterFull > 0 {
			t.Errorf("with %d bytes free: %v, and %d more writes", free, err, disk.writesAfterFull)
		}
	}
}

func TestWriterMemoryDoesNotGrow(t *testing.T) {
	w := NewWriter(io.Discard)
	loop := newRowLoop(w)
	heapAfter := func(calls int) int64 {
		loop.run(calls)
		<-w.lastTurn
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	early, late := heapAfter(500_000), heapAfter(3_000_000)
	if late > 50<<20 || late > early+early/10 {
		t.Errorf("the heap went from %d to %d bytes", early, late)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestIndexesSpanSeveralSections(t *testing.T) {
	b := newBuilder(1)
	w := b.AddThread(Thread{})
	for i := range uint64(12_000) {
		w.Enter(b.AddFunction(Function{}), 0, i<<48, nil)
		w.Clock(time.Duration(i<<48), i<<48)
		w.Return(i<<48+1<<47, 0)
	}
	pages := map[sectionKind]int{}
	for _, l := range b.finish(t).directory {
		pages[l.kind]++
	}
	if min(pages[indexSection], pages[summarySection], pages[treeSection]) < 2 {
		t.Errorf("too few sections to tell: %v", pages)
	}
}
