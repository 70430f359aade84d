package memory_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/memory"
	"github.com/qtrace/qtrace/internal/analysis/operators"
	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres/meaning"
	"github.com/qtrace/qtrace/trace"
)

// Calls of "operator1" and so on work for that operator.
const operatorCount = 3

// server writes the calls of a PostgreSQL 17, whose chunks have headers of 8 bytes.
type server struct {
	*testtrace.Builder
	th      *testtrace.Thread
	defined map[string]bool
	extra   engine.Profile
	reader  *trace.Reader
}

func newServer() *server {
	s := &server{Builder: testtrace.New(), defined: map[string]bool{}}
	s.SetContext(trace.Context{Engine: meaning.Engine, EngineVersion: "17.1"})
	s.th = s.Thread()
	s.call("pg_parse_query", nil, "query_string", []byte("select"), 0) // a trace with no values is not interpreted
	return s
}

// call makes a call that reads one value, unless its name is empty.
func (s *server) call(function string, args []uint64, value string, data []byte, result uint64, body ...func()) {
	if !s.defined[function] {
		s.defined[function] = true
		f := trace.Function{Name: function, Module: s.Server, Offset: uint64(0x1000 + len(s.defined)), Args: 1<<len(args) - 1}
		if value != "" {
			f.Values = []trace.ValueSpec{{Name: value, Kind: trace.Bytes}}
		}
		s.Define(function, f)
	}
	s.th.Begin(function, 0, args...)
	if value != "" {
		s.th.Value(trace.Value{Data: data, Unreadable: data == nil})
	}
	s.th.Work(1)
	for _, step := range body {
		step()
	}
	s.th.End(result)
}

func (s *server) do(function string, result uint64, args ...uint64) {
	s.call(function, args, "", nil, result)
}

func (s *server) within(function string, body ...func()) { s.call(function, nil, "", nil, 0, body...) }

func word(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }

func (s *server) palloc(context, pointer, size uint64, body ...func()) {
	s.call("palloc", []uint64{size}, "current context", word(context), pointer, body...)
}

func (s *server) create(address, parent uint64, name string) {
	s.call("AllocSetContextCreateInternal", []uint64{parent, 0, 0, 8192, 8 << 20}, "context name", []byte(name), address)
}

// source walks the trace with PostgreSQL's interpreter.
type source struct {
	*server
	t    *testing.T
	tree walk.Tree
	// watch may add handlers.
	watch engine.Interpreter
}

func (s *source) Walk(takers func(*walk.Walk) walk.Facts) error {
	if s.reader == nil {
		s.reader = s.Open(s.t)
	}
	k := meaning.Of(s.reader, s.extra)
	var err error
	w, interpret := walk.New(s.reader), k.NewInterpreter()
	facts := takers(w)
	facts.Plan = operators.NewCollector(w)
	s.tree, err = w.Run(func(calls engine.Calls, facts engine.Facts) {
		for id := range walk.OperatorID(operatorCount) {
			calls.On(fmt.Sprint("operator", id+1), func(*engine.Call) { w.SetPlace(walk.Place{Operator: id + 1}) })
		}
		if interpret(calls, facts); s.watch != nil {
			s.watch(calls, facts)
		}
	}, facts)
	return err
}

func (s *server) summary(t *testing.T) (memory.Summary, walk.Tree) {
	t.Helper()
	var c *memory.Collector
	src := &source{server: s, t: t}
	if err := src.Walk(func(w *walk.Walk) walk.Facts { c = memory.NewCollector(w); return walk.Facts{Memory: c} }); err != nil {
		t.Fatal(err)
	}
	return c.Summary(src.tree, operatorCount), src.tree
}

func inContext(s memory.Summary, name string) memory.Usage {
	for _, x := range s.Contexts {
		if x.Name == name {
			return x.Usage
		}
	}
	return memory.Usage{}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}

// reset calls the context's own method, as the server does for one that holds anything.
func (s *server) reset(function string, context uint64) {
	s.call(function, []uint64{context}, "", nil, 0, func() { s.do("AllocSetReset", 0, context) })
}
