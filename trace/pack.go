package trace

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

// How many times larger than its stored form a block may be. A reader keeps
// lists in memory, so they get a tight bound; a chunk's streams come and go.
const (
	listExpansion   = 64
	streamExpansion = 1 << 15
)

// packer compresses blocks.
type packer struct {
	zstd    *zstd.Encoder
	scratch []byte
}

// pack appends a block to e, compressed if that pays and is within the bound on expansion.
func (p *packer) pack(e *encoder, block []byte, expansion int) {
	const worthTrying = 48
	stored := block
	if len(block) >= worthTrying {
		if p.zstd == nil {
			p.zstd = must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
				zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true)))
		}
		p.scratch = p.zstd.EncodeAll(block, p.scratch[:0])
		if len(p.scratch) < len(block) && len(block)/expansion < len(p.scratch) {
			stored = p.scratch
		}
	}
	e.count(len(block))
	e.bytes(stored)
}

var decompressor = sync.OnceValue(func() *zstd.Decoder {
	return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0),
		zstd.WithDecoderMaxMemory(maxSectionSize), zstd.WithDecodeAllCapLimit(true)))
})

// must is for constructors that can only fail on options fixed in this file.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// unpack reads a block into the storage of buffer, which may be nil.
func (d *decoder) unpack(buffer []byte, expansion uint64) []byte {
	size := d.upTo(maxSectionSize)
	stored := d.bytes()
	if size == uint64(len(stored)) {
		return append(buffer[:0], stored...)
	}
	if size > uint64(len(stored))*expansion {
		d.fail()
		return nil
	}
	const slack = 16 // lets the decompressor copy in whole words
	block, err := decompressor().DecodeAll(stored, resize(buffer, int(size)+slack)[:0])
	if err != nil || uint64(len(block)) != size {
		d.fail()
		return nil
	}
	return block
}
