package cli

import (
	"encoding/binary"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/trace"
)

func init() { samples["memory"] = sampleMemory }

// sampleMemory fills a context by steps to beyond work_mem, and resets it.
func sampleMemory(b *testtrace.Builder) {
	const context = 0x9000
	b.SetContext(trace.Context{Engine: "PostgreSQL", EngineVersion: "18.1"})
	for i, f := range []trace.Function{
		{Name: "ExecutorStart", Args: 1, Values: []trace.ValueSpec{{Name: "work_mem", Kind: trace.Integer}}},
		{Name: "BumpContextCreate", Args: 1, Values: []trace.ValueSpec{{Name: "context name", Kind: trace.Text}}},
		{Name: "MemoryContextAlloc", Args: 3},
		{Name: "MemoryContextReset", Args: 1},
		{Name: "pfree", Args: 1},
	} {
		f.Module, f.Offset = b.Server, uint64(0x100+i)
		b.Define(f.Name, f)
	}
	th := b.Thread()
	call := func(name string, value []byte, result uint64, args ...uint64) {
		th.Begin(name, 0, args...)
		if value != nil {
			th.Value(trace.Value{Data: value})
		}
		th.Work(1)
		th.End(result)
	}
	call("ExecutorStart", binary.LittleEndian.AppendUint32(nil, 64), 0, 1)
	call("BumpContextCreate", []byte("tuples\x1b[2J"), context, 0)
	call("pfree", nil, 0, 0x777)
	th.Call("sort", 1, func() {
		call("MemoryContextAlloc", nil, 0x8100, 0x8000, 100)
		for i := range uint64(10) {
			th.Call("put", 1, func() { call("MemoryContextAlloc", nil, 0x10000*(i+1), context, 9999) })
			th.Wait(time.Millisecond)
		}
		call("MemoryContextReset", nil, 0, context)
		th.Wait(2 * time.Millisecond)
	})
}
