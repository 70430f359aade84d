package trace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	magic         = "\x89QTRACE\n"
	formatVersion = 1

	fileHeaderSize    = 12
	sectionHeaderSize = 12
	trailerSize       = sectionHeaderSize + 8
	maxSectionSize    = 64 << 20
)

// sectionKind is a section's four-letter tag.
type sectionKind string

const (
	contextSection    sectionKind = "CTXT"
	moduleSection     sectionKind = "MODS"
	functionSection   sectionKind = "FUNC"
	threadSection     sectionKind = "THRD"
	lossSection       sectionKind = "LOSS"
	headSection       sectionKind = "HEAD"
	bodySection       sectionKind = "BODY"
	indexSection      sectionKind = "INDX"
	summarySection    sectionKind = "SUMM"
	treeSection       sectionKind = "TREE"
	attachmentSection sectionKind = "ATCH"
	directorySection  sectionKind = "DIRS"
	trailerSection    sectionKind = "TAIL"
)

// replacesEarlier reports whether only the last section of this kind counts.
func (k sectionKind) replacesEarlier() bool { return k == contextSection || k == lossSection }

// location says where a section starts.
type location struct {
	kind   sectionKind
	offset int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func sectionChecksum(header, payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(header[:8], castagnoli), castagnoli, payload)
}

func appendSection(out []byte, kind sectionKind, payload []byte) []byte {
	start := len(out)
	out = append(out, kind...)
	out = binary.LittleEndian.AppendUint32(out, uint32(len(payload)))
	out = binary.LittleEndian.AppendUint32(out, sectionChecksum(out[start:], payload))
	return append(out, payload...)
}

// errDamaged tells bad content from a failure to read it.
var errDamaged = errors.New("the trace is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s; copy or record it again", errDamaged, fmt.Sprintf(format, args...))
}

// section is a section whose checksum was right.
type section struct {
	location
	payload []byte
}

func (s section) end() int64 { return s.offset + sectionHeaderSize + int64(len(s.payload)) }

func (s section) malformed() error {
	return damaged("the %q section at byte %d is malformed", s.kind, s.offset)
}

// records calls read on each record of a list section.
func (s section) records(read func(*decoder)) error {
	d := decoder{rest: s.payload}
	if list := d.unpack(nil, listExpansion); d.bad || !eachRecord(list, read) {
		return s.malformed()
	}
	return nil
}

// source is the bytes of a trace file.
type source struct {
	io.ReaderAt
	size int64
}

func (f source) fill(b []byte, offset int64) error {
	if n, err := f.ReadAt(b, offset); n < len(b) {
		return fmt.Errorf("read the trace at byte %d: %w", offset, err)
	}
	return nil
}

// section reads the section at offset into the storage of buffer, which may be nil.
func (f source) section(offset int64, buffer []byte) (section, error) {
	if offset < fileHeaderSize || offset > f.size-sectionHeaderSize {
		return section{}, damaged("there is no section at byte %d", offset)
	}
	var header [sectionHeaderSize]byte
	if err := f.fill(header[:], offset); err != nil {
		return section{}, err
	}
	length := int64(binary.LittleEndian.Uint32(header[4:]))
	if length > min(maxSectionSize, f.size-offset-sectionHeaderSize) {
		return section{}, damaged("the section at byte %d has an impossible length", offset)
	}
	payload := resize(buffer, int(length))
	if err := f.fill(payload, offset+sectionHeaderSize); err != nil {
		return section{}, err
	}
	if sectionChecksum(header[:], payload) != binary.LittleEndian.Uint32(header[8:]) {
		return section{}, damaged("the section at byte %d fails its checksum", offset)
	}
	return section{location{sectionKind(header[:4]), offset}, payload}, nil
}

// expect reads a section that something else in the file points to.
func (f source) expect(at location, buffer []byte) (section, error) {
	s, err := f.section(at.offset, buffer)
	if err == nil && s.kind != at.kind {
		return section{}, damaged("the section at byte %d is %q, not %q", at.offset, s.kind, at.kind)
	}
	return s, err
}

// scan visits every section in turn, up to the first error. Payloads share one buffer.
func (f source) scan(visit func(section) error) error {
	var buffer []byte
	for offset := int64(fileHeaderSize); offset < f.size; {
		s, err := f.section(offset, buffer)
		if err != nil {
			return err
		}
		if err := visit(s); err != nil {
			return err
		}
		offset, buffer = s.end(), s.payload
	}
	return nil
}
