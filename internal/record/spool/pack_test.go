package spool

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qtrace/qtrace/internal/record/layout"
)

// records makes n records that go round a loop, with noise in one word in noise.
func records(random *rand.Rand, n, noise, maxWords int) (all []byte, calls uint64) {
	loop := make([][]uint64, 1+random.IntN(90))
	for i := range loop {
		words := make([]uint64, 2+random.IntN(maxWords-1))
		for j := range words {
			words[j] = random.Uint64()
		}
		words[0] = words[0]&^63 | uint64(len(words))
		loop[i] = words
	}
	var count uint64
	for i := range n {
		words := slices.Clone(loop[i%len(loop)])
		for j := 1; j < len(words); j++ {
			if random.IntN(noise) == 0 {
				words[j] ^= random.Uint64() >> random.IntN(64)
			}
		}
		count += words[1]
		words[1] = count
		calls += uint64(layout.Tag(words[0]).Kind() & 1)
		all, _ = binary.Append(all, binary.LittleEndian, words)
	}
	return all, calls
}

func padded(src []byte) []byte {
	return append(slices.Clone(src), make([]byte, 2*layout.MaxRecordSize+Overrun)...)
}

// eachRoutine makes Pack use each routine in turn.
func eachRoutine(run func(name string)) {
	all := routines
	defer func() { routines = all }()
	for i := range all {
		routines = all[:i+1]
		run([]string{"portable", "AVX2"}[i])
	}
}

func TestPackingRoundTrips(t *testing.T) {
	eachRoutine(func(name string) {
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 0))
			want, calls := records(random, 1+random.IntN(500), 1+random.IntN(20), []int{2, 8, 63}[seed%3])
			src := padded(want)
			var packer Packer
			var unpacker Unpacker
			var got []byte
			for at := 0; at < len(want); {
				// A limit may fall inside a record, or past the last that is written.
				limit := 1 + random.IntN(min(4000, len(want)-at+layout.MaxRecordSize))
				packed, read := packer.Pack(make([]byte, 0, MaxPacked(limit)), src[at:], limit)
				err := unpacker.Unpack(packed, func(r *Record, count uint64) {
					got = append(got, r.Bytes()...)
					binary.LittleEndian.PutUint64(got[len(got)-r.Tag().Size()+layout.RecordCount:], count)
				})
				if err != nil {
					t.Fatal(err)
				}
				at += read
			}
			if !bytes.Equal(got, want) || packer.Calls() != calls {
				t.Fatalf("%s, seed %d: the records differ, or %d calls are not %d", name, seed, packer.Calls(), calls)
			}
		}
	})
}

func TestCutBatchIsAnError(t *testing.T) {
	src, _ := records(rand.New(rand.NewPCG(1, 1)), 1, 1, 63)
	packed, _ := new(Packer).Pack(make([]byte, 0, MaxPacked(len(src))), padded(src), len(src))
	for size := 1; size < len(packed); size++ {
		if err := new(Unpacker).Unpack(packed[:size], func(*Record, uint64) { t.Error("part of a record was passed on") }); err == nil {
			t.Errorf("%d bytes of %d gave no error", size, len(packed))
		}
	}
}

func BenchmarkPack(b *testing.B) {
	src, _ := records(rand.New(rand.NewPCG(1, 1)), 2000, 8, 8)
	size := len(src)
	src, dst, packer := padded(src), make([]byte, 0, MaxPacked(size)), new(Packer)
	eachRoutine(func(name string) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				packer.Pack(dst, src, size)
			}
		})
	})
}
