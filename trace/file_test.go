package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// sampleFile is a small trace that uses every section, op and kind of column.
func sampleFile(t tester) []byte {
	b := newBuilder(30)
	b.SetContext(testContext)
	b.AddModule(testModule)
	b.AddLoss("skipped_functions", 2)
	b.Cut("the size limit was reached")
	loop := b.AddThread(testThread)
	for i := range uint64(12) {
		loop.Enter(3, 0, 100*i, []uint64{7, i * i, i*i + 8, 0, 0, 0})
		loop.Return(100*i+60, i*i)
	}
	loop.Clock(time.Microsecond, 1200)
	g := randomThread{Rand: rand.New(rand.NewPCG(5, 0)), out: b.AddThread(Thread{PID: 41, TID: 43}), clockEvery: 24}
	for range 100 {
		g.step()
	}
	b.finish(t)
	return b.out.Bytes()
}

// describe uses all of a reader, and prints what it gets. The first error ends it.
func describe(r *Reader) (string, error) {
	var out strings.Builder
	c := r.Context()
	show := func(p any) string { return fmt.Sprint(reflect.Indirect(reflect.ValueOf(p))) }
	fmt.Fprintln(&out, "context", c.Started, show(c.Rows), show(c.Native), show(c.Traced), c.Committed)
	fmt.Fprintf(&out, "text %q\n", []any{c.Engine, c.EngineVersion, c.Statement, c.Parameters, c.Settings, c.Error, c.Crop, c.Notes})
	for _, m := range r.Modules() {
		fmt.Fprintf(&out, "module %q %q %q %q %v\n", m.Name, m.Path, m.BuildID, m.Hash, []any{m.PID, m.Base, m.Size, m.Loaded, m.Unloaded, m.Recorded, m.Skipped})
	}
	for _, f := range r.Functions() {
		fmt.Fprintf(&out, "function %q %q %v\n", f.Name, f.Category, []any{f.Module, f.Offset, f.Args, f.FloatArgs, f.UsedArgs, f.UsedFloatArgs, f.FloatResult, f.Values})
	}
	fmt.Fprintf(&out, "threads %v\nlosses %v %q\ntotals %d\n", r.Threads(), r.Losses(), r.Cut(), r.Totals())
	for c, err := range r.Calls(Filter{}) {
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&out, "call %x in %x depth %d %q flags %x time %d-%d %v instructions %d-%d args %x:%x floats %x:%x result %x %v:%x values %v\n",
			c.ID, c.Parent, c.Depth, r.Functions()[c.Function].Name, c.Flags, c.Start, c.End, c.TimeEstimated, c.StartInstructions, c.EndInstructions,
			c.HasArgs, c.Args, c.HasFloatArgs, c.FloatArgs, c.Result, c.HasFloatResult, c.FloatResult, c.Values)
	}
	nodes, err := r.Tree()
	if err != nil {
		return "", err
	}
	for _, n := range nodes {
		fmt.Fprintf(&out, "node %d\n", n)
	}
	for thread := range r.Threads() {
		var busy []Slice
		for s, err := range r.Zoom(ThreadID(thread), 0, 0) {
			if err != nil {
				return "", err
			}
			if s.Calls > 0 {
				busy = append(busy, s)
			}
		}
		fmt.Fprintf(&out, "slices %d\n", busy)
	}
	return out.String(), nil
}

