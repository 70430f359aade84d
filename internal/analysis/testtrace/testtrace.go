// Package testtrace builds traces with known numbers for tests.
package testtrace

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/qtrace/qtrace/trace"
)

// Builder writes a trace of a recorded "server" and an unrecorded "libc.so.6".
type Builder struct {
	*trace.Writer
	Server, Library trace.ModuleID

	file   bytes.Buffer
	byName map[string]trace.FunctionID
	inLibc map[trace.FunctionID]bool
}

// New starts a trace.
func New() *Builder {
	b := &Builder{byName: map[string]trace.FunctionID{}, inLibc: map[trace.FunctionID]bool{}}
	b.Writer = trace.NewWriter(&b.file)
	b.Server = b.AddModule(trace.Module{
		Name: "server", Recorded: true, Skipped: []trace.Skipped{{Function: "odd", Reason: "an unknown instruction"}},
	})
	b.Library = b.AddModule(trace.Module{Name: "libc.so.6"})
	return b
}

// Define adds a function, which Thread's methods then know by alias.
func (b *Builder) Define(alias string, f trace.Function) {
	id := b.AddFunction(f)
	b.byName[alias], b.inLibc[id] = id, f.Module == b.Library
}

// DefineLibrary adds functions of the library.
func (b *Builder) DefineLibrary(names ...string) {
	for _, name := range names {
		b.Define(name, trace.Function{Name: name, Module: b.Library})
	}
}

// Thread writes one thread. It reads the clock at every call and return, so
// that times are exact.
type Thread struct {
	*trace.ThreadWriter
	Now          time.Duration
	Instructions uint64

	builder *Builder
}

// Thread adds a thread.
func (b *Builder) Thread() *Thread {
	return &Thread{ThreadWriter: b.AddThread(trace.Thread{PID: 1, TID: 1}), builder: b}
}

// Work executes instructions, at a microsecond each.
func (t *Thread) Work(instructions int) {
	t.Instructions += uint64(instructions)
	t.Now += time.Duration(instructions) * time.Microsecond
}

// Wait lets time pass.
func (t *Thread) Wait(d time.Duration) { t.Now += d }

// Stall waits for the recorder.
func (t *Thread) Stall(d time.Duration) {
	t.ThreadWriter.Stall(t.Now, t.Now+d, t.Instructions)
	t.Now += d
}

// Begin starts a call. A name that is not defined becomes a function of the server.
func (t *Thread) Begin(name string, flags trace.Flags, args ...uint64) {
	b := t.builder
	if _, known := b.byName[name]; !known {
		b.Define(name, trace.Function{Name: name, Module: b.Server, Offset: uint64(len(b.byName))})
	}
	if b.inLibc[b.byName[name]] {
		flags |= trace.External
	}
	t.Clock(t.Now, t.Instructions)
	t.Enter(b.byName[name], flags, t.Instructions, args)
}

// End returns from the innermost call.
func (t *Thread) End(result uint64) {
	t.Clock(t.Now, t.Instructions)
	t.Return(t.Instructions, result)
}

// Call makes a call that executes its own instructions, and then does body.
func (t *Thread) Call(name string, own int, body ...func()) {
	t.Begin(name, 0)
	t.Work(own)
	for _, step := range body {
		step()
	}
	t.End(0)
}

// Save ends the trace, writes it to path and validates it.
func (b *Builder) Save(path string) error {
	if err := b.Close(); err != nil {
		return err
	}
	if err := os.WriteFile(path, b.file.Bytes(), 0o600); err != nil {
		return err
	}
	r, err := trace.Open(path)
	if err != nil {
		return err
	}
	defer r.Close()
	return trace.Check(r)
}

// Open saves the trace, and opens it until the end of the test.
func (b *Builder) Open(t testing.TB) *trace.Reader {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.qtrace")
	if err := b.Save(path); err != nil {
		t.Fatal(err)
	}
	r, err := trace.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}
