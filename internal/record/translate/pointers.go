package translate

import (
	"encoding/binary"
	"slices"

	"github.com/qtrace/qtrace/internal/record/x86"
)

// functionsNamed returns the addresses of the functions that have or were given a name.
func (g *graph) functionsNamed(name string) []uint64 {
	var found []uint64
	for _, s := range g.Symbols {
		if s.Name == name && g.isFunctionAt(s.Addr) {
			found = append(found, s.Addr)
		}
	}
	for addr, inferred := range g.inferred {
		if inferred == name {
			found = append(found, addr)
		}
	}
	return found
}

func (g *graph) isFunctionAt(addr uint64) bool {
	index, ok := g.spanAt[addr]
	return ok && g.spans[index].function
}

// instructionsOf returns those of the function at addr, and then of its cold parts.
func (g *graph) instructionsOf(addr uint64) []inst {
	index := g.spanAt[addr]
	all := slices.Clone(g.insts[g.spans[index].first:g.spans[index].end])
	for i := range g.spans {
		if s := &g.spans[i]; !s.function && g.root(int32(i)) == g.root(index) {
			all = append(all, g.insts[s.first:s.end]...)
		}
	}
	return all
}

// addressesTaken returns what the function at addr computes or loads the address of,
// in the order of its code and without repeats.
func (g *graph) addressesTaken(addr uint64) []uint64 {
	var taken []uint64
	for _, in := range g.instructionsOf(addr) {
		var to uint64
		switch {
		case in.Flow != x86.Next:
		case in.RIPDisp != 0 && in.Address:
			to = g.target(&in)
		case g.Fixed && in.ImmSize >= 4:
			to = uint64(binary.LittleEndian.Uint32(g.code(&in)[in.Len-in.ImmSize:]))
		case in.RIPDisp != 0 && g.Imports[g.target(&in)] != "": // a library's own exported function
			to = g.Pointers[g.target(&in)]
		}
		if to != 0 && !slices.Contains(taken, to) {
			taken = append(taken, to)
		}
	}
	return taken
}

// pointedToBy returns the functions whose address the one at addr takes.
func (g *graph) pointedToBy(addr uint64) []uint64 {
	return slices.DeleteFunc(g.addressesTaken(addr), func(to uint64) bool { return !g.isFunctionAt(to) })
}
