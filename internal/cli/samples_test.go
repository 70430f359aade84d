package cli

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/trace"
)

// samples are the traces that scripts make with "sample NAME".
var samples = map[string]func(*testtrace.Builder){
	"query":     sampleQuery,
	"arguments": sampleArguments,
	"failed":    sampleFailed,
	"empty":     func(*testtrace.Builder) {},
	"deep":      sampleDeep,
	"long":      sampleLong,
}

func sampleQuery(b *testtrace.Builder) {
	b.SetContext(trace.Context{
		Engine: "PostgreSQL", EngineVersion: "18.1", Statement: "select pg_sleep(0.05)\nfrom t\nwhere id < $1",
		Parameters: []string{"42"}, Settings: map[string]string{"work_mem": "64MB"},
		Rows: new(int64(1234)), Native: new(60 * time.Millisecond), Traced: new(170 * time.Millisecond),
		Crop: []string{"execute"}, Notes: []string{"Changes were rolled back."},
	})
	b.DefineLibrary("poll", "memcpy")
	b.Define("alloc", trace.Function{Name: "alloc", Module: b.Server, Offset: 0x900, Category: "memory"})
	th := b.Thread()
	th.Call("serve", 100, func() {
		th.Call("read_command", 400, func() { th.Call("alloc", 50) })
		th.Call("execute", 200, func() {
			th.Call("run_plan", 300, func() {
				th.Call("join", 9000, func() {
					for range 1000 {
						th.Call("scan", 50, func() { th.Call("alloc", 30) })
					}
					th.Call("join", 10_000, func() { th.Call("memcpy", 0) })
				})
				th.Call("sleep", 10, func() { th.Call("poll", 0, func() { th.Wait(50 * time.Millisecond) }) })
				th.Call("alloc", 490, func() { th.Stall(20 * time.Millisecond) })
			})
		})
	})
}

func sampleArguments(b *testtrace.Builder) {
	b.Define("f", trace.Function{
		Name: "f", Module: b.Server, Offset: 0x500, Args: 0b001101, UsedArgs: 0b000001,
		FloatArgs: 0b1101, UsedFloatArgs: 0b0001, FloatResult: true,
		Values: []trace.ValueSpec{
			{Name: "stack", Kind: trace.StackArguments}, {Name: "query", Kind: trace.Text},
			{Name: "block", Kind: trace.Integer}, {Name: "tag", Kind: trace.Bytes},
		},
	})
	floats := func(values ...float64) *[trace.MaxFloatArgs]uint64 {
		var bits [trace.MaxFloatArgs]uint64
		for i, value := range values {
			bits[i] = math.Float64bits(value)
		}
		return &bits
	}
	th := b.Thread()
	th.Begin("main", trace.StartedBefore)
	th.Work(10)

	th.Floats(0b1101, floats(1.5, 0, math.NaN(), math.Inf(-1)))
	th.Begin("f", 0, math.MaxUint64, 3, 4)
	th.Value(trace.Value{Spec: 0, Data: binary.LittleEndian.AppendUint64(nil, 7)})
	th.Value(trace.Value{Spec: 1, Data: []byte("a\x1b\"b"), Truncated: true})
	th.Value(trace.Value{Spec: 2, Data: []byte{1, 2}})
	th.Value(trace.Value{Spec: 3, Data: []byte{1, 2}})
	th.Work(20)
	th.Floats(0b1101, floats(math.Inf(1), 0, 2, 1e300))
	th.End(0x2a)

	// No reading of the clock falls on this call.
	th.Enter(0, 0, th.Instructions+10, []uint64{0, 0, 0})
	th.Value(trace.Value{Spec: 0, Unreadable: true})
	th.Value(trace.Value{Spec: 1, Unreadable: true})
	th.Leave(th.Instructions+30, trace.Unwound)
	th.Work(40)
	th.Clock(th.Now, th.Instructions)
}

// sampleFailed has something wrong, and an escape sequence, in every place it can.
func sampleFailed(b *testtrace.Builder) {
	const escape = "\x1b[2J"
	b.SetContext(trace.Context{
		Engine: escape, Statement: "select 1/0 -- " + escape, Parameters: []string{escape},
		Settings: map[string]string{escape: escape}, Traced: new(time.Millisecond), Crop: []string{"execute"},
		Error: "ERROR: division by zero\nHINT: " + escape, Notes: []string{escape},
	})
	b.Define("odd", trace.Function{Name: "odd" + escape, Module: b.AddModule(trace.Module{Name: escape, Recorded: true})})
	b.Thread().Call("odd", 5)
	b.AddLoss("untranslated", 1200)
	b.Cut("the size limit was reached" + escape)
}

func sampleDeep(b *testtrace.Builder) {
	const depth = 100_000
	th := b.Thread()
	for range depth {
		th.Begin("down", 0)
		th.Work(1)
	}
	for range depth {
		th.End(0)
	}
}

func sampleLong(b *testtrace.Builder) {
	for range 2 {
		th := b.Thread()
		th.Call("main", 0, func() {
			for range 100_000 {
				th.Call("tick", 1)
			}
		})
	}
}
