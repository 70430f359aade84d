package meaning

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

// pageCall is a call to be written to a trace. Its values may be nil, for unreadable.
type pageCall struct {
	name    string
	args    [trace.MaxArgs]uint64
	values  map[string][]byte
	result  int64
	callees []pageCall
}

func littleEndian(words ...uint32) (data []byte) {
	for _, word := range words {
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return data
}

type accessList []string

func (l *accessList) Accessed(a *engine.Access)     { *l = append(*l, fmt.Sprint(a.Action, " ", a.Page)) }
func (*accessList) Aside()                          {}
func (*accessList) Buffered(int32, engine.Page)     {}
func (*accessList) Opened(uint64, *engine.Relation) {}

func accessesOf(t *testing.T, version string, calls []pageCall) string {
	b := testtrace.New()
	b.SetContext(trace.Context{Engine: Engine, EngineVersion: version})
	thread, specs := b.Thread(), map[string][]trace.ValueSpec{}
	var write func([]pageCall)
	write = func(calls []pageCall) {
		for _, c := range calls {
			if _, defined := specs[c.name]; !defined {
				specs[c.name] = nil
				for name := range c.values {
					specs[c.name] = append(specs[c.name], trace.ValueSpec{Name: name})
				}
				b.Define(c.name, trace.Function{Name: c.name, Module: b.Server, Args: 1<<trace.MaxArgs - 1, Values: specs[c.name]})
			}
			thread.Begin(c.name, 0, c.args[:]...)
			for i, spec := range specs[c.name] {
				thread.Value(trace.Value{Spec: i, Data: c.values[spec.Name], Unreadable: c.values[spec.Name] == nil})
			}
			write(c.callees)
			thread.End(uint64(c.result))
		}
	}
	// A trace with no value at all is not interpreted.
	write([]pageCall{{name: "pg_parse_query", values: map[string][]byte{"query_string": nil}}})
	write(calls)
	r := b.Open(t)
	var list accessList
	if _, err := walk.New(r).Run(Of(r, engine.Profile{}).NewInterpreter(), engine.Facts{Storage: &list}); err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(strings.Join(list, ", "), "file 9", "")
}

// These are races with other processes, and damage, which no server shows on demand.
func TestPageRequests(t *testing.T) {
	type args = [trace.MaxArgs]uint64
	const missing = -1
	smgr := littleEndian(1, 2, 9, 0xffffffff)
	tagged := func(name string, tag []byte, result int64) pageCall {
		return pageCall{name: name, args: args{2: 4}, values: map[string][]byte{"buffer_tag": tag}, result: result}
	}
	lookUp := func(block uint32, result int64) pageCall {
		return tagged("BufTableLookup", littleEndian(1, 2, 9, 0, block), result)
	}
	insert := func(block uint32, result int64) pageCall {
		return tagged("BufTableInsert", littleEndian(1, 2, 9, 0, block), result)
	}
	onFile := func(name string, a args) pageCall {
		return pageCall{name: name, args: a, values: map[string][]byte{"smgr_file": smgr}}
	}
	in := func(name string, callees ...pageCall) pageCall { return pageCall{name: name, callees: callees} }
	wait := func(count string, n uint32, callees ...pageCall) pageCall {
		values := map[string][]byte{"smgr_file": smgr, "fork": littleEndian(0), "first_block": littleEndian(7), count: littleEndian(n)}
		return pageCall{name: "WaitReadBuffers", values: values, callees: callees}
	}
	countHit, dirty := pageCall{name: "pgstat_count_io_op", args: args{2: 2}}, pageCall{name: "MarkBufferDirty", args: args{5}}

	for _, test := range []struct {
		name, version, want string
		calls               []pageCall
	}{
		{"another process gets there first", "15", "page hit /7", []pageCall{in("ReadBuffer", lookUp(7, missing), insert(7, 3))}},
		{"another process's read fails", "15", "page read /7", []pageCall{in("ReadBuffer", lookUp(7, 3), onFile("smgrread", args{2: 7}))}},
		{"a prefetch finds the page", "15", "", []pageCall{in("PrefetchSharedBuffer", lookUp(7, 3)), in("ReadBuffer")}},
		{"a recent buffer", "15", "page hit /7", []pageCall{
			{name: "ReadRecentBuffer", args: args{2<<32 | 1, 9, 0, 7, 5}, result: 1}, {name: "ReadRecentBuffer", args: args{2<<32 | 1, 9, 0, 8, 5}},
		}},
		{"17 counts what another has read as read", "17", "page read /7, page read /8", []pageCall{
			in("StartReadBuffers", lookUp(7, missing), lookUp(8, missing)), wait("blocks_to_read", 2, onFile("smgrreadv", args{2: 8, 4: 1})),
		}},
		{"18 counts it as a hit", "18", "page hit /7, page read /8, page hit /9", []pageCall{
			in("StartReadBuffers", lookUp(7, missing), lookUp(8, missing), lookUp(9, missing), countHit),
			wait("blocks_done", 1, onFile("smgrstartreadv", args{3: 8, 5: 1}), countHit),
		}},
		{"a page is clean when it is loaded again", "18", "page changed /7, page dirtied /7, page changed /7, page changed /7, page dirtied /7", []pageCall{
			lookUp(7, 4), dirty, lookUp(7, 4), dirty, insert(7, missing), dirty,
		}},
		{"values that were not captured", "15", "", []pageCall{
			in("ReadBuffer", tagged("BufTableLookup", nil, 4), tagged("BufTableLookup", []byte{1}, 4), in("smgrread")), dirty,
			in("_bt_search"), in("heap_update"), in("LocalBufferAlloc"), in("RelationIdGetRelation"),
		}},
		{"another layout", "15", "a page's fork is not where it belongs", []pageCall{tagged("BufTableLookup", littleEndian(1, 2, 3, 9, 0), 4)}},
	} {
		if got := accessesOf(t, test.version, test.calls); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
