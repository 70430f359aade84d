package record

import (
	"cmp"
	"encoding/binary"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qtrace/qtrace/internal/record/elfload"
	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/procfs"
	"github.com/qtrace/qtrace/internal/record/program"
	"github.com/qtrace/qtrace/internal/record/replay"
	"github.com/qtrace/qtrace/internal/record/translate"
	"github.com/qtrace/qtrace/trace"
)

// libraries names the unrecorded code that the process calls. It implements replay.Libraries.
type libraries struct {
	process *procfs.Process
	out     *trace.Writer
	// first is the process's map before recording, and latest the last that could be read.
	first  procfs.Maps
	latest atomic.Pointer[procfs.Maps]

	byBase map[uint64]*library
	// imported names the addresses that the recorded modules' imports are bound to.
	imported map[uint64]string
}

type library struct {
	trace.Module
	id      trace.ModuleID
	added   bool
	bias    uint64
	symbols []program.Symbol
}

func newLibraries(p *procfs.Process, memory io.ReaderAt, maps procfs.Maps, modules []*module, out *trace.Writer) *libraries {
	ls := &libraries{process: p, out: out, first: maps, byBase: map[uint64]*library{}, imported: map[uint64]string{}}
	ls.latest.Store(&maps)
	var slot [8]byte
	for _, m := range modules {
		for _, s := range m.Translation.Sites {
			if s.Kind != translate.Import {
				continue
			}
			if _, err := memory.ReadAt(slot[:], int64(m.Bias+s.Addr)); err != nil {
				continue
			}
			// One routine may serve several names, as for memcpy and memmove.
			if addr := binary.LittleEndian.Uint64(slot[:]); ls.imported[addr] == "" || s.Name < ls.imported[addr] {
				ls.imported[addr] = s.Name
			}
		}
	}
	return ls
}

// addRecorded makes a recorded module known, so that it is not added twice.
func (ls *libraries) addRecorded(m *module, described trace.Module) {
	l := &library{Module: described, id: m.ID, added: true, bias: m.Bias}
	for _, s := range m.Translation.Sites {
		if s.Exported {
			l.symbols = append(l.symbols, program.Symbol{Name: s.Name, Addr: s.Addr, Exported: true})
		}
	}
	ls.byBase[described.Base] = l
}

// refresh reads the map again, while the process is still there.
func (ls *libraries) refresh() {
	if maps, err := ls.process.Maps(); err == nil {
		ls.latest.Store(&maps)
	}
}

func (ls *libraries) Locate(addr uint64, at time.Duration) replay.Place {
	if _, ok := ls.latest.Load().At(addr); !ok {
		ls.refresh()
	}
	m, _ := ls.latest.Load().At(addr)
	l := ls.library(m)
	if !l.added {
		if _, before := ls.first.At(addr); !before {
			l.Loaded = at // the first we hear of it
		}
		l.id, l.added = ls.out.AddModule(l.Module), true
	}
	place := replay.Place{Module: l.id, ModuleName: l.Name, Offset: addr - l.Base, Name: ls.imported[addr]}
	i, found := slices.BinarySearchFunc(l.symbols, addr-l.bias, func(s program.Symbol, addr uint64) int { return cmp.Compare(s.Addr, addr) })
	if found && place.Name == "" {
		place.Name = l.symbols[i].Name
	}
	return place
}

// Definition searches libraries in the order in which they are usually loaded, from the top down.
func (ls *libraries) Definition(name string) (uint64, bool) {
	for _, m := range slices.Backward(*ls.latest.Load()) {
		if !m.IsText() {
			continue
		}
		l := ls.library(m)
		if i := slices.IndexFunc(l.symbols, func(s program.Symbol) bool { return s.Exported && s.Name == name }); i >= 0 {
			return l.bias + l.symbols[i].Addr, true
		}
	}
	return 0, false
}

// library returns the file that a mapping belongs to. Code in no file, such as
// a JIT compiler's, is one library at address zero.
func (ls *libraries) library(m procfs.Mapping) *library {
	module := trace.Module{Name: "[anonymous]", PID: ls.process.PID}
	if m.Path != "" {
		module.Name, module.Path, module.Base = filepath.Base(m.Path), m.Path, m.Start
		for _, other := range *ls.latest.Load() {
			if other.Path == m.Path && other.Offset == 0 && other.Start <= m.Start {
				module.Base = other.Start
			}
		}
		module.Size = m.End - module.Base
	}
	if l, ok := ls.byBase[module.Base]; ok {
		return l
	}
	l := &library{Module: module}
	ls.byBase[module.Base] = l
	if !strings.HasPrefix(m.Path, "/") {
		return l
	}
	// Without its file, calls into it are known by their offset.
	if file, err := readMapped(ls.process, m); err == nil {
		if p, err := elfload.LoadSymbols(file); err == nil && len(p.Segments) > 0 {
			start, last := p.Segments[0].Addr&^(layout.PageSize-1), p.Segments[len(p.Segments)-1]
			l.bias, l.symbols, l.BuildID, l.Size = l.Base-start, p.Symbols, p.BuildID, last.Addr+last.MemSize-start
		}
	}
	return l
}
