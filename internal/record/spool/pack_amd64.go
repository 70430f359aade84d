package spool

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT {
		routines = append(routines, func(p *Packer, dst, src []byte, limit int) (int, int) {
			return packAVX2(p, &dst[0], &src[0], limit)
		})
	}
}

//go:noescape
func packAVX2(p *Packer, dst, src *byte, limit int) (written, read int)

// gathers has, for each mask of eight words, the permutation that moves those
// words to the front.
var gathers = func() (table [256][8]uint32) { //nolint:unused // by the assembly
	for mask := range table {
		n := 0
		for word := range 8 {
			if mask>>word&1 != 0 {
				table[mask][n] = uint32(word)
				n++
			}
		}
	}
	return table
}()

// prefixes, read from 8n bytes before its middle, is a mask that keeps n 64-bit words.
var prefixes = [8]int64{-1, -1, -1, -1} //nolint:unused // by the assembly
