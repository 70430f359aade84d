package translate

import (
	"maps"
	"slices"

	"github.com/qtrace/qtrace/internal/record/x86"
	"github.com/qtrace/qtrace/internal/signature"
)

// inferNames names the nameless functions whose roles are beyond doubt.
func (g *graph) inferNames(rules []signature.Name) {
	g.inferred = map[uint64]string{}
	// A linker may fold identical functions into one, which then has several roles.
	contested := map[uint64]bool{}
	for _, rule := range rules {
		found := slices.DeleteFunc(g.candidates(rule), func(addr uint64) bool { return !g.fits(addr, rule) })
		if len(found) != 1 || slices.ContainsFunc(g.functionsNamed(rule.Name), func(addr uint64) bool { return g.name(addr) != "" }) {
			continue
		}
		if earlier, ok := g.inferred[found[0]]; ok && earlier != rule.Name {
			contested[found[0]] = true
		}
		g.inferred[found[0]] = rule.Name
	}
	maps.DeleteFunc(g.inferred, func(addr uint64, _ string) bool { return contested[addr] })
}

// candidates returns the addresses that are found where a rule says to look.
func (g *graph) candidates(rule signature.Name) []uint64 {
	var found []uint64
	switch table, isDefined := g.Variables[rule.Table]; {
	case isDefined:
		found = append(found, g.pointerAt(table+uint64(rule.Offset)))
	case rule.PointedToBy != "":
		for _, from := range g.functionsNamed(rule.PointedToBy) {
			found = append(found, g.pointedToBy(from)...)
		}
	case rule.TableOf != "":
		for _, from := range g.functionsNamed(rule.TableOf) {
			for _, table := range g.addressesTaken(from) {
				found = append(found, g.pointerAt(table+uint64(rule.Offset)))
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (g *graph) fits(addr uint64, rule signature.Name) bool {
	if !g.isFunctionAt(addr) || g.name(addr) != "" {
		return false
	}
	if len(rule.Calls)+len(rule.NeverCalls) == 0 {
		return true
	}
	callees := g.namedCallees(addr)
	return !slices.ContainsFunc(rule.Calls, func(name string) bool { return !callees[name] }) &&
		!slices.ContainsFunc(rule.NeverCalls, func(name string) bool { return callees[name] })
}

// namedCallees returns the symbols that a function calls or jumps to, itself or
// through nameless functions.
func (g *graph) namedCallees(addr uint64) map[string]bool {
	names := map[string]bool{}
	seen := map[uint64]bool{addr: true}
	for queue := []uint64{addr}; len(queue) > 0; queue = queue[1:] {
		for _, in := range g.instructionsOf(queue[0]) {
			to := g.target(&in)
			slot, isStub := g.Stubs[to]
			switch direct := in.Flow == x86.Call || isDirectJump(in.Flow); {
			case in.Flow != x86.Next && in.RIPDisp != 0:
				names[g.Imports[to]] = true
			case !direct || seen[to]:
			case isStub:
				names[g.Imports[slot]] = true
			case g.name(to) != "":
				for _, symbol := range g.names[to] {
					names[symbol.Name] = true
				}
			case g.isFunctionAt(to):
				seen[to], queue = true, append(queue, to)
			}
		}
	}
	return names
}
