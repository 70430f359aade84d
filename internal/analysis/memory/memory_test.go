package memory_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/memory"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

const top, child, first, second, third = 0x9000, 0xa000, 0x10000, 0x20000, 0x30000

func TestOnlyTheOutermostAllocatorCounts(t *testing.T) {
	s := newServer()
	s.create(top, 0, "top")
	s.call("palloc_mul", []uint64{10, 12}, "current context", word(top), first, func() {
		s.palloc(top, first, 120, func() { s.do("malloc", third, 8192) })
	})
	// Its allocator is inlined, so only strlen tells the size.
	s.call("pstrdup", []uint64{0}, "current context", word(top), second, func() { s.do("strlen", 16) })
	s.do("calloc", third, 10, 10)
	got, _ := s.summary(t)
	equal(t, "calls", got.Allocations, 3)
	equal(t, "requested", got.Requested, 120+17+100)
	equal(t, "the context's peak", inContext(got, "top").Peak, 128+8+32+8)
	equal(t, "malloc's peak", inContext(got, "malloc").Peak, 100)
}

func TestMemoryFromBeforeTheRecording(t *testing.T) {
	s := newServer()
	s.palloc(top, first, 64)
	s.palloc(child, third, 8)
	s.do("pfree", 0, second)
	s.do("free", 0, 0)
	s.call("SetParallelStartTimestamps", nil, "TopMemoryContext", word(top), 0)
	s.call("MemoryContextDelete", []uint64{top}, "", nil, 0, func() {
		s.do("MemoryContextSetParent", 0, child, 0)
		s.do("free", 0, top)
	})
	got, _ := s.summary(t)
	equal(t, "unmatched frees", got.UnmatchedFrees, 1)
	equal(t, "retained", got.Retained, 0)
	equal(t, "the named one's peak", inContext(got, "TopMemoryContext").Peak, 72)
	equal(t, "the other's peak", inContext(got, memory.Earlier).Peak, 16)
}

func TestCallsThatAllocatedNothing(t *testing.T) {
	s := newServer()
	s.do("malloc", 0, 1<<40)
	s.th.Begin("malloc", 0, 100)
	s.th.Leave(s.th.Instructions, trace.Unwound)
	s.call("palloc", []uint64{8}, "current context", nil, first)
	s.do("calloc", second, 1<<40, 1<<40)
	got, _ := s.summary(t)
	equal(t, "missed", got.Missed, 2)
	equal(t, "known", got.Known || got.OperatorPeak(1).Known, false)
}

func TestAContextCountedByBlock(t *testing.T) {
	s := newServer()
	s.within("CreateWorkExprContext", func() { s.create(top, 0, "ExprContext") })
	s.create(child, top, "child")
	s.palloc(top, first, 100)
	s.palloc(top, second+48, 50000, func() { s.do("malloc", second, 50048) })
	s.call("pfree", []uint64{second + 48}, "", nil, 0, func() { s.do("free", 0, second) })
	s.call("pstrdup", []uint64{0}, "current context", word(top), third+48, func() {
		s.do("strlen", 8000)
		s.do("malloc", third, 16384)
	})
	s.reset("MemoryContextReset", top)
	got, _ := s.summary(t)
	equal(t, "the peak", inContext(got, "ExprContext").Peak, 8192+50048)
	equal(t, "allocated", inContext(got, "ExprContext").Allocated, 8192+50048+16384)
	equal(t, "the child's peak", inContext(got, "child").Peak, 8192)
	equal(t, "retained", got.Retained, 8192)
}

func TestTheSeriesKeepsABriefPeak(t *testing.T) {
	s := newServer()
	s.do("malloc", first, 10)
	s.th.Wait(1005 * time.Millisecond)
	s.do("malloc", second, 1000)
	s.do("free", 0, second)
	s.th.Wait(2 * time.Second)
	s.within("end")
	got, _ := s.summary(t)
	want := slices.Repeat([]uint64{10}, memory.Steps)
	want[1005*time.Millisecond/got.Step] = 1010
	if !slices.Equal(got.Series, want) {
		t.Errorf("the series is %v", got.Series)
	}
}

func TestProcessesAddUpOnlyWhileTheyOverlap(t *testing.T) {
	s := newServer()
	s.do("malloc", first, 1)
	s.th.Wait(time.Hour)
	s.within("end")
	for _, start := range []time.Duration{1, 2, 20} {
		s.th = s.Thread()
		s.th.Wait(start * time.Millisecond)
		s.within("operator1", func() { s.do("malloc", first, 100) })
		s.th.Wait(10 * time.Millisecond)
		s.do("malloc", second, 10)
	}
	got, _ := s.summary(t)
	equal(t, "processes", got.Processes, 4)
	equal(t, "the peak", got.Peak, 1+110+110)
	equal(t, "in use at the end", got.Series[memory.Steps-1], 1)
	equal(t, "the operator's peak", got.Operator(1).Peak, 100)
	equal(t, "what it allocated", got.Operator(1).Allocated, 300)
}

