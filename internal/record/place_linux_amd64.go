package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/record/layout"
	"github.com/qtrace/qtrace/internal/record/procfs"
	"github.com/qtrace/qtrace/internal/record/ptracer"
)

// leftover is an image from an earlier recording.
type leftover struct {
	layout.Image
	filled bool
}

// planMemory chooses where the arena and a module's image go. What earlier
// recordings left is used again, so tracing a process again does not grow it.
func planMemory(memory io.ReaderAt, maps procfs.Maps, m *module) (ptracer.Plan, error) {
	var plan ptracer.Plan
	var leftovers []leftover
	for _, m := range maps {
		switch {
		case isArena(m):
			plan.Arena = m.Start
		case m.Path == "/memfd:"+ptracer.CodeName:
			header := make([]byte, layout.CodeHeaderSize)
			if _, err := memory.ReadAt(header, int64(m.Start)); err != nil {
				return plan, err
			}
			word := func(at int) uint64 { return binary.LittleEndian.Uint64(header[at:]) }
			image := layout.Image{
				Code: m.Start, CodeSize: m.End - m.Start, RuntimeEnd: word(layout.CodeRuntimeEnd),
				Text: word(layout.CodeText), TextSize: word(layout.CodeTextSize),
			}
			leftovers = append(leftovers, leftover{image, word(layout.CodeMagic) == layout.Magic})
			plan.Stale = append(plan.Stale, image)
		}
	}
	image, ok := reusableImage(memory, leftovers, m)
	if !ok {
		if image.Image, ok = freePlace(maps, m); !ok {
			return plan, fmt.Errorf("there is no free address space near %s; trace a new connection", m.Name)
		}
	}
	plan.Images = append(plan.Images, image)
	return plan, nil
}

func isArena(m procfs.Mapping) bool {
	return m.Path == "/memfd:"+ptracer.ArenaName && m.End-m.Start == layout.ArenaSize
}

// reusableImage finds a leftover that was never filled or has this very code. No
// other will do, since the process may still hold return addresses in it.
func reusableImage(memory io.ReaderAt, leftovers []leftover, m *module) (ptracer.PlannedImage, bool) {
	for _, old := range leftovers {
		if m.image(old.Code) != old.Image {
			continue
		}
		if old.filled {
			want := m.Translation.PlacedCode(old.Image)
			got := make([]byte, len(want))
			if _, err := memory.ReadAt(got, int64(old.Code+layout.CodeHeaderSize)); err != nil || !bytes.Equal(got, want) {
				continue
			}
		}
		return ptracer.PlannedImage{Image: old.Image, Reserved: true, Filled: old.filled}, true
	}
	return ptracer.PlannedImage{}, false
}

// freePlace finds room within reach of a module: as close below it as possible, or
// else as far above, to stay out of the heap's way.
func freePlace(maps procfs.Maps, m *module) (image layout.Image, ok bool) {
	const reach, lowest = 1<<31 - 1<<20, 1 << 20
	start, end := m.Bias+m.Translation.Start, m.Bias+m.Translation.End
	shape := m.image(0)
	floor := uint64(lowest)
	for _, next := range maps {
		if next.Path == "[stack]" { // it grows down into the gap
			break
		}
		top := min(next.Start, (start+reach)&^(layout.PageSize-1))
		below := next.Start <= start
		if top >= floor+shape.Size() && top-shape.Size()+reach >= end && (below || !ok || image.Code > start) {
			image, ok = m.image(top-shape.CodeSize), true
		}
		floor = max(floor, next.End)
	}
	return image, ok
}

// fillImage writes a module's table, and its code unless that is there already.
func fillImage(m *module, image layout.Image, table, code *os.File) error {
	size := int(layout.TableSize(image.TextSize))
	// Taking the memory here turns a shortage into an error, not a fault in either process.
	if err := unix.Fallocate(int(table.Fd()), 0, 0, int64(size)); err != nil {
		return err
	}
	entries, err := unix.Mmap(int(table.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return err
	}
	m.Translation.FillTable(image, entries)
	if err := unix.Munmap(entries); err != nil || code == nil {
		return err
	}
	if _, err := code.WriteAt(m.Translation.PlacedCode(image), layout.CodeHeaderSize); err != nil {
		return err
	}
	_, err = code.WriteAt(binary.LittleEndian.AppendUint64(nil, layout.Magic), layout.CodeMagic)
	return err
}
