package elfload

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/qtrace/qtrace/internal/record/program"
)

// Limits far above what linkers produce, which bound the work on a hostile file.
const (
	maxSegments   = 256
	maxNameLength = 1 << 16
)

var le = binary.LittleEndian

// file is an ELF file and the Program that is being made of it.
type file struct {
	*program.Program
	data     []byte
	header   elf.Header64
	headers  []elf.Prog64
	sections []section // a file need not have any
	dynamic  map[elf.DynTag]uint64
	// imported is the table that relocations refer to.
	imported symbolTable
}

type section struct {
	elf.Section64
	name string
	data []byte
}

func damaged(part string) error {
	return fmt.Errorf("the ELF file is cut short or damaged in its %s; reinstall or rebuild it", part)
}

// open reads the headers.
func open(data []byte) (*file, error) {
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, errors.New("not an ELF file; only Linux x86-64 programs can be recorded")
	}
	f := &file{Program: &program.Program{}, data: data}
	if _, err := binary.Decode(data, le, &f.header); err != nil {
		return nil, damaged("header")
	}
	if elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(data[elf.EI_DATA]) != elf.ELFDATA2LSB ||
		elf.Machine(f.header.Machine) != elf.EM_X86_64 {
		return nil, errors.New("not built for x86-64; only Linux x86-64 programs can be recorded")
	}
	kind := elf.Type(f.header.Type)
	if kind != elf.ET_EXEC && kind != elf.ET_DYN {
		return nil, fmt.Errorf("an ELF file of type %v; only executables and shared libraries can be recorded", kind)
	}
	f.Fixed = kind == elf.ET_EXEC
	if err := f.readProgramHeaders(); err != nil {
		return nil, err
	}
	if err := f.readSections(); err != nil {
		return nil, err
	}
	return f, nil
}

// cut returns size bytes of data from offset, if it has them.
func cut(data []byte, offset, size uint64) ([]byte, bool) {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil, false
	}
	return data[offset : offset+size : offset+size], true
}

// at returns the size bytes that are loaded at addr, if the file has them.
func (f *file) at(addr, size uint64) ([]byte, bool) { return cut(f.Bytes(addr), 0, size) }

// isCode says whether size bytes from addr lie in one executable segment.
func (f *file) isCode(addr, size uint64) bool {
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Executable && addr-s.Addr < uint64(len(s.Data)) {
			return size <= uint64(len(s.Data))-(addr-s.Addr)
		}
	}
	return false
}

// readTable decodes count headers of type T, each entrySize bytes long.
func readTable[T any](data []byte, offset uint64, count, entrySize uint16) ([]T, bool) {
	entries := make([]T, count)
	raw, ok := cut(data, offset, uint64(count)*uint64(entrySize))
	if !ok {
		return nil, false
	}
	n, err := binary.Decode(raw, le, entries)
	return entries, err == nil && n == len(raw)
}

func (f *file) readProgramHeaders() error {
	var ok bool
	f.headers, ok = readTable[elf.Prog64](f.data, f.header.Phoff, f.header.Phnum, f.header.Phentsize)
	if !ok || len(f.headers) > maxSegments {
		return damaged("program headers")
	}
	var end uint64
	for _, h := range f.headers {
		data, inFile := cut(f.data, h.Off, h.Filesz)
		switch elf.ProgType(h.Type) {
		case elf.PT_LOAD:
			if !inFile && h.Filesz > 0 || h.Filesz > h.Memsz || h.Vaddr < end || h.Vaddr+h.Memsz < h.Vaddr {
				return damaged("segments")
			}
			end = h.Vaddr + h.Memsz
			f.Segments = append(f.Segments, program.Segment{
				Addr: h.Vaddr, FileOffset: h.Off, Data: data, MemSize: h.Memsz,
				Executable: elf.ProgFlag(h.Flags)&elf.PF_X != 0,
				Writable:   elf.ProgFlag(h.Flags)&elf.PF_W != 0,
			})
		case elf.PT_DYNAMIC:
			if !inFile {
				return damaged("dynamic section")
			}
			f.dynamic = parseDynamic(data)
		case elf.PT_NOTE:
			if f.BuildID == "" {
				f.BuildID = findBuildID(data, h.Align)
			}
		default:
		}
	}
	if len(f.Segments) == 0 {
		return damaged("segments")
	}
	return nil
}

func parseDynamic(data []byte) map[elf.DynTag]uint64 {
	tags := map[elf.DynTag]uint64{}
	for ; len(data) >= 16 && le.Uint64(data) != uint64(elf.DT_NULL); data = data[16:] {
		tags[elf.DynTag(le.Uint64(data))] = le.Uint64(data[8:])
	}
	return tags
}

func findBuildID(notes []byte, alignment uint64) string {
	const gnuBuildID = 3
	if alignment != 8 {
		alignment = 4
	}
	c := cursor{data: notes}
	for c.more() {
		nameSize, size, kind := c.uint(4), c.uint(4), c.uint(4)
		name := c.bytes(nameSize)
		c.bytes(-c.addr % alignment)
		content := c.bytes(size)
		if !c.failed && kind == gnuBuildID && string(name) == "GNU\x00" {
			return hex.EncodeToString(content)
		}
		c.bytes(-c.addr % alignment)
	}
	return ""
}

func (f *file) readSections() error {
	if f.header.Shoff == 0 || f.header.Shnum == 0 {
		return nil
	}
	headers, ok := readTable[elf.Section64](f.data, f.header.Shoff, f.header.Shnum, f.header.Shentsize)
	if !ok || int(f.header.Shstrndx) >= len(headers) {
		return damaged("section headers")
	}
	f.sections = make([]section, len(headers))
	total := 0
	for i, h := range headers {
		f.sections[i].Section64 = h
		if kind := elf.SectionType(h.Type); kind == elf.SHT_NOBITS || kind == elf.SHT_NULL {
			continue
		}
		f.sections[i].data, ok = cut(f.data, h.Off, h.Size)
		total += len(f.sections[i].data)
		if !ok || total > len(f.data) { // sections may not overlap
			return damaged("sections")
		}
	}
	names := string(f.sections[f.header.Shstrndx].data)
	for i := range f.sections {
		f.sections[i].name = nameAt(names, f.sections[i].Name)
	}
	return nil
}
