package trace

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
)

// listPageSize is the size at which a list goes on in another section, so that
// the writer never holds a whole index.
const listPageSize = 256 << 10

// fileWriter lays out the sections of a file. After an error it writes nothing.
type fileWriter struct {
	out  io.Writer
	size atomic.Int64
	err  error

	tree             aggregate
	index, summaries encoder // the pages being filled
	directory        []location

	packer
	record, payload, framed encoder
}

func (f *fileWriter) start(out io.Writer) {
	f.out = out
	f.write(binary.LittleEndian.AppendUint32([]byte(magic), formatVersion))
}

func (f *fileWriter) write(b []byte) {
	if f.err != nil {
		return
	}
	n, err := f.out.Write(b)
	if f.err = err; err == nil && n < len(b) {
		f.err = io.ErrShortWrite
	}
	f.size.Add(int64(n))
}

func (f *fileWriter) limitSize(kind sectionKind, size int) {
	if size > maxSectionSize && f.err == nil {
		f.err = fmt.Errorf("its %s section would be over the limit of %d MiB", kind, maxSectionSize>>20)
	}
}

func (f *fileWriter) writeSection(kind sectionKind, payload []byte) {
	f.limitSize(kind, len(payload))
	f.framed = appendSection(f.framed[:0], kind, payload)
	f.write(f.framed)
}

// writeList writes records as one section, which the directory will name.
func (f *fileWriter) writeList(kind sectionKind, records []byte) {
	if len(records) == 0 {
		return
	}
	if kind.replacesEarlier() {
		f.directory = slices.DeleteFunc(f.directory, func(l location) bool { return l.kind == kind })
	}
	f.directory = append(f.directory, location{kind, f.size.Load()})
	f.writePacked(kind, records)
}

func (f *fileWriter) writePacked(kind sectionKind, records []byte) {
	f.limitSize(kind, len(records))
	f.payload = f.payload[:0]
	f.pack(&f.payload, records, listExpansion)
	f.writeSection(kind, f.payload)
}

// addRecord moves f.record onto a page, and writes the page once it is full.
func (f *fileWriter) addRecord(kind sectionKind, page *encoder) {
	page.bytes(f.record)
	f.record = f.record[:0]
	if len(*page) >= listPageSize {
		f.writeList(kind, *page)
		*page = (*page)[:0]
	}
}

func (f *fileWriter) describe(d descriptions) {
	alone := func(record encoder) (list encoder) {
		if record != nil {
			list.bytes(record)
		}
		return list
	}
	f.writeList(contextSection, alone(d.context))
	f.writeList(moduleSection, d.modules)
	f.writeList(functionSection, d.functions)
	f.writeList(threadSection, d.threads)
	f.writeList(lossSection, alone(d.losses))
}

func (f *fileWriter) addChunk(x *chunkEncoder) {
	offset := f.size.Load()
	f.writeSection(headSection, x.head)
	f.writeSection(bodySection, x.body)

	f.record.uint(uint64(offset))
	f.record.chunkInfo(&x.chunk.chunkInfo)
	f.addRecord(indexSection, &f.index)
	f.tree.add(x.chunk.thread, &x.paths, &x.digest, &f.record)
	f.addRecord(summarySection, &f.summaries)
}

func (f *fileWriter) finish() {
	f.writeList(indexSection, f.index)
	f.writeList(summarySection, f.summaries)
	var page encoder
	for i, node := range f.tree.nodes {
		f.record.node(i, node)
		f.addRecord(treeSection, &page)
	}
	f.writeList(treeSection, page)
	f.tree = aggregate{} // a closed writer is kept for attachments, while readers load their own
	f.writeDirectory()
}

func (f *fileWriter) writeDirectory() {
	var list encoder
	for _, l := range f.directory {
		var record encoder
		record.location(l)
		list.bytes(record)
	}
	offset := f.size.Load()
	f.writePacked(directorySection, list)
	f.writeSection(trailerSection, binary.LittleEndian.AppendUint64(nil, uint64(offset)))
}
