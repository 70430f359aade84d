package trace

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// rowLoop imitates a database executing a query: for each row, one of a few
// fixed patterns of 40 to 90 calls. Most arguments are constant pointers; the
// rest are the row's address, hash or counter, handed from call to call.
type rowLoop struct {
	thread   *ThreadWriter
	random   *rand.Rand
	patterns [][]loopStep
	row      [loopSources]uint64
	floats   [MaxFloatArgs]uint64
	at       uint64
	now      time.Duration
	calls    int
	clockDue int
}

const (
	loopFunctions = 17_000
	loopSources   = 64 // the first 5 change with each row
)

type loopStep struct {
	enter, library, floats bool
	function               FunctionID
	instructions           uint64
	sources                []uint8 // of its arguments or its result
}

func newRowLoop(w *Writer) *rowLoop {
	l := &rowLoop{random: rand.New(rand.NewPCG(1, 2))}
	w.AddModule(Module{Name: "server"})
	for f := range loopFunctions {
		w.AddFunction(Function{Name: fmt.Sprintf("server+%#x", 300*f), Offset: uint64(300 * f), Args: 1<<(2+f%5) - 1, FloatArgs: 1})
	}
	for i := range l.row {
		l.row[i] = []uint64{0x55d0c0000000 + 8*l.random.Uint64N(1<<20), l.random.Uint64N(10)}[i%2]
	}
	for _, calls := range []int{40, 65, 90} {
		l.patterns = append(l.patterns, l.pattern(calls))
	}
	l.thread = w.AddThread(Thread{})
	l.thread.Enter(0, StartedBefore, 0, nil)
	return l
}

func (l *rowLoop) pattern(calls int) (steps []loopStep) {
	step := func(enter bool, words int) loopStep {
		s := loopStep{enter: enter, instructions: 3 + l.random.Uint64N(35)}
		for range words {
			s.sources = append(s.sources, uint8(l.random.IntN([]int{5, loopSources, loopSources, loopSources}[l.random.IntN(4)])))
		}
		return s
	}
	for depth, n := 0, 0; n < calls || depth > 0; {
		if n == calls || depth > 0 && l.random.IntN(10) < 3+depth {
			steps, depth = append(steps, step(false, 1)), depth-1
			continue
		}
		f := l.random.IntN(loopFunctions)
		s := step(true, 2+f%5)
		s.function, s.library, s.floats = FunctionID(f), n%20 == 10, n%5 == 0
		if steps, n = append(steps, s), n+1; !s.library {
			depth++
		}
	}
	return steps
}

func (l *rowLoop) run(calls int) {
	t := l.thread
	var args [MaxArgs]uint64
	for l.calls < calls {
		l.row[0] += 40 + 8*l.random.Uint64N(4)
		l.row[1] = uint64(l.random.Uint32())
		l.row[2]++
		l.row[3] = l.row[0] + 24
		l.row[4] = l.random.Uint64N(1000)
		sum := math.Float64bits(math.Float64frombits(l.floats[0]) + float64(l.row[4])/100)
		pattern := l.patterns[l.random.IntN(len(l.patterns))]
		for i := range pattern {
			s := &pattern[i]
			l.at += s.instructions
			l.now += 8
			if !s.enter {
				t.Return(l.at, l.row[s.sources[0]])
				continue
			}
			if l.calls++; l.calls >= l.clockDue {
				t.Clock(l.now, l.at-1)
				l.clockDue = l.calls + 900
			}
			if s.floats {
				l.floats[0] = sum
				t.Floats(0xff, &l.floats)
			}
			for n, source := range s.sources {
				args[n] = l.row[source]
			}
			if !s.library {
				t.Enter(s.function, 0, l.at, args[:len(s.sources)])
				continue
			}
			jitter := l.random.Uint32()
			t.Enter(s.function, External, l.at, args[:len(s.sources)])
			l.now += time.Duration(jitter & 15)
			t.Clock(l.now, l.at)
			l.now += time.Duration(20 + jitter>>28)
			t.Clock(l.now, l.at)
			t.Return(l.at, l.row[s.sources[0]])
		}
	}
}

func writeRowLoop(tb testing.TB, out io.Writer, calls int) int64 {
	tb.Helper()
	w := NewWriter(out)
	newRowLoop(w).run(calls)
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return w.Size()
}

func openRowLoop(tb testing.TB, calls int) (*Reader, string) {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "loop.qtrace")
	file, err := os.Create(path)
	if err != nil {
		tb.Fatal(err)
	}
	writeRowLoop(tb, file, calls)
	if err := file.Close(); err != nil {
		tb.Fatal(err)
	}
	r, err := Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = r.Close() })
	return r, path
}

func TestRowLoopIsSmall(t *testing.T) {
	const calls = 500_000
	r, _ := openRowLoop(t, calls)
	if err := Check(r); err != nil {
		t.Fatal(err)
	}
	if perCall := float64(r.source.size) / calls; perCall > 1.5 {
		t.Errorf("%.2f bytes a call, want at most 1.5", perCall)
	}
}

// An operation is one call, and includes making it up. With -cpu 1, the time is the whole CPU cost.
func BenchmarkWrite(b *testing.B) {
	size := writeRowLoop(b, io.Discard, b.N)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(size)/float64(b.N), "B/call")
	b.ReportMetric(float64(memory.Sys>>20), "MiB")
}

// The recording goroutine's share of BenchmarkWrite: a failed writer encodes nothing.
func BenchmarkCollect(b *testing.B) {
	w := NewWriter(io.Discard)
	w.fail(io.ErrClosedPipe)
	newRowLoop(w).run(b.N)
}

var benchCalls = flag.Int("calls", 10_000_000, "the size of the trace that BenchmarkRead reads")

func BenchmarkRead(b *testing.B) {
	r, path := openRowLoop(b, *benchCalls)
	totals, random := r.Totals(), rand.New(rand.NewPCG(3, 4))
	drain := func(r *Reader, filter Filter) error {
		for _, err := range r.Calls(filter) {
			if err != nil {
				return err
			}
		}
		return nil
	}
	for _, use := range []struct {
		name    string
		perCall bool
		run     func(*Reader) error
	}{
		{"Tree", false, func(r *Reader) error { _, err := r.Tree(); return err }},
		{"Call", false, func(r *Reader) error { _, err := r.Call(CallID(1 + random.Uint64N(totals.Calls))); return err }},
		{"CallAt", false, func(r *Reader) error {
			_, err := r.CallAt(0, time.Duration(100+random.Int64N(int64(totals.Duration-100))))
			return err
		}},
		{"RareFunction", false, func(r *Reader) error { return drain(r, Filter{Functions: []FunctionID{0}}) }},
		{"AbsentValue", false, func(r *Reader) error { return drain(r, Filter{Value: new(random.Uint64())}) }},
		{"Calls", true, func(r *Reader) error { return drain(r, Filter{}) }},
		{"Check", true, Check},
	} {
		b.Run("Open+"+use.name, func(b *testing.B) {
			for b.Loop() {
				r, err := Open(path)
				if err != nil {
					b.Fatal(err)
				}
				if err := errors.Join(use.run(r), r.Close()); err != nil {
					b.Fatal(err)
				}
			}
			if use.perCall {
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(totals.Calls), "ns/call")
			}
		})
	}
}
