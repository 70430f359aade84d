package trace

// The wire forms of the model's descriptive types. Fields may be added at the
// end of a record; none may be moved or removed.

import (
	"maps"
	"math"
	"slices"
	"time"
)

func (e *encoder) module(m Module) {
	e.string(m.Name)
	e.string(m.Path)
	e.string(m.BuildID)
	e.string(m.Hash)
	e.int(int64(m.PID))
	e.uint(m.Base)
	e.uint(m.Size)
	e.int(int64(m.Loaded))
	e.int(int64(m.Unloaded))
	e.bool(m.Recorded)
	e.count(len(m.Skipped))
	for _, s := range m.Skipped {
		e.string(s.Function)
		e.string(s.Reason)
	}
}

func (d *decoder) module() Module {
	m := Module{
		Name: d.string(), Path: d.string(), BuildID: d.string(), Hash: d.string(),
		PID: int(d.int()), Base: d.uint(), Size: d.uint(),
		Loaded: time.Duration(d.int()), Unloaded: time.Duration(d.int()), Recorded: d.bool(),
	}
	for range d.count() {
		m.Skipped = append(m.Skipped, Skipped{Function: d.string(), Reason: d.string()})
	}
	return m
}

func (e *encoder) function(f Function) {
	e.string(f.Name)
	e.uint(uint64(f.Module))
	e.uint(f.Offset)
	e.string(f.Category)
	e.byte(byte(f.Args))
	e.byte(byte(f.FloatArgs))
	e.byte(byte(f.UsedArgs))
	e.byte(byte(f.UsedFloatArgs))
	e.bool(f.FloatResult)
	e.count(len(f.Values))
	for _, v := range f.Values {
		e.string(v.Name)
		e.byte(byte(v.Kind))
	}
	e.bool(f.Inferred)
}

func (d *decoder) function(modules int) Function {
	f := Function{
		Name: d.string(), Module: ModuleID(d.index(modules)), Offset: d.uint(), Category: d.string(),
		Args: Registers(d.byte()), FloatArgs: Registers(d.byte()),
		UsedArgs: Registers(d.byte()), UsedFloatArgs: Registers(d.byte()), FloatResult: d.bool(),
	}
	for range d.count() {
		f.Values = append(f.Values, ValueSpec{Name: d.string(), Kind: ValueKind(d.byte())})
	}
	f.Inferred = len(d.rest) > 0 && d.bool()
	if f.Args>>MaxArgs != 0 {
		d.fail()
	}
	return f
}

func (e *encoder) thread(t Thread) {
	e.int(int64(t.PID))
	e.int(int64(t.TID))
	e.string(t.Name)
}

func (d *decoder) thread() Thread {
	return Thread{PID: int(d.int()), TID: int(d.int()), Name: d.string()}
}

func (e *encoder) context(c Context) {
	e.int(c.Started.Unix())
	e.count(c.Started.Nanosecond())
	e.string(c.Engine)
	e.string(c.EngineVersion)
	e.string(c.Statement)
	e.strings(c.Parameters)
	e.count(len(c.Settings))
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		e.string(name)
		e.string(c.Settings[name])
	}
	encodeOptional(e, c.Rows)
	encodeOptional(e, c.Native)
	encodeOptional(e, c.Traced)
	e.bool(c.Committed)
	e.string(c.Error)
	e.strings(c.Crop)
	e.strings(c.Notes)
}

func (d *decoder) context() Context {
	c := Context{
		Started: time.Unix(d.int(), int64(d.index(1e9))).UTC(),
		Engine:  d.string(), EngineVersion: d.string(), Statement: d.string(), Parameters: d.strings(),
	}
	for range d.count() {
		if c.Settings == nil {
			c.Settings = map[string]string{}
		}
		name := d.string()
		c.Settings[name] = d.string()
	}
	c.Rows = decodeOptional[int64](d)
	c.Native = decodeOptional[time.Duration](d)
	c.Traced = decodeOptional[time.Duration](d)
	c.Committed = d.bool()
	c.Error = d.string()
	c.Crop = d.strings()
	c.Notes = d.strings()
	return c
}

func encodeOptional[T ~int64](e *encoder, v *T) {
	e.bool(v != nil)
	if v != nil {
		e.int(int64(*v))
	}
}

func decodeOptional[T ~int64](d *decoder) *T {
	if !d.bool() {
		return nil
	}
	return new(T(d.int()))
}

// The losses that this package counts itself.
const (
	lossCut              = "cut"
	lossFileCut          = "file_cut_off"
	lossUnmatchedReturn  = "unmatched_returns"
	lossInstructionsFell = "falling_instruction_counts"
	lossDroppedValue     = "dropped_values"
)

// losses is what a trace lacks.
type losses struct {
	cut    string
	counts map[string]uint64
}

func (e *encoder) losses(l losses) {
	e.string(l.cut)
	e.count(len(l.counts))
	for _, name := range slices.Sorted(maps.Keys(l.counts)) {
		e.string(name)
		e.uint(l.counts[name])
	}
}

func (d *decoder) losses() losses {
	l := losses{cut: d.string(), counts: map[string]uint64{}}
	for range d.count() {
		if name, n := d.string(), d.uint(); n != 0 {
			l.counts[name] = n
		}
	}
	return l
}

// node writes the tree's node number i.
func (e *encoder) node(i int, n Node) {
	e.count(i - n.Parent - 1)
	e.uint(uint64(n.Thread))
	e.uint(uint64(n.Function))
	e.uint(n.Calls)
	e.duration(n.Time)
	e.duration(n.Stalled)
	e.uint(n.Instructions)
}

func (d *decoder) node(i, threads, functions int) Node {
	return Node{
		Parent: i - 1 - d.index(i+1), Thread: ThreadID(d.index(threads)), Function: FunctionID(d.index(functions)),
		Calls: d.uint(), Time: d.duration(), Stalled: d.duration(), Instructions: d.uint(),
	}
}

func (e *encoder) location(l location) {
	e.string(string(l.kind))
	e.uint(uint64(l.offset))
}

func (d *decoder) location() location {
	return location{kind: sectionKind(d.string()), offset: int64(d.upTo(math.MaxInt64))}
}
