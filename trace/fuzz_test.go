package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"
)

// unpacked returns a cut-off copy of a file with no compression, so that a
// changed byte reaches the decoders instead of stopping at zstd.
func unpacked(t tester, file []byte) []byte {
	out := bytes.Clone(file[:fileHeaderSize])
	for _, s := range sectionsOf(t, file) {
		if s.kind == trailerSection {
			break
		}
		if s.kind != headSection {
			d := decoder{rest: s.payload}
			var plain encoder
			for len(d.rest) > 0 {
				block := d.unpack(nil, streamExpansion)
				plain.count(len(block))
				plain.bytes(block)
			}
			s.payload = plain
		}
		out = appendSection(out, s.kind, s.payload)
	}
	return out
}

// exercise mends a file's checksums and reads it in every way. Errors are fine; panics are not.
func exercise(t *testing.T, file []byte) {
	file = bytes.Clone(file)
	for rest := file[min(len(file), fileHeaderSize):]; len(rest) >= sectionHeaderSize; {
		end := sectionHeaderSize + uint64(binary.LittleEndian.Uint32(rest[4:]))
		if end > uint64(len(rest)) {
			break
		}
		binary.LittleEndian.PutUint32(rest[8:], sectionChecksum(rest, rest[sectionHeaderSize:end]))
		rest = rest[end:]
	}
	r, err := openBytes(file)
	if err != nil {
		return
	}
	var failed error
	note := func(err error) {
		if err != nil && !errors.Is(err, ErrNoCall) {
			failed = err
		}
	}
	for _, filter := range []Filter{{}, {Value: new(uint64(7)), From: 1}, {Functions: []FunctionID{3}}} {
		for c, err := range r.Calls(filter) {
			if note(err); err == nil {
				_ = r.Modules()[r.Functions()[c.Function].Module]
				_ = r.Threads()[c.Thread]
			}
		}
	}
	nodes, err := r.Tree()
	note(err)
	for thread := range ThreadID(len(r.Threads())) {
		_, err := r.CallAt(thread, r.Totals().Duration/2)
		note(err)
		_, err = r.Call(callID(thread, 20))
		note(err)
		for s, err := range r.Zoom(thread, 0, 0) {
			if note(err); err == nil && s.Node >= 0 {
				_ = nodes[s.Node]
			}
		}
	}
	if Check(r) == nil && failed != nil {
		t.Errorf("the trace is valid, but reading it fails: %v", failed)
	}
}

func FuzzReader(f *testing.F) {
	file := sampleFile(f)
	f.Add(file)
	f.Add(unpacked(f, file))
	f.Fuzz(exercise)
}

func TestMalformedContentBehindGoodChecksums(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	sample := sampleFile(t)
	for _, file := range [][]byte{sample, unpacked(t, sample)} {
		for range 1000 {
			changed := bytes.Clone(file)
			for range 1 + random.IntN(2) {
				changed[random.IntN(len(changed))] += []byte{1, 0xff, 0x80, byte(random.Uint32())}[random.IntN(4)]
			}
			exercise(t, changed)
		}
	}
}
