package memory

import (
	"github.com/qtrace/qtrace/internal/engine"
)

// context is a live memory context. Links are indexes of contexts, of which zero is none.
type context struct {
	address uint64
	name    int32
	engine.Chunks
	engine.ContextTraits
	pinnedTo int32

	parent, firstChild, prev, next int32
	first                          int32 // of its records

	allocations, allocated, inUse uint64
	// chunkBytes and blockBytes are all that a context counted by block has had of each.
	chunkBytes, blockBytes uint64
}

// growth is what has yet to count as allocated in a context counted by block:
// its blocks, or its chunks where reuse makes those more.
func (x *context) growth() uint64 { return max(x.chunkBytes, x.blockBytes) - x.allocated }

type contexts struct {
	list   []context
	unused []int32
	// byAddress holds only each context's index.
	byAddress table
}

func newContexts() contexts { return contexts{list: make([]context, 1), byAddress: newTable()} }

func (s *contexts) find(address uint64) int32 {
	if i := s.byAddress.find(address); i != 0 {
		return s.byAddress.at(i).context
	}
	return 0
}

func (s *contexts) add(x context) int32 {
	i := int32(len(s.list))
	if n := len(s.unused); n > 0 {
		i, s.unused = s.unused[n-1], s.unused[:n-1]
		s.list[i] = x
	} else {
		s.list = append(s.list, x)
	}
	_, r := s.byAddress.add(x.address)
	r.context = i
	return i
}

func (s *contexts) setParent(i, parent int32) {
	x := &s.list[i]
	if x.prev != 0 {
		s.list[x.prev].next = x.next
	} else if x.parent != 0 {
		s.list[x.parent].firstChild = x.next
	}
	if x.next != 0 {
		s.list[x.next].prev = x.prev
	}
	x.parent, x.prev, x.next = parent, 0, 0
	if parent != 0 {
		if x.next = s.list[parent].firstChild; x.next != 0 {
			s.list[x.next].prev = i
		}
		s.list[parent].firstChild = i
	}
}

// below returns the context after i in a walk of all beneath top, parents first.
func (s *contexts) below(top, i int32) int32 {
	if child := s.list[i].firstChild; child != 0 {
		return child
	}
	for ; i != top; i = s.list[i].parent {
		if next := s.list[i].next; next != 0 {
			return next
		}
	}
	return 0
}

// context finds a context, or takes it to have been made before the recording.
func (c *Collector) context(address uint64) int32 {
	if i := c.contexts.find(address); i != 0 {
		return i
	}
	return c.contexts.add(context{address: address, name: earlier, Chunks: c.usual})
}

// Heap implements engine.MemoryFacts. No context lies at so low an address.
func (c *Collector) Heap(name string) uint64 {
	id := c.names.find([]byte(name))
	address := uint64(id) + 1
	if c.contexts.find(address) == 0 {
		c.contexts.add(context{address: address, name: id})
	}
	return address
}

// Created implements engine.MemoryFacts.
func (c *Collector) Created(n *engine.NewContext) {
	c.tick()
	c.served, c.asker = 0, c.node()
	if stale := c.contexts.find(n.Address); stale != 0 {
		c.delete(stale) // it went with a parent that we did not know of
	}
	x := context{address: n.Address, name: c.names.find(n.Name), Chunks: n.Chunks, ContextTraits: n.ContextTraits}
	var parent int32
	if n.Parent != 0 && n.Parent != n.Address {
		parent = c.context(n.Parent)
	}
	x.ByBlock = (x.ByBlock || c.contexts.list[parent].ByBlock) && n.FirstBlock > 0 && n.FirstBlock <= largestSize
	if x.Pinned {
		x.pinnedTo = int32(c.walk.Place().Operator)
		c.notePinned(x.pinnedTo)
	}
	i := c.contexts.add(x)
	c.contexts.setParent(i, parent)
	if x.ByBlock {
		c.holdBlock(i, n.Address, n.FirstBlock)
	}
}

// Recognized implements engine.MemoryFacts.
func (c *Collector) Recognized(address uint64, name string) {
	if i := c.context(address); c.contexts.list[i].name == earlier {
		c.rename(i, []byte(name))
	}
}

// Identified implements engine.MemoryFacts.
func (c *Collector) Identified(address uint64, identifier []byte) {
	i := c.contexts.find(address)
	if x := &c.contexts.list[i]; x.NamedByIdentifier && len(identifier) > 0 {
		x.NamedByIdentifier = false
		c.names.buffer = append(append(append(c.names.buffer[:0], c.names.list[x.name].name...), ": "...), identifier...)
		c.rename(i, c.names.buffer)
	}
}

// rename moves a context's figures to another name.
func (c *Collector) rename(i int32, name []byte) {
	c.tick()
	x := &c.contexts.list[i]
	old := &c.names.list[x.name]
	old.subtract(c.clock.step, x.inUse)
	old.Allocations, old.Allocated = old.Allocations-x.allocations, old.Allocated-x.allocated
	x.name = c.names.find(name)
	c.names.list[x.name].take(c.clock.step, x.inUse, x.allocated, x.allocations)
}

// Reparented implements engine.MemoryFacts.
func (c *Collector) Reparented(address, parentAddress uint64) {
	i := c.context(address)
	var parent int32
	if parentAddress != 0 {
		parent = c.context(parentAddress)
	}
	for above := parent; above != 0; above = c.contexts.list[above].parent {
		if above == i {
			return // a loop
		}
	}
	c.contexts.setParent(i, parent)
}

// Released implements engine.MemoryFacts.
func (c *Collector) Released(how engine.MemoryAction, address uint64) {
	i := c.contexts.find(address)
	if x := &c.contexts.list[i]; i == 0 || x.first == 0 && x.firstChild == 0 && how != engine.Deletes {
		return
	}
	c.tick()
	switch how {
	case engine.Resets:
		c.deleteChildren(i)
		c.empty(i, true)
	case engine.ResetsOnly:
		c.empty(i, true)
	case engine.ResetsChildren:
		for child := c.contexts.below(i, i); child != 0; child = c.contexts.below(i, child) {
			c.empty(child, true)
		}
	case engine.Deletes:
		c.delete(i)
	case engine.DeletesChildren:
		c.deleteChildren(i)
	}
}

// empty frees what a context holds. Its first block has the context's own address.
func (c *Collector) empty(i int32, keepFirstBlock bool) {
	x := &c.contexts.list[i]
	for j := x.first; j != 0; {
		r := c.live.at(j)
		next := r.next
		if !keepFirstBlock || !x.ByBlock || r.pointer != x.address {
			c.release(j)
		}
		j = next
	}
}

func (c *Collector) delete(i int32) {
	c.deleteChildren(i)
	c.deleteLeaf(i)
}

func (c *Collector) deleteChildren(top int32) {
	for i := top; ; {
		if child := c.contexts.list[i].firstChild; child != 0 {
			i = child
			continue
		}
		if i == top {
			return
		}
		parent := c.contexts.list[i].parent
		c.deleteLeaf(i)
		i = parent
	}
}

func (c *Collector) deleteLeaf(i int32) {
	c.empty(i, false)
	s := &c.contexts
	x := &s.list[i]
	if x.pinnedTo != 0 && c.first {
		c.shared.log(event{at: c.now, owner: x.pinnedTo})
	}
	s.setParent(i, 0)
	s.byAddress.remove(s.byAddress.find(x.address))
	*x, s.unused = context{}, append(s.unused, i)
}