func mustDescribe(t *testing.T, file []byte) string {
	t.Helper()
	r := mustOpen(t, file)
	if err := Check(r); err != nil {
		t.Fatal(err)
	}
	text, err := describe(r)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

var createSample = flag.Bool("create-sample", false, "write testdata for the current format version, if there is none")

// Files that were saved must stay readable, so these are never rewritten.
func TestSavedFilesStillRead(t *testing.T) {
	name := func(version int) string { return fmt.Sprintf("testdata/version%d", version) }
	if _, err := os.Stat(name(formatVersion) + ".qtrace"); err != nil && *createSample {
		file := sampleFile(t)
		if err := errors.Join(os.WriteFile(name(formatVersion)+".qtrace", file, 0o644),
			os.WriteFile(name(formatVersion)+".txt", []byte(mustDescribe(t, file)), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for version := 1; version <= formatVersion; version++ {
		file, fileErr := os.ReadFile(name(version) + ".qtrace")
		want, textErr := os.ReadFile(name(version) + ".txt")
		if err := errors.Join(fileErr, textErr); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, name(version), mustDescribe(t, file), string(want))
	}
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	dir := t.TempDir()
	open := func(content []byte) error {
		path := filepath.Join(dir, "file")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Open(path)
		return err
	}
	_, folderErr := Open(dir)
	for _, err := range []error{folderErr, open(nil), open([]byte(magic)), open([]byte("select * from orders;\n"))} {
		if !errors.Is(err, ErrNotTrace) {
			t.Errorf("got %v, want ErrNotTrace", err)
		}
	}
	if _, err := Open(filepath.Join(dir, "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v, want ErrNotExist", err)
	}
	newer := sampleFile(t)
	newer[len(magic)]++
	wantError(t, open(newer), "format version 2, newer than this qtrace's 1; upgrade")
}

func TestFileCutAtEveryByte(t *testing.T) {
	file := sampleFile(t)
	whole := mustOpen(t, file)
	all := collect(t, whole, Filter{})
	var chunkEnds []int
	for _, s := range sectionsOf(t, file) {
		if s.kind == bodySection {
			chunkEnds = append(chunkEnds, int(s.end()))
		}
	}
	for size := fileHeaderSize; size < len(file); size++ {
		r := mustOpen(t, file[:size])
		if !strings.Contains(r.Cut(), "cut off") || r.Losses()["file_cut_off"] != 1 {
			t.Fatalf("cut at %d: says %q, losses %v", size, r.Cut(), r.Losses())
		}
		wantError(t, Check(r), "cut off")
		kept, atEnd := slices.BinarySearch(chunkEnds, size)
		if atEnd {
			kept++
		}
		if len(r.chunks) != kept {
			t.Fatalf("cut at %d: %d chunks, want %d", size, len(r.chunks), kept)
		}
		if atEnd {
			compareCutOff(t, r, whole, all)
		}
	}
}

func compareCutOff(t *testing.T, r, whole *Reader, all []Call) {
	t.Helper()
	got := collect(t, r, Filter{})
	wantEqual(t, "calls", uint64(len(got)), r.Totals().Calls)
	wantEqual(t, "context", r.Context(), whole.Context())
	nodes, err := r.Tree()
	if err != nil {
		t.Fatal(err)
	}
	tree, err := newRecount(nodes)
	if err != nil {
		t.Fatal(err)
	}
	nodeOf, unfinished := map[CallID]int{0: -1}, make([]int, len(r.Threads()))
	for _, c := range got {
		want := all[slices.IndexFunc(all, func(other Call) bool { return other.ID == c.ID })]
		if line := r.timelines[c.Thread]; !sameCall(c, want) {
			last := line[len(line)-1]
			want.Flags = want.Flags&startFlags | Unfinished
			want.End, want.EndInstructions, want.TimeEstimated = last.to, last.endInstructions, true
			want.Result, want.FloatResult, want.HasFloatResult, want.Values = 0, 0, false, want.Values[:len(c.Values)]
			wantCalls(t, "an open call", []Call{c}, []Call{want})
			if unfinished[c.Thread]++; unfinished[c.Thread] > last.closeDepth {
				t.Fatalf("call %d was not open at the cut", c.ID)
			}
		}
		nodeOf[c.ID] = tree.count(nodeOf[c.Parent], &c)
	}
	for i := range nodes {
		tree.counted[i].Stalled = nodes[i].Stalled
	}
	if err := tree.compare(); err != nil {
		t.Error(err)
	}
	compareLookups(t, rand.New(rand.NewPCG(0, 0)), r, got)
}

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	file := sampleFile(t)
	want := mustDescribe(t, file)
	for i := range file {
		file[i] ^= 1 << (i % 8)
		if r, err := openBytes(file); err == nil {
			if Check(r) == nil {
				t.Errorf("byte %d: the trace is still valid", i)
			}
			if i%5 == 0 { // without Check, too, nothing wrong may be returned
				if got, err := describe(r); err == nil && !r.fileCut && got != want {
					t.Errorf("byte %d: the content changed without an error", i)
				}
			}
		}
		file[i] ^= 1 << (i % 8)
	}
}

func sectionsOf(t tester, file []byte) (sections []section) {
	err := source{bytes.NewReader(file), int64(len(file))}.scan(func(s section) error {
		sections = append(sections, section{s.location, bytes.Clone(s.payload)})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return sections
}

func TestAdditionsByALaterWriterAreSkipped(t *testing.T) {
	write := func(later bool) []byte {
		b := newBuilder(30)
		var record encoder
		record.module(testModule)
		if later {
			b.file.writeSection("NEWS", []byte("unlisted"))
			b.file.writeList("MORE", []byte("\x06listed"))
			record.string("a new field")
		}
		b.unwritten.modules.bytes(record)
		writeRandom(b, 2, 1, 100, 0)
		b.finish(t)
		return b.out.Bytes()
	}
	plain, later := write(false), write(true)
	wantEqual(t, "content", mustDescribe(t, later), mustDescribe(t, plain))
	wantCalls(t, "cut off", collect(t, mustOpen(t, later[:len(later)-1]), Filter{}), collect(t, mustOpen(t, plain), Filter{}))
}

func TestBlocksCannotClaimMemory(t *testing.T) {
	var p packer
	var honest encoder
	p.pack(&honest, make([]byte, 1<<20), streamExpansion)
	d := decoder{rest: honest}
	d.uint()
	frame := d.bytes()
	for _, test := range []struct{ size, expansion uint64 }{{1 << 40, streamExpansion}, {1 << 20, listExpansion}, {1000, streamExpansion}} {
		block := encoder(binary.AppendUvarint(nil, test.size))
		block.bytes(frame)
		d := decoder{rest: block}
		if got := d.unpack(nil, test.expansion); !d.bad {
			t.Errorf("%+v: unpacked %d bytes", test, len(got))
		}
	}
}

func TestZoomWindow(t *testing.T) {
	b := newBuilder(100)
	w := b.AddThread(Thread{})
	w.Clock(0, 0)
	w.Enter(0, 0, 112, nil)
	w.Return(131, 0)
	w.Clock(320, 320)
	var got []Slice
	for s, err := range b.finish(t).Zoom(0, 105, 140) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, s)
	}
	wantEqual(t, "slices", got, []Slice{{100, 110, 0, -1}, {110, 120, 1, 0}, {120, 130, 0, 0}, {130, 140, 0, -1}})
}

func TestReaderIsSafeToShare(t *testing.T) {
	r := mustOpen(t, sampleFile(t))
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for c, err := range r.Calls(Filter{Functions: []FunctionID{1, 2, 3}}) {
				if err != nil {
					t.Error(err)
					return
				}
				if again, err := r.Call(c.ID); err != nil || !sameCall(again, *c) {
					t.Errorf("Call(%d) = %+v, %v; want %+v", c.ID, again, err, *c)
				}
			}
		})
	}
	readers.Wait()
}
