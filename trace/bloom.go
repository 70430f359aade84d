package trace

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

const (
	golden         = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio, a good multiplier for hashing
	maxFilterWords = 1 << 10
)

// valueFilter is a Bloom filter of the numbers in a chunk's calls, which sets
// two bits of one 64-bit word for each. An empty one rules nothing out.
type valueFilter []byte

// filterHash returns 22 bits: which word, and two places in it.
func filterHash(v uint64) uint32 {
	h := v * golden
	return uint32((h ^ h>>32) * golden >> 42)
}

func filterBits(hash uint32) uint64 { return 1<<(hash&63) | 1<<(hash>>6&63) }

func (f valueFilter) valid() bool {
	return len(f) <= 8*maxFilterWords && len(f)%8 == 0 && len(f)&(len(f)-1) == 0
}

func (f valueFilter) mayHold(v uint64) bool {
	if len(f) == 0 {
		return true
	}
	hash := filterHash(v)
	return filterBits(hash)&^binary.LittleEndian.Uint64(f[int(hash>>12)*8&(len(f)-1):]) == 0
}

// filterBuilder is a filter of the largest size.
type filterBuilder struct {
	words  [maxFilterWords]uint64
	hashes []uint32
}

func (f *filterBuilder) add(v uint64) { f.set(filterHash(v)) }

func (f *filterBuilder) set(hash uint32) { f.words[hash>>12%maxFilterWords] |= filterBits(hash) }

// addSums adds each running sum of the deltas.
func (f *filterBuilder) addSums(sum uint64, deltas []uint64) {
	f.hashes = resize(f.hashes, len(deltas))
	hashes, n := f.hashes, 0
	for _, delta := range deltas {
		if delta != 0 {
			sum += delta
			hashes[n] = filterHash(sum)
			n++
		}
	}
	for _, hash := range hashes[:n] {
		f.set(hash)
	}
}

// finish folds the filter in half for as long as at most 3/8 of its bits are
// then set, which lets about one absent value in seven through. It spoils the builder.
func (f *filterBuilder) finish() valueFilter {
	words := f.words[:]
	for len(words) > 1 {
		low, high := words[:len(words)/2], words[len(words)/2:]
		if unionSize(low, high) > 24*len(low) {
			break
		}
		for i := range low {
			low[i] |= high[i]
		}
		words = low
	}
	if unionSize(words, words) > 48*len(words) {
		return nil // too full to be worth its room
	}
	filter := make(valueFilter, 0, 8*len(words))
	for _, word := range words {
		filter = binary.LittleEndian.AppendUint64(filter, word)
	}
	return filter
}

func unionSize(a, b []uint64) int {
	n := 0
	for i := range a {
		n += bits.OnesCount64(a[i] | b[i])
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
