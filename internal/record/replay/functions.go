package replay

import (
	"fmt"
	"math/bits"
	"time"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/translate"
	"github.com/qtrace/qtrace/trace"
)

// Module is a recorded module.
type Module struct {
	ID   trace.ModuleID
	Name string
	// Bias turns the translation's addresses into the process's.
	Bias        uint64
	Translation *translate.Translation
	// Doorless are the addresses in the process where a door could not be written.
	Doorless map[uint64]bool
}

// Place is where an address of the process lies.
type Place struct {
	Module     trace.ModuleID
	ModuleName string
	Offset     uint64
	Name       string // of the function that starts there, if it has one
}

// Libraries names the code that is not recorded.
type Libraries interface {
	// Locate finds an address that was called at a time.
	Locate(addr uint64, at time.Duration) Place
	// Definition finds the function that the loader will bind a name to.
	Definition(name string) (addr uint64, ok bool)
}

// Functions maps what records refer to onto the trace's functions, which it adds
// as they are first called.
type Functions struct {
	out       *trace.Writer
	libraries Libraries
	modules   []Module

	sites     []site               // by number
	byAddr    map[uint64]*function // the recorded modules' own
	externals map[externalKey]*function
	added     int
}

type site struct {
	*translate.Site
	function *function // for one of the module's own
	// lastTarget and last spare most library calls a look-up.
	lastTarget uint64
	last       *function
}

type externalKey struct {
	name   string
	target uint64
}

type function struct {
	// What every call needs comes first, to share a cache line.
	id                        trace.FunctionID
	enterSize                 int32
	added                     bool
	takesFloats, returnsFloat bool
	returnValues              uint8 // how many are read at its return

	hasDoor, inRecordedModule, unwinds bool

	trace.Function
	values []translate.Value
}

// NewFunctions indexes the modules' sites, which are numbered from one in the order given.
func NewFunctions(out *trace.Writer, modules []Module, libraries Libraries) *Functions {
	fs := &Functions{
		out: out, libraries: libraries, modules: modules,
		sites:  []site{{Site: &translate.Site{Kind: translate.Import}}},
		byAddr: map[uint64]*function{}, externals: map[externalKey]*function{},
	}
	for _, m := range modules {
		for i := range m.Translation.Sites {
			s := site{Site: &m.Translation.Sites[i]}
			if s.Kind != translate.Import {
				place := Place{Module: m.ID, ModuleName: m.Name, Offset: s.Addr - m.Translation.Start, Name: s.Name}
				s.function = newFunction(place, s.Convention, s.Values)
				s.function.inRecordedModule, s.function.Inferred = true, s.Inferred
				s.function.hasDoor = s.Door && !m.Doorless[m.Bias+s.Addr]
				fs.byAddr[m.Bias+s.Addr] = s.function
			}
			fs.sites = append(fs.sites, s)
		}
	}
	return fs
}

// label returns a function's name, or else its module and offset.
func (p Place) label() string {
	if p.Name != "" {
		return p.Name
	}
	return fmt.Sprintf("%s+%#x", p.ModuleName, p.Offset)
}

// Label returns the name that the function at addr of a translation has in a trace.
func (m Module) Label(addr uint64, name string) string {
	return Place{ModuleName: m.Name, Offset: addr - m.Translation.Start, Name: name}.label()
}

func newFunction(p Place, c translate.Convention, values []translate.Value) *function {
	f := &function{
		Function: trace.Function{
			Name: p.label(), Module: p.Module, Offset: p.Offset,
			Args: c.Args, FloatArgs: c.FloatArgs, UsedArgs: c.UsedArgs, UsedFloatArgs: c.UsedFloatArgs,
			FloatResult: c.FloatResult,
		},
		values: values, enterSize: int32(layout.HeaderSize + 8*bits.OnesCount8(uint8(c.Args))),
		takesFloats: c.FloatArgs != 0, returnsFloat: c.FloatResult, unwinds: translate.Unwinds(p.Name),
	}
	for _, v := range values {
		f.Values = append(f.Values, v.ValueSpec)
		if v.AtReturn {
			f.returnValues++
		}
	}
	return f
}

// Added returns how many functions the trace has been given.
func (fs *Functions) Added() int { return fs.added }

func (fs *Functions) add(f *function) {
	f.id, f.added = fs.out.AddFunction(f.Function), true
	fs.added++
}

// translated returns the function that logs itself as a site, or nil.
func (fs *Functions) translated(number uint32) *function {
	if int(number) >= len(fs.sites) {
		return nil
	}
	return fs.sites[number].function
}

// external returns the function that a site's call to native code at target reaches, or nil.
func (fs *Functions) external(number uint32, target uint64, at time.Duration) *function {
	if int(number) >= len(fs.sites) {
		return nil
	}
	s := &fs.sites[number]
	if s.last == nil || s.lastTarget != target {
		name := ""
		if s.Kind == translate.Import {
			name = s.Name
		}
		s.last, s.lastTarget = fs.resolve(name, s.Values, target, at), target
	}
	return s.last
}

// resolve prefers the name that the caller used: a stripped C library has none
// for the version of memcpy that it picked for this processor.
func (fs *Functions) resolve(name string, values []translate.Value, target uint64, at time.Duration) *function {
	if f, ok := fs.byAddr[target]; ok {
		return f
	}
	key := externalKey{name, target}
	if f, ok := fs.externals[key]; ok {
		return f
	}
	if name != "" && fs.recorded(target) { // bound lazily, and this is the first call
		if addr, ok := fs.libraries.Definition(name); ok {
			target = addr
		}
	}
	f, ok := fs.byAddr[target]
	if !ok {
		place := fs.libraries.Locate(target, at)
		if name != "" {
			place.Name = name
		}
		f = newFunction(place, translate.LibraryConvention(place.Name), values)
		f.inRecordedModule = name == "" && fs.recorded(target)
	}
	fs.externals[key] = f
	return f
}

func (fs *Functions) recorded(addr uint64) bool {
	for _, m := range fs.modules {
		if addr-m.Bias-m.Translation.Text < m.Translation.TextSize {
			return true
		}
	}
	return false
}
