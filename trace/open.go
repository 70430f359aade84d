package trace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
)

// ErrNotTrace is wrapped by Open's error for a file that is not a trace.
var ErrNotTrace = errors.New("not a qtrace trace")

// Open opens a trace file, and reads only its descriptions and its index. A
// file that was cut off is read up to its last whole chunk, and Cut says so.
func Open(path string) (*Reader, error) {
	// Asked first, because opening a pipe would wait for a writer.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w, nor a regular file; name a file that qtrace saved", path, ErrNotTrace)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := openFile(file)
	if err != nil {
		_ = file.Close() // nothing was written
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func openFile(file *os.File) (*Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	r, err := newReader(source{file, info.Size()})
	if err != nil {
		return nil, err
	}
	r.file = file
	return r, nil
}

func newReader(f source) (*Reader, error) {
	if err := checkFileHeader(f); err != nil {
		return nil, err
	}
	r := &Reader{source: f, losses: losses{counts: map[string]uint64{}}}
	trailer, err := f.expect(location{trailerSection, f.size - trailerSize}, nil)
	switch {
	case err == nil && trailer.end() == f.size:
		err = r.readDirectory(int64(binary.LittleEndian.Uint64(trailer.payload)))
		r.tree, r.summaries = sync.OnceValues(r.readTree), sync.OnceValues(r.readSummaries)
	case err == nil || errors.Is(err, errDamaged):
		err = r.salvage()
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func checkFileHeader(f source) error {
	var header [fileHeaderSize]byte
	if f.size >= fileHeaderSize {
		if err := f.fill(header[:], 0); err != nil {
			return err
		}
	}
	if string(header[:len(magic)]) != magic {
		return fmt.Errorf("%w; name a file that qtrace saved", ErrNotTrace)
	}
	switch version := binary.LittleEndian.Uint32(header[len(magic):]); {
	case version > formatVersion:
		return fmt.Errorf("the trace has format version %d, newer than this qtrace's %d; upgrade qtrace", version, formatVersion)
	case version == 0:
		return damaged("its format version is 0")
	}
	return nil
}

func (r *Reader) readDirectory(offset int64) error {
	s, err := r.source.expect(location{directorySection, offset}, nil)
	if err != nil {
		return err
	}
	var previous int64
	err = s.records(func(d *decoder) {
		l := d.location()
		if l.offset <= previous {
			d.fail()
		}
		r.directory, previous = append(r.directory, l), l.offset
	})
	if err != nil {
		return err
	}
	for _, l := range r.directory {
		if read := r.recordReader(l.kind); read != nil {
			if err := r.readList(l, read); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) readList(l location, read func(*decoder)) error {
	s, err := r.source.expect(l, nil)
	if err != nil {
		return err
	}
	return s.records(read)
}

// recordReader returns what takes in one record of a kind that is read on opening, or nil.
func (r *Reader) recordReader(kind sectionKind) func(*decoder) {
	switch kind {
	case contextSection:
		return func(d *decoder) { r.context = d.context() }
	case lossSection:
		return func(d *decoder) { r.losses = d.losses() }
	case moduleSection:
		return func(d *decoder) { r.modules = append(r.modules, d.module()) }
	case functionSection:
		return func(d *decoder) {
			f := d.function(len(r.modules))
			r.functions, r.argCounts = appendRecord(r.functions, f, d), append(r.argCounts, f.Args.count())
		}
	case threadSection:
		return func(d *decoder) {
			r.threads = append(r.threads, d.thread())
			r.timelines = append(r.timelines, nil)
		}
	case indexSection:
		return func(d *decoder) { r.indexChunk(int64(d.upTo(math.MaxInt64)), d) }
	}
	return nil
}

// indexChunk reads a chunk's index entry, which must take up where the thread's
// last chunk left off.
func (r *Reader) indexChunk(offset int64, d *decoder) {
	c := &indexedChunk{chunkInfo: d.chunkInfo(), offset: offset, number: len(r.chunks)}
	if int(c.thread) >= len(r.timelines) || c.number > 0 && offset <= r.chunks[c.number-1].offset {
		d.fail()
		return
	}
	line := r.timelines[c.thread]
	last := &chunkInfo{firstCall: 1}
	if c.position = len(line); c.position > 0 {
		last = &line[c.position-1].chunkInfo
	}
	if c.firstCall != last.firstCall+uint64(last.calls) || c.from < last.to ||
		c.startInstructions != last.endInstructions || c.openDepth != last.closeDepth {
		d.fail()
	}
	r.chunks, r.timelines[c.thread] = append(r.chunks, c), append(line, c)
}

// readLists reads every section of one kind.
func (r *Reader) readLists(kind sectionKind, read func(*decoder)) error {
	for _, l := range r.directory {
		if l.kind == kind {
			if err := r.readList(l, read); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) readTree() ([]Node, error) {
	var nodes []Node
	err := r.readLists(treeSection, func(d *decoder) {
		nodes = appendRecord(nodes, d.node(len(nodes), len(r.threads), len(r.functions)), d)
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

func (r *Reader) readSummaries() ([][]byte, error) {
	var records [][]byte
	err := r.readLists(summarySection, func(d *decoder) {
		if records = append(records, d.rest); len(records) > len(r.chunks) {
			d.fail()
		}
	})
	if err == nil && len(records) < len(r.chunks) {
		err = damaged("only %d of its %d chunks have a summary", len(records), len(r.chunks))
	}
	return records, err
}
