package ptracer

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/procfs"
)

// withStub runs work with a stub to make system calls from: an image's, or else
// one that it puts, for the while, in the unused end of some file's last page of
// code. Without an image there are no doors, so nothing can drop that page.
func (h *hold) withStub(images []layout.Image, work func() error) error {
	if len(images) > 0 {
		h.stub = images[0].Code + layout.CodeStub
		return work()
	}
	stub := Stub()
	addr, err := h.spareCode(uint64(len(stub)))
	if err != nil {
		return err
	}
	for _, th := range h.threads {
		if th.regs.Rip-addr < uint64(len(stub)) {
			return errBusy
		}
	}
	original, err := h.read(addr, uint64(len(stub)))
	if err != nil {
		return err
	}
	if err := h.write(addr, stub); err != nil {
		return fmt.Errorf("%w; the kernel may forbid debuggers to change code (proc_mem.force_override)", err)
	}
	h.stub = addr
	err = work()
	if lost := h.giveBack(h.threads[0]); lost != nil {
		return cmp.Or(err, lost) // it is still in the stub, so its registers are not ours to set
	}
	if !bytes.Equal(original, stub) {
		err = errors.Join(err, h.write(addr, original))
	}
	return err
}

// spareCode finds executable bytes that lie past the end of a segment.
func (h *hold) spareCode(size uint64) (uint64, error) {
	maps, err := h.Maps()
	if err != nil {
		return 0, err
	}
	// From the top, since libraries are less often the modules that get doors.
	for i := len(maps) - 1; i >= 0; i-- {
		if m := maps[i]; m.IsText() && h.endsWithSpare(maps[:i+1], size) {
			return m.End - size, nil
		}
	}
	return 0, fmt.Errorf("process %d has no room after its code for the %d bytes that attaching needs", h.PID, size)
}

// endsWithSpare reports whether the last of maps ends with size bytes that its segment does not use.
func (h *hold) endsWithSpare(maps procfs.Maps, size uint64) bool {
	text := maps[len(maps)-1]
	for i := len(maps) - 1; i >= 0 && maps[i].Inode == text.Inode; i-- {
		page, err := h.read(maps[i].Start, layout.PageSize)
		var header elf.Header64
		if maps[i].Offset != 0 || err != nil || !bytes.HasPrefix(page, []byte(elf.ELFMAG)) {
			continue
		}
		_, _ = binary.Decode(page, binary.LittleEndian, &header) // a page is long enough
		segments := make([]elf.Prog64, header.Phnum)
		if _, err := binary.Decode(page[min(header.Phoff, layout.PageSize):], binary.LittleEndian, segments); err != nil {
			return false
		}
		end := text.Offset + text.End - text.Start
		for _, s := range segments {
			if used := s.Off + s.Memsz; elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_X != 0 && layout.PageUp(used) == end {
				return end-used >= size
			}
		}
	}
	return false
}
