package ptracer

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/record/layout"
)

// maxStackScan bounds the search of a thread's stack for signal frames.
const maxStackScan = 8 << 20

// arm begins recording. Each step is safe to die after: threads get a GS base
// before anything can use it, and doors only lead to an active image.
func (t *target) arm(patches []Patch) (armed Armed, err error) {
	began := time.Now()
	texts := make([][]byte, len(t.images))
	for i, image := range t.images {
		if texts[i], err = t.read(image.Text, image.TextSize); err != nil {
			return armed, err
		}
		if TextSum(texts[i]) != patches[i].TextSum {
			return armed, fmt.Errorf("the code of process %d differs from its file; remove the breakpoints or uprobes that other tools have set in it", t.PID)
		}
	}
	t.armed = true
	for i, image := range t.images {
		// Copy the pages on write while the process runs, to keep its pause short.
		if err := t.write(image.Text, texts[i]); err != nil {
			return armed, err
		}
	}
	err = t.holdOutside(t.images, func(h *hold) error {
		if err := h.giveSlots(); err != nil {
			return err
		}
		resumes, err := h.resumeAddresses()
		if err != nil {
			return err
		}
		for i, image := range t.images {
			armed.Doorless = append(armed.Doorless, writeDoors(texts[i], image, patches[i].Doors, resumes)...)
			state, _ := binary.Append(nil, binary.LittleEndian, []uint64{image.TextSize, image.Text, image.Table(), t.arena})
			if err := t.write(image.State(), state); err != nil {
				return err
			}
			if err := t.write(image.Text, texts[i]); err != nil {
				return err
			}
		}
		armed.After = time.Since(began)
		return nil
	})
	return armed, err
}

// TextSum returns the checksum of a module's text pages, less the last bytes,
// where a helper that was killed may have left its stub.
func TextSum(text []byte) uint32 { return crc32.ChecksumIEEE(text[:len(text)-len(Stub())]) }

// giveSlots points every thread's GS base at the slot that records nothing.
func (h *hold) giveSlots() error {
	for _, th := range h.threads {
		switch {
		case th.regs.Gs_base != 0 && th.regs.Gs_base-h.arena >= layout.ArenaSize:
			return fmt.Errorf("process %d uses the GS register, which the recorder needs for itself", h.PID)
		case th.regs.Fs_base == 0:
			return fmt.Errorf("thread %d has no thread pointer, so the recorder cannot tell it from others", th.tid)
		}
	}
	for _, th := range h.threads {
		th.regs.Gs_base = h.arena + uint64(layout.SlotBase(0))
		if err := unix.PtraceSetRegs(th.tid, &th.regs); err != nil {
			return fmt.Errorf("set the registers of thread %d: %w", th.tid, err)
		}
	}
	return nil
}

// resumeAddresses returns, sorted, every address in a text where a thread might go
// on: where it is, and any word of its stack, which may be in a signal frame.
func (h *hold) resumeAddresses() ([]uint64, error) {
	maps, err := h.Maps()
	if err != nil {
		return nil, err
	}
	var addrs []uint64
	consider := func(addr uint64) {
		for _, image := range h.images {
			if addr-image.Text < image.TextSize {
				addrs = append(addrs, addr)
			}
		}
	}
	for _, th := range h.threads {
		consider(th.regs.Rip)
		m, _ := maps.At(th.regs.Rsp)
		start := th.regs.Rsp &^ 7
		stack, err := h.read(start, min(m.End-start, maxStackScan))
		if err != nil {
			return nil, err
		}
		for ; len(stack) >= 8; stack = stack[8:] {
			consider(binary.LittleEndian.Uint64(stack))
		}
	}
	slices.Sort(addrs)
	return addrs, nil
}

// writeDoors patches text, except where a thread might go on inside a door.
func writeDoors(text []byte, image layout.Image, doors [][2]uint32, resumes []uint64) (doorless []uint64) {
	for _, door := range doors {
		addr := image.Text + uint64(door[0])
		if i, _ := slices.BinarySearch(resumes, addr+1); i < len(resumes) && resumes[i] < addr+layout.DoorSize {
			doorless = append(doorless, addr)
			continue
		}
		text[door[0]] = 0xe9
		binary.LittleEndian.PutUint32(text[door[0]+1:], uint32(image.Code+uint64(door[1])-addr-layout.DoorSize))
	}
	return doorless
}

func (t *target) disarm() error {
	if !t.mapped {
		return nil
	}
	err := t.hold(func(h *hold) error {
		return h.withStub(t.images, func() error {
			for _, image := range t.images {
				if err := h.deactivate(image, t.armed); err != nil {
					return err
				}
			}
			return nil
		})
	})
	t.mapped = err != nil
	return err
}

// deactivate does what an image's own heal routine would. It leaves the text alone
// unless it may have our doors, since it may have another tool's breakpoints.
func (h *hold) deactivate(image layout.Image, armed bool) error {
	active, err := h.read(image.State(), 8)
	if err != nil {
		return err
	}
	armed = armed || binary.LittleEndian.Uint64(active) != 0
	maps, err := h.Maps()
	if err != nil {
		return err
	}
	// Had the module been unloaded, dropping these pages could erase someone's data.
	if armed && maps.AllText(image.Text, image.TextSize) {
		if _, err := h.syscall(unix.SYS_MADVISE, image.Text, image.TextSize, unix.MADV_DONTNEED); err != nil {
			return fmt.Errorf("restore the code of process %d: %w", h.PID, err)
		}
	}
	if err := h.write(image.State(), make([]byte, 8)); err != nil {
		return err
	}
	_, err = h.syscall(unix.SYS_MMAP, image.Table(), layout.TableSize(image.TextSize), unix.PROT_READ, anonymous|unix.MAP_FIXED, noFD, 0)
	return err
}
