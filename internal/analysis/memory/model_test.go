package memory_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/walk"
)

// model does to memory what it has a server record, and recounts everything after each step.
type model struct {
	*server
	random   *rand.Rand
	stack    []string
	operator int
	contexts []*modelContext
	chunks   []modelChunk
	// peak and allocated are by owner: the whole, a context's name, an operator or a path.
	peak, allocated map[string]uint64
}

type modelContext struct {
	address uint64
	name    string
	parent  *modelContext
}

type modelChunk struct {
	pointer, size uint64
	context       *modelContext
	owners        []string
}

func (x *modelContext) below(top *modelContext) bool {
	return x.parent != nil && (x.parent == top || x.parent.below(top))
}

// unusedAddress often picks one that was freed, as an allocator does.
func (m *model) unusedAddress() uint64 {
	for {
		address := 0x100000 + m.random.Uint64N(4000)*136
		if !slices.ContainsFunc(m.chunks, func(c modelChunk) bool { return c.pointer == address }) &&
			!slices.ContainsFunc(m.contexts, func(x *modelContext) bool { return x.address == address }) {
			return address
		}
	}
}

func (m *model) allocate(function string, x *modelContext, pointer, asked uint64) {
	size := uint64(8)
	for size < asked {
		size *= 2
	}
	if asked > 8192 {
		size = (asked + 7) / 8 * 8
	}
	c := modelChunk{pointer, size + 8, x, []string{"whole", "context " + x.name, fmt.Sprint("operator ", m.operator)}}
	path := append(slices.Clone(m.stack), function)
	for i := range path {
		c.owners = append(c.owners, strings.Join(path[:i+1], "/"))
	}
	m.chunks = append(m.chunks, c)
	inUse := map[string]uint64{}
	for _, chunk := range m.chunks {
		for _, owner := range chunk.owners {
			inUse[owner] += chunk.size
		}
	}
	for _, owner := range c.owners {
		m.allocated[owner] += c.size
		m.peak[owner] = max(m.peak[owner], inUse[owner])
	}
}

func (m *model) release(function string, top *modelContext, emptied, deleted func(*modelContext) bool) {
	m.reset(function, top.address)
	m.chunks = slices.DeleteFunc(m.chunks, func(c modelChunk) bool { return emptied(c.context) })
	m.contexts = slices.DeleteFunc(m.contexts, deleted)
}

func (m *model) step() {
	pick := func() *modelContext { return m.contexts[m.random.IntN(len(m.contexts))] }
	x, size := pick(), m.random.Uint64N(1<<m.random.IntN(15))
	itself := func(y *modelContext) bool { return y == x }
	below := func(y *modelContext) bool { return y.below(x) }
	all := func(y *modelContext) bool { return y == x || y.below(x) }
	none := func(*modelContext) bool { return false }
	switch n := m.random.IntN(200); {
	case n < 30 && len(m.stack) < 4:
		m.descend()
	case n < 130:
		pointer := m.unusedAddress()
		m.palloc(x.address, pointer, size, func() { m.do("malloc", 0x900000, 8192) })
		m.allocate("palloc", x, pointer, size)
	case n < 170 && len(m.chunks) > 0:
		i, moved := m.random.IntN(len(m.chunks)), m.unusedAddress()
		old := m.chunks[i]
		if m.chunks = slices.Delete(m.chunks, i, i+1); n < 155 {
			m.do("pfree", 0, old.pointer)
			return
		}
		m.do("repalloc", moved, old.pointer, size)
		m.allocate("repalloc", old.context, moved, size)
	case n < 188:
		child := &modelContext{m.unusedAddress(), fmt.Sprint("name", m.random.IntN(4)), x}
		m.create(child.address, x.address, child.name)
		m.contexts = append(m.contexts, child)
	case n < 192:
		if parent := pick(); !all(parent) {
			m.do("MemoryContextSetParent", 0, x.address, parent.address)
			x.parent = parent
		}
	case n < 194:
		m.release("MemoryContextReset", x, all, below)
	case n < 196:
		m.release("MemoryContextResetOnly", x, itself, none)
	case n < 197:
		m.release("MemoryContextResetChildren", x, below, none)
	case n < 198:
		m.release("MemoryContextDeleteChildren", x, below, below)
	case x.parent != nil:
		m.release("MemoryContextDelete", x, all, all)
	}
}

func (m *model) descend() {
	function, outer := "helper", m.operator
	if id := m.random.IntN(operatorCount + 1); id > 0 {
		function, m.operator = fmt.Sprint("operator", id), id
	}
	m.stack = append(m.stack, function)
	m.within(function, func() {
		for range m.random.IntN(12) {
			m.step()
		}
	})
	m.stack, m.operator = m.stack[:len(m.stack)-1], outer
}

func TestAgreesWithANaiveModel(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{server: newServer(), random: rand.New(rand.NewPCG(seed, 0)), peak: map[string]uint64{}, allocated: map[string]uint64{}}
			m.contexts = []*modelContext{{address: 0x9000, name: "top"}}
			m.create(0x9000, 0, "top")
			for range 500 {
				m.step()
			}
			s, tree := m.summary(t)
			seen := 0
			check := func(owner string, peak, allocated uint64) {
				equal(t, owner+": the peak", peak, m.peak[owner])
				equal(t, owner+": allocated", allocated, m.allocated[owner])
				if allocated > 0 {
					seen++
				}
			}
			check("whole", s.Peak, s.Allocated)
			for _, x := range s.Contexts {
				check("context "+x.Name, x.Peak, x.Allocated)
			}
			for id, o := range s.Operators {
				check(fmt.Sprint("operator ", id), o.Peak, o.Allocated)
			}
			paths, beneath := make([]string, len(tree)), walk.Inclusive(tree, s.NodeAllocated)
			for i, peak := range s.NodePeak {
				if paths[i] = m.reader.Functions()[tree[i].Function].Name; tree[i].Parent >= 0 {
					paths[i] = paths[tree[i].Parent] + "/" + paths[i]
				}
				check(paths[i], peak, beneath[i])
			}
			equal(t, "the number of owners", seen, len(m.allocated))
			var retained uint64
			for _, c := range m.chunks {
				retained += c.size
			}
			equal(t, "retained", s.Retained, retained)
			equal(t, "unmatched frees", s.UnmatchedFrees, 0)
		})
	}
}
