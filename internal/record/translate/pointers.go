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
	for _, part := range g.parts[g.root(index)] {
		all = append(all, g.insts[g.spans[part].first:g.spans[part].end]...)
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
		case in.RIPDisp != 0 && (g.Imports[g.target(&in)] != "" || in.Writes&x86.Vectors != 0):
			// A library's own exported function, or one of a pair that is stored as a vector.
			to = g.pointerAt(g.target(&in))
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

// pointerAt returns what the data at addr points to when the program is loaded, or zero.
func (g *graph) pointerAt(addr uint64) uint64 {
	if to, relocated := g.Pointers[addr]; relocated {
		return to
	}
	if data := g.Bytes(addr); g.Fixed && len(data) >= 8 {
		return binary.LittleEndian.Uint64(data)
	}
	return 0
}
