package trace

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

const (
	golden         = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio, a good multiplier for hashing
	maxFilterBytes = 1 << 13
)

// valueFilter is a Bloom filter of the numbers in a chunk's calls. Its length
// is a power of two; an empty one rules nothing out.
type valueFilter []byte

func filterBits(v uint64) (a, b uint16) {
	h := v * golden
	h = (h ^ h>>32) * golden
	return uint16(h >> 48), uint16(h >> 32)
}

func (f valueFilter) valid() bool { return len(f) <= maxFilterBytes && len(f)&(len(f)-1) == 0 }

func (f valueFilter) mayHold(v uint64) bool {
	if len(f) == 0 {
		return true
	}
	a, b := filterBits(v)
	mask := len(f) - 1
	return f[int(a>>3)&mask]>>(a&7)&(f[int(b>>3)&mask]>>(b&7))&1 != 0
}

// filterBuilder is a filter of the largest size.
type filterBuilder [maxFilterBytes]byte

func (f *filterBuilder) add(v uint64) {
	a, b := filterBits(v)
	f[a>>3] |= 1 << (a & 7)
	f[b>>3] |= 1 << (b & 7)
}

// finish folds the filter in half for as long as at most 3/8 of its bits are
// then set, which lets one absent value in seven through. It spoils the builder.
func (f *filterBuilder) finish() valueFilter {
	filter := valueFilter(f[:])
	for len(filter) > 8 {
		low, high := filter[:len(filter)/2], filter[len(filter)/2:]
		if unionSize(low, high) > 3*len(low) {
			break
		}
		for i := range low {
			low[i] |= high[i]
		}
		filter = low
	}
	if unionSize(filter, filter) > 6*len(filter) {
		return nil // too full to be worth its room
	}
	return filter
}

func unionSize(a, b []byte) int {
	n := 0
	for i := 0; i < len(a); i += 8 {
		n += bits.OnesCount64(binary.LittleEndian.Uint64(a[i:]) | binary.LittleEndian.Uint64(b[i:]))
	}
	return n
}

// numbers yields the integers in a value, which a search by value covers.
func (v Value) numbers(f *Function) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if kind := f.Values[v.Spec].Kind; kind != Integer && kind != StackArguments {
			return
		}
		for data := v.Data; len(data) > 0; {
			var word [8]byte
			data = data[copy(word[:], data):]
			if !yield(binary.LittleEndian.Uint64(word[:])) {
				return
			}
		}
	}
}