func TestAHashTableBelongsToItsOperatorInEveryProcess(t *testing.T) {
	s := newServer()
	join := func(body func()) {
		s.within("operator1", func() { s.within("operator2", func() { s.create(top, 0, "HashBatchContext") }) }, body)
	}
	join(func() {
		s.palloc(top, first, 8)
		s.do("dsa_allocate_extended", 0x100, 0, 1000)
		s.th.Wait(2 * time.Second)
		s.do("dsa_allocate_extended", 0x200, 0, 700)
		s.do("MemoryContextDelete", 0, top)
	})
	s.th.Wait(time.Second)
	s.within("end")
	s.th = s.Thread()
	s.th.Wait(time.Second)
	join(func() { s.do("dsa_allocate_extended", 0x300, 0, 200) })
	s.do("dsa_free", 0, 0, 0x100)
	got, _ := s.summary(t)
	equal(t, "the join's share", got.Operator(1).Allocated, 0)
	equal(t, "the shared peak", got.Operator(2).SharedPeak, 1200)
	equal(t, "the peak", got.Operator(2).Peak, 1216)
	equal(t, "allocated", got.Allocated, 1916)
	equal(t, "in use at the end", got.Series[memory.Steps-1], 0)
}

func TestManyLiveAllocations(t *testing.T) {
	const count = 20000
	s := newServer()
	for i := range uint64(count) {
		s.palloc(top, first+i*16, 8)
	}
	for i := range uint64(count) {
		s.do("pfree", 0, first+i*7%count*16)
	}
	got, _ := s.summary(t)
	equal(t, "the peak", got.Peak, count*16)
	equal(t, "retained and unmatched", got.Retained+got.UnmatchedFrees, 0)
}

func TestNamesAndAFunctionDuringAWalk(t *testing.T) {
	s := newServer()
	s.create(top, 0, "dynahash")
	s.call("MemoryContextSetIdentifier", []uint64{top}, "identifier", []byte("locks"), 0)
	s.within("wanted", func() { s.palloc(top, first, 8) })
	s.do("malloc", second, 500)
	s.do("MemoryContextDelete", 0, top)
	s.create(top, 0, "again")
	s.within("wanted", func() { s.within("wanted", func() { s.palloc(top, first, 16) }) })
	src := &source{server: s, t: t}

	var names []string
	src.watch = func(calls engine.Calls, facts engine.Facts) {
		calls.On("wanted", func(*engine.Call) {
			name, _ := facts.Memory.(*memory.Collector).ContextName(top)
			names = append(names, name)
			_, known := facts.Memory.(*memory.Collector).ContextName(first)
			equal(t, "whether a chunk is a context", known, false)
		})
	}
	usage, err := memory.Beneath(src, func(f trace.FunctionID) bool { return s.reader.Functions()[f].Name == "wanted" })
	if err != nil || usage.Peak != 24 || usage.Allocated != 40 {
		t.Errorf("beneath the function are %d of %d bytes: %v", usage.Peak, usage.Allocated, err)
	}
	equal(t, "the address's name", strings.Join(names, ", "), "dynahash: locks, again, again")
}

func TestAProfileAddsAnAllocator(t *testing.T) {
	s := newServer()
	var err error
	s.extra, err = engine.ParseProfile([]byte(`{"allocators": [
		{"function": "pool_get", "does": "allocate", "size": 1, "heap": "pool"},
		{"function": "pool_put", "does": "free", "pointer": 1}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		s.call("pool_get", []uint64{0, 50}, "", nil, first, func() { s.do("malloc", second, 4096) })
		s.do("pool_put", 0, 0, first)
	}
	got, _ := s.summary(t)
	equal(t, "the peak", got.Peak, 50)
	equal(t, "allocated", inContext(got, "pool").Allocated, 150)

	for allocator, want := range map[string]string{
		`{"function": "f", "does": "allocate"}`:                           "needs size",
		`{"function": "f", "does": "grab"}`:                               "give allocate",
		`{"function": "f", "does": "free", "pointer": -1}`:                "argument's number",
		`{"does": "free", "pointer": 0}`:                                  "needs a function",
		`{"function": "f", "does": "create", "align": 12}`:                "power of two",
		`{"function": "f", "does": "create", "header": 9999999999999999}`: "at most",
	} {
		if _, err := engine.ParseProfile([]byte(`{"allocators": [` + allocator + `]}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v", allocator, err)
		}
	}
}
