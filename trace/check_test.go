package trace

import (
	"bytes"
	"slices"
	"testing"
)

// checkedFile has two chunks, and these calls:
//
//	1 two         10-900, ends in the second chunk, around a stall
//	  2 all       20-60
//	    3 none    30-40, unwound
//	  4 sparse    70-80
//	  5 none      600-700, in the second chunk
func checkedFile(t *testing.T) []byte {
	b := newBuilder(10)
	w := b.AddThread(Thread{})
	w.Clock(0, 0)
	w.Enter(1, 0, 10, []uint64{1, 2})
	w.Enter(3, 0, 20, []uint64{1, 2, 3, 4, 5, 6})
	w.Value(Value{Data: []byte{9}})
	w.Enter(0, 0, 30, nil)
	w.Leave(40, Unwound)
	w.Return(60, 7)
	w.Enter(2, 0, 70, []uint64{1, 2, 3})
	w.Return(80, 8)
	w.Stall(100, 500, 100)
	w.Enter(0, 0, 200, nil)
	w.Return(300, 0)
	w.Return(500, 11)
	w.Clock(1000, 600)
	if r := b.finish(t); len(r.chunks) != 2 {
		t.Fatalf("%d chunks", len(r.chunks))
	}
	return b.out.Bytes()
}

// Each case has the reader tell one lie, as a fault in it or in the writer would.
func TestCheckFindsEachFault(t *testing.T) {
	type fault struct {
		want  string
		at    int // the call or chunk, from 1
		call  func(*Call)
		chunk func(*chunkView)
		tree  func([]Node) []Node
	}
	call := func(want string, id int, lie func(*Call)) fault { return fault{want: want, at: id, call: lie} }
	chunk := func(want string, n int, lie func(*chunkView)) fault { return fault{want: want, at: n, chunk: lie} }
	node := func(want string, lie func(*Node)) fault {
		return fault{want: want, tree: func(nodes []Node) []Node { lie(&nodes[1]); return nodes }}
	}
	file := checkedFile(t)
	for _, f := range []fault{
		call("in the place of call 4", 4, func(c *Call) { c.ID++ }),
		call("of thread 1 is in the place", 4, func(c *Call) { c.Thread++ }),
		call("has parent 2", 4, func(c *Call) { c.Parent = 2 }),
		call("is at depth 5", 4, func(c *Call) { c.Depth = 5 }),
		call("not described", 4, func(c *Call) { c.Function = 50 }),
		call("ends before it starts", 4, func(c *Call) { c.End = 69 }),
		call("ends before it starts", 4, func(c *Call) { c.EndInstructions = 69 }),
		call("starts before call 2 has ended", 4, func(c *Call) { c.Start = 59 }),
		call("starts before call 2 has ended", 4, func(c *Call) { c.StartInstructions = 59 }),
		call("not within its caller", 3, func(c *Call) { c.Start = 19 }),
		call("not within its caller", 3, func(c *Call) { c.End = 61 }),
		call("not within its caller", 3, func(c *Call) { c.StartInstructions = 19 }),
		call("not within its caller", 3, func(c *Call) { c.EndInstructions = 61 }),
		call("outside the range", 5, func(c *Call) { c.Start = 400 }),
		call("impossible flags", 3, func(c *Call) { c.Flags |= Unfinished }),
		call("impossible flags", 3, func(c *Call) { c.Flags |= 0x80 }),
		call("other arguments", 4, func(c *Call) { c.Flags |= StartedBefore }),
		call("other arguments", 1, func(c *Call) { c.HasFloatArgs = 1 }),
		call("cannot have returned", 3, func(c *Call) { c.Result = 1 }),
		call("cannot have returned", 2, func(c *Call) { c.HasFloatResult = true }),
		call("has value 2", 2, func(c *Call) { c.Values = []Value{{Spec: 2}} }),
		call("argument that the filter lacks", 2, func(c *Call) { c.Args[5] = 1234 }),
		call("follows call 2, a value", 2, func(c *Call) { c.Values = []Value{{Data: []byte{0xd2, 4}}} }),
		call("filter lacks a value of call 4", 4, func(c *Call) { c.Result = 1234 }),
		call("node 3 is", 4, func(c *Call) { c.EndInstructions++ }),
		call("leaves call 1 open", 1, func(c *Call) { c.EndInstructions = 99 }),
		call("ends call 4, which runs on", 4, func(c *Call) { c.EndInstructions = 101 }),

		chunk("does not start where", 2, func(v *chunkView) { v.firstCall++ }),
		chunk("does not start where", 2, func(v *chunkView) { v.from-- }),
		chunk("opening stack lacks call 1", 2, func(v *chunkView) { v.stack[0].sequence++ }),
		chunk("opening stack lacks call 1", 2, func(v *chunkView) { v.stack[0].function++ }),
		chunk("but the index says 5", 1, func(v *chunkView) { v.calls++ }),
		chunk("outside the range", 1, func(v *chunkView) { v.leastDepth++ }),
		chunk("leaves 9 calls open", 1, func(v *chunkView) { v.closeDepth = 9 }),
		chunk("but lists 3", 1, func(v *chunkView) { v.functions = v.functions[1:] }),
		chunk("wrongly has 1", 2, func(v *chunkView) { v.functions[0] = 1 }),
		chunk("calls starting from", 1, func(v *chunkView) { v.slices[9].Calls++ }),
		chunk("has node 2 running", 1, func(v *chunkView) { v.slices[0].Node = 2 }),
		chunk("has node 2 running", 2, func(v *chunkView) { v.slices[31].Node = 2 }),
		chunk("stalls take", 1, func(v *chunkView) { v.stalled++ }),
		chunk("stalls are out of order", 1, func(v *chunkView) { v.stalls[0].to++ }),
		chunk("in the totals", 2, func(v *chunkView) { v.endInstructions++ }),

		node("node 1 is", func(n *Node) { n.Calls++ }),
		node("node 1 is", func(n *Node) { n.Time++ }),
		node("node 1 is", func(n *Node) { n.Stalled++ }),
		node("node 1 is", func(n *Node) { n.Instructions++ }),
		node("has no node", func(n *Node) { n.Function = 4 }),
		node("are the same path", func(n *Node) { n.Function = 2 }),
		{want: "has no calls", tree: func(nodes []Node) []Node { return append(nodes, Node{Function: 4}) }},
	} {
		r := mustOpen(t, file)
		if f.tree != nil {
			nodes, _ := r.Tree()
			r.tree = func() ([]Node, error) { return f.tree(slices.Clone(nodes)), nil }
		}
		k := r.takeCursor()
		wantError(t, checkContent(r, func(c *indexedChunk, nodes int) (*chunkView, error) {
			v, err := k.view(c, nodes)
			if f.chunk != nil && c.number+1 == f.at {
				f.chunk(v)
			}
			honest := v.each
			v.each = func(yield func(*Call) bool) {
				for c := range honest {
					if f.call != nil && c.ID == CallID(f.at) {
						f.call(c)
					}
					if !yield(c) {
						return
					}
				}
			}
			return v, err
		}), f.want)
	}
}

func TestCheckFindsSectionsThatReadersWouldMiss(t *testing.T) {
	file := checkedFile(t)
	r := mustOpen(t, file)
	r.chunks = r.chunks[:1]
	wantError(t, Check(r), `"HEAD" section at byte`)

	r = mustOpen(t, file)
	r.directory = r.directory[1:]
	wantError(t, Check(r), `"MODS" section at byte 12 is not listed`)

	r = mustOpen(t, file)
	r.directory = append(r.directory, location{"MORE", 13})
	wantError(t, Check(r), "1 of the sections that it lists are missing")

	b := newBuilder(10)
	b.file.writeSection("MORE", []byte("unknown"))
	b.finish(t)
	wantError(t, Check(mustOpen(t, bytes.Replace(b.out.Bytes(), []byte("unknown"), []byte("changed"), 1))), "fails its checksum")
}

func TestCheckFindsCallsThatNeverEnd(t *testing.T) {
	b := newBuilder(10)
	w := b.AddThread(Thread{})
	w.Enter(0, 0, 0, nil)
	w.flush()
	w.open = nil // so that Close does not end it
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	wantError(t, Check(mustOpen(t, b.out.Bytes())), "1 calls never end")
}
