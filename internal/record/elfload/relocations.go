package elfload

import (
	"debug/elf"
	"errors"
	"iter"
)

// The dynamic tags of packed relative relocations, which debug/elf lacks.
const (
	tagRELRSize elf.DynTag = 35
	tagRELR     elf.DynTag = 36
)

var errTextRelocations = errors.New("the loader rewrites this file's code (text relocations); rebuild it with -fPIC")

// relocationTables returns the tables that are applied when the file is loaded.
func (f *file) relocationTables() ([][]byte, error) {
	var tables [][]byte
	if f.dynamic == nil { // a static program applies its own
		for _, s := range f.sections {
			if elf.SectionType(s.Type) == elf.SHT_RELA && elf.SectionFlag(s.Flags)&elf.SHF_ALLOC != 0 {
				tables = append(tables, s.data)
			}
		}
		return tables, nil
	}
	for _, tags := range [][2]elf.DynTag{{elf.DT_RELA, elf.DT_RELASZ}, {elf.DT_JMPREL, elf.DT_PLTRELSZ}} {
		table, ok := f.at(f.dynamic[tags[0]], f.dynamic[tags[1]])
		if !ok {
			return nil, damaged("relocations")
		}
		tables = append(tables, table)
	}
	return tables, nil
}

func relocations(tables [][]byte) iter.Seq[elf.Rela64] {
	const size = 24
	return func(yield func(elf.Rela64) bool) {
		for _, t := range tables {
			for ; len(t) >= size; t = t[size:] {
				if !yield(elf.Rela64{Off: le.Uint64(t), Info: le.Uint64(t[8:]), Addend: int64(le.Uint64(t[16:]))}) {
					return
				}
			}
		}
	}
}

// readRelocations fills Imports, VariableSlots and Pointers, and adds to CodePointers.
func (f *file) readRelocations() error {
	if _, tagged := f.dynamic[elf.DT_TEXTREL]; tagged || elf.DynFlag(f.dynamic[elf.DT_FLAGS])&elf.DF_TEXTREL != 0 {
		return errTextRelocations
	}
	tables, err := f.relocationTables()
	if err != nil {
		return err
	}
	f.Imports, f.VariableSlots, f.Pointers = map[uint64]string{}, map[string]uint64{}, map[uint64]uint64{}
	for r := range relocations(tables) {
		if err := f.addRelocation(r); err != nil {
			return err
		}
	}
	return f.readPackedRelocations()
}

func (f *file) addRelocation(r elf.Rela64) error {
	kind := elf.R_X86_64(elf.R_TYPE64(r.Info))
	if kind != elf.R_X86_64_NONE && f.isCode(r.Off, 0) {
		return errTextRelocations
	}
	switch kind {
	case elf.R_X86_64_RELATIVE:
		f.addPointer(r.Off, uint64(r.Addend))
	case elf.R_X86_64_IRELATIVE:
		f.addCodePointer(uint64(r.Addend))
		if name := f.resolvedName(uint64(r.Addend)); name != "" {
			f.Imports[r.Off] = name
		}
	case elf.R_X86_64_64, elf.R_X86_64_GLOB_DAT, elf.R_X86_64_JMP_SLOT:
		index := elf.R_SYM64(r.Info)
		if index == 0 {
			return nil
		}
		if uint64(index) >= uint64(f.imported.count()) {
			return damaged("relocations")
		}
		s := f.imported.symbol(int(index))
		if s.defined {
			f.addPointer(r.Off, s.Addr+uint64(r.Addend))
		}
		if kind == elf.R_X86_64_GLOB_DAT && (s.kind == elf.STT_OBJECT || s.kind == elf.STT_NOTYPE) {
			f.VariableSlots[s.Name] = r.Off
		}
		mayBeCalled := s.isFunction() || s.kind == elf.STT_NOTYPE
		if s.Name != "" && (kind == elf.R_X86_64_JMP_SLOT || kind == elf.R_X86_64_GLOB_DAT && mayBeCalled) {
			f.Imports[r.Off] = s.Name
		}
	default:
	}
	return nil
}

// resolvedName names the function that the resolver at addr picks, or is "".
func (f *file) resolvedName(addr uint64) string {
	symbols := f.symbolsAt(addr)
	for _, s := range symbols {
		if s.Resolver {
			return s.Name
		}
	}
	if len(symbols) > 0 {
		return symbols[0].Name
	}
	return ""
}

// readPackedRelocations reads RELR: an even word is the address of a pointer, and
// an odd one is a bitmap of pointers among the 63 words that come next.
func (f *file) readPackedRelocations() error {
	table, ok := f.at(f.dynamic[tagRELR], f.dynamic[tagRELRSize])
	if !ok {
		return damaged("relocations")
	}
	var next uint64
	for ; len(table) >= 8; table = table[8:] {
		entry := le.Uint64(table)
		slot, bitmap := next, entry>>1
		next += 63 * 8
		if entry&1 == 0 {
			slot, bitmap, next = entry, 1, entry+8
		}
		for ; bitmap != 0; slot, bitmap = slot+8, bitmap>>1 {
			if bitmap&1 == 0 {
				continue
			}
			if f.isCode(slot, 0) {
				return errTextRelocations
			}
			if word, ok := f.at(slot, 8); ok {
				f.addPointer(slot, le.Uint64(word))
			}
		}
	}
	return nil
}

func (f *file) addPointer(place, addr uint64) {
	f.Pointers[place] = addr
	f.addCodePointer(addr)
}

func (f *file) addCodePointer(addr uint64) {
	if addr != 0 && f.isCode(addr, 0) {
		f.CodePointers = append(f.CodePointers, addr)
	}
}

// scanDataForPointers finds the pointers of a fixed program, which need no
// relocations. Sections are the better guide: constants may share a segment with code.
func (f *file) scanDataForPointers() {
	scan := func(addr uint64, data []byte) {
		for i := int(-addr % 8); i+8 <= len(data); i += 8 {
			f.addCodePointer(le.Uint64(data[i:]))
		}
	}
	for _, s := range f.sections {
		if elf.SectionFlag(s.Flags)&(elf.SHF_ALLOC|elf.SHF_EXECINSTR) == elf.SHF_ALLOC {
			scan(s.Addr, s.data)
		}
	}
	for _, s := range f.Segments {
		if len(f.sections) == 0 && !s.Executable {
			scan(s.Addr, s.Data)
		}
	}
}
