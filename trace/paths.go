package trace

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
)

// path is a chain of callers within one chunk. Calls on the same path tend to
// have like arguments, so paths are the contexts for compression as well as the
// chunk's share of the call tree.
type path struct {
	parent   int32
	function FunctionID
	args     uint8 // how many each call has
	// How many calls have arguments, and how many a result.
	argRows, resultRows int32
	// next is the path that was entered after this one last was. Loops make it a good
	// guess, which the processor can follow without waiting for a look-up.
	next int32
}

// paths finds the path of every event of a chunk. Path 0 is outside all calls,
// and the opening stack's paths are 1, 2, 3...
type paths struct {
	list   []path
	after  []int32 // for each event, the path running once it has happened
	places []place // for each event that has words
	table  []int32 // open hashing of list, by parent and function; 0 is free
	seed   uint64  // so that no file can be built to collide
}

// place says where an event's words go in the columns.
type place struct {
	group, row int32
	word       int32 // the offset of the first
}

// find needs a chunk whose events never end more calls than are open.
func (p *paths) find(c *chunk, functions []Function) error {
	if p.table == nil {
		p.table, p.seed = make([]int32, 1<<12), rand.Uint64()
	}
	clear(p.table)
	p.list = append(p.list[:0], path{})
	p.after = resize(p.after, len(c.events))

	var current int32
	for _, f := range c.stack {
		if current = p.add(current, f.function, functions); current == 0 {
			return errUnknownFunction(f.function)
		}
	}
	p.places = resize(p.places, len(c.events))
	events, after, places := c.events, p.after, p.places
	var placed, word, entered int32
	for i := range events {
		switch e := &events[i]; e.op {
		case opEnter:
			f := FunctionID(e.operand)
			child := p.list[entered].next
			on := &p.list[child]
			if child == 0 || on.parent != current || on.function != f {
				if child = p.child(current, f, functions); child == 0 {
					return errUnknownFunction(f)
				}
				p.list[entered].next, on = child, &p.list[child]
			}
			current, entered = child, child
			if e.words != on.args && e.flags&StartedBefore == 0 {
				return fmt.Errorf("a call of %q has %d arguments, not the %d of its Args", functions[f].Name, e.words, on.args)
			}
			if e.words > 0 {
				places[placed] = place{2 * current, on.argRows, word}
				placed, word = placed+1, word+int32(e.words)
				on.argRows++
			}
		case opReturn:
			on := &p.list[current]
			places[placed] = place{2*current + 1, on.resultRows, word}
			placed, word = placed+1, word+1
			current = on.parent
			on.resultRows++
		case opLeave:
			current = p.list[current].parent
		}
		after[i] = current
	}
	p.places = places[:placed]
	return nil
}

func errUnknownFunction(f FunctionID) error {
	return fmt.Errorf("function %d is called but was never added", f)
}

// child finds or adds a path, and returns 0 when there is no such function.
func (p *paths) child(parent int32, f FunctionID, functions []Function) int32 {
	if found := *p.slot(parent, f); found != 0 {
		return found
	}
	return p.add(parent, f, functions)
}

// slot returns the place in the table that holds the path, or that would.
func (p *paths) slot(parent int32, f FunctionID) *int32 {
	for i := (uint64(parent)<<32 ^ uint64(f) ^ p.seed) * golden >> 40; ; i++ {
		slot := &p.table[i&uint64(len(p.table)-1)]
		if on := &p.list[*slot]; *slot == 0 || on.parent == parent && on.function == f {
			return slot
		}
	}
}

// add returns the number of a new path, or 0 when there is no such function.
func (p *paths) add(parent int32, f FunctionID, functions []Function) int32 {
	if uint64(f) >= uint64(len(functions)) {
		return 0
	}
	if 4*len(p.list) > len(p.table) {
		p.table = make([]int32, 2*len(p.table))
		for i := 1; i < len(p.list); i++ {
			*p.slot(p.list[i].parent, p.list[i].function) = int32(i)
		}
	}
	added := int32(len(p.list))
	*p.slot(parent, f) = added
	p.list = append(p.list, path{parent: parent, function: f, args: functions[f].Args.count()})
	return added
}

func (r Registers) count() uint8 { return uint8(bits.OnesCount8(uint8(r))) }
