package elfload

import "debug/elf"

// readVariables fills Variables. An executable defines the variables that the loader
// copies into it from a library, so those are found where they really are.
func (f *file) readVariables() error {
	full, err := f.symbolSection(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	f.Variables = map[string]uint64{}
	shared := map[string]bool{}
	for i := range full.count() {
		if s := full.symbol(i); s.isVariable() {
			if addr, seen := f.Variables[s.Name]; seen && addr != s.Addr {
				shared[s.Name] = true
			}
			f.Variables[s.Name] = s.Addr
		}
	}
	for name := range shared {
		delete(f.Variables, name)
	}
	for i := range f.imported.count() {
		if s := f.imported.symbol(i); s.isVariable() {
			f.Variables[s.Name] = s.Addr
		}
	}
	return nil
}

func (s *symbol) isVariable() bool { return s.defined && s.kind == elf.STT_OBJECT && s.Name != "" }
