package ptracer

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/procfs"
)

const (
	readWrite   = unix.PROT_READ | unix.PROT_WRITE
	readExecute = unix.PROT_READ | unix.PROT_EXEC
	anonymous   = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
)

// mapMemory carries out a plan, and returns the files of the arena, unless it has
// been mapped before, and then of each image's table and code. All that it maps is
// inert until filled and armed.
func (t *target) mapMemory(plan Plan) (files []*os.File, err error) {
	share := func(h *hold, name string, addr, size, protection uint64, start ...byte) (uint64, error) {
		file, addr, err := h.share(name, addr, size, protection, start)
		if file != nil {
			files = append(files, file)
		}
		return addr, err
	}
	present := slices.Concat(places(t.images), plan.Stale)
	err = t.holdOutside(present, func(h *hold) error {
		return h.withStub(present, func() (err error) {
			for _, stale := range plan.Stale {
				if err := h.deactivate(stale, false); err != nil {
					return err
				}
				t.images = slices.DeleteFunc(t.images, func(i *image) bool { return i.Image == stale })
			}
			// Reserve first: the kernel might give the arena the same place.
			for _, image := range plan.Images {
				if err := h.reserve(image); err != nil {
					return err
				}
			}
			if t.arena == 0 {
				if t.arena, err = share(h, ArenaName, plan.Arena, layout.ArenaSize, readWrite); err != nil {
					return err
				}
			}
			for _, planned := range plan.Images {
				if _, err := share(h, tableName, planned.Table(), layout.TableSize(planned.TextSize), unix.PROT_READ); err != nil {
					return err
				}
				if !planned.Filled {
					if _, err := share(h, CodeName, planned.Code, planned.CodeSize, readExecute, codeHeader(planned.Image)...); err != nil {
						return err
					}
				}
				t.images = append(t.images, &image{Image: planned.Image})
			}
			return nil
		})
	})
	return files, err
}

func codeHeader(image layout.Image) []byte {
	header := make([]byte, layout.CodeHeaderSize)
	binary.LittleEndian.PutUint64(header[layout.CodeText:], image.Text)
	binary.LittleEndian.PutUint64(header[layout.CodeTextSize:], image.TextSize)
	binary.LittleEndian.PutUint64(header[layout.CodeRuntimeEnd:], image.RuntimeEnd)
	copy(header[layout.CodeStub:], Stub())
	return header
}

// reserve takes a new image's address range, and sets up its state page.
func (h *hold) reserve(image PlannedImage) error {
	if image.Reserved {
		return nil
	}
	addr, err := h.syscall(unix.SYS_MMAP, image.Table(), image.Size(), unix.PROT_NONE, anonymous|unix.MAP_FIXED_NOREPLACE, noFD, 0)
	if err == nil && addr != image.Table() { // before Linux 4.17 the address is only a hint
		_, _ = h.syscall(unix.SYS_MUNMAP, addr, image.Size())
		err = unix.EEXIST
	}
	if err == nil {
		_, err = h.syscall(unix.SYS_MPROTECT, image.State(), layout.PageSize, readWrite)
	}
	if err == nil {
		_, err = h.syscall(unix.SYS_MADVISE, image.State(), layout.PageSize, unix.MADV_WIPEONFORK)
	}
	if err != nil {
		return fmt.Errorf("reserve memory in process %d: %w; check its address space limit, and that Linux is 4.14 or later", h.PID, err)
	}
	return nil
}

// share maps new shared memory in the process, at addr unless that is zero, and
// returns our own handle on it. It is all zeros after start.
func (h *hold) share(name string, addr, size, protection uint64, start []byte) (file *os.File, mapped uint64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("map %s in process %d: %w; check its limits on memory and open files, and that no security policy forbids it new code", name, h.PID, err)
		}
	}()
	nameAddr, err := h.stackString(name)
	if err != nil {
		return nil, 0, err
	}
	fd, err := h.syscall(unix.SYS_MEMFD_CREATE, nameAddr, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, 0, err
	}
	defer func() {
		if !h.lost {
			_, _ = h.syscall(unix.SYS_CLOSE, fd) // cannot fail while the process lives
		}
	}()
	if file, err = h.OpenFile(fmt.Sprintf("task/%d/fd/%d", h.threads[0].tid, fd), unix.O_RDWR); err != nil {
		return nil, 0, err
	}
	if err := file.Truncate(int64(size)); err != nil {
		return file, 0, err
	}
	if _, err := file.WriteAt(start, 0); err != nil {
		return file, 0, err
	}
	// Shrinking it would make whoever has it mapped fault.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK); err != nil {
		return file, 0, err
	}
	flags := uint64(unix.MAP_SHARED)
	if addr != 0 {
		flags |= unix.MAP_FIXED
	}
	if mapped, err = h.syscall(unix.SYS_MMAP, addr, size, protection, flags, fd, 0); err == nil && name == ArenaName {
		_, _ = h.syscall(unix.SYS_MADVISE, mapped, size, unix.MADV_DONTDUMP) // a core dump would allocate all of it
	}
	return file, mapped, err
}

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
	if h.giveBack(h.threads[0]) == nil && !bytes.Equal(original, stub) {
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

func (t *target) populate() error {
	return t.holdOutside(places(t.images), func(h *hold) error {
		return h.withStub(places(t.images), func() error {
			ranges := [][2]uint64{{t.arena + uint64(layout.SlotBase(1)), layout.RingEnd}}
			for _, image := range t.images {
				ranges = append(ranges, [2]uint64{image.Table(), layout.TableSize(image.TextSize)}, [2]uint64{image.Code, image.CodeSize})
			}
			for _, r := range ranges {
				// Before Linux 5.14 this fails, and the pages come in as they are used.
				if _, err := h.syscall(unix.SYS_MADVISE, r[0], r[1], unix.MADV_POPULATE_READ); h.lost {
					return err
				}
			}
			return nil
		})
	})
}
