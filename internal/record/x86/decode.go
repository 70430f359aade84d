package x86

import (
	"encoding/binary"
	"errors"
)

// MaxLen is the length of the longest instruction.
const MaxLen = 15

// The errors of Decode.
var (
	ErrTruncated = errors.New("the code ends inside an instruction")
	ErrUnknown   = errors.New("invalid or unknown instruction")
)

// window is the code that the decoder looks at. It is long enough for the most
// that can follow MaxLen prefixes, so that only the final length needs a check.
type window [32]byte

// prefixSet holds the legacy prefixes of an instruction.
type prefixSet uint8

const (
	operandSize prefixSet = 1 << iota
	addressSize
	repeat
	repeatNotEqual
	lock
	segmentGS
	otherSegment
)

var prefixBytes = [256]prefixSet{
	0x66: operandSize, 0x67: addressSize, 0xf3: repeat, 0xf2: repeatNotEqual, 0xf0: lock, 0x65: segmentGS,
	0x26: otherSegment, 0x2e: otherSegment, 0x36: otherSegment, 0x3e: otherSegment, 0x64: otherSegment,
}

// The bits of a REX prefix.
const (
	rexB = 1 << iota
	rexX
	rexR
	rexW
)

// noRegister stands in decoder.registers for an operand that is in memory.
const noRegister = 0xff

// decoder holds the fields of one instruction.
type decoder struct {
	*Inst
	at        uint8 // the next byte to read
	prefixes  prefixSet
	rex       byte // as written, or its low bits out of VEX or EVEX
	encoding  encoding
	opcodeMap uint8
	selector  uint8
	opcode    byte
	registers [places]uint8
	long      bool // VEX.L
	masked    bool // EVEX names a mask register
	immediate int32
}

// Decode decodes the 64-bit mode instruction at the start of code. It never
// guesses: XOP, 3DNow!, APX, AMX, half-precision AVX-512, most privileged
// instructions and those whose length differs between processors are ErrUnknown.
//
// Kills never overlaps Reads. A call, jump or return reports its own operands,
// RSP among them, and nothing of the code that it leads to.
func Decode(code []byte) (in Inst, err error) {
	err = decodeInto(&in, code)
	return in, err
}

// decodeInto lets Decode be inlined, so that the fields go straight to its caller:
// each copy of an Inst that was just written field by field stalls the processor.
func decodeInto(in *Inst, code []byte) error {
	var w *window
	if len(code) >= len(w) {
		w = (*window)(code)
	} else {
		var padded window
		copy(padded[:], code)
		w = &padded
	}
	*in = Inst{}
	d := decoder{Inst: in}
	known := d.decode(w)
	switch {
	case int(d.at) > len(code) && len(code) < MaxLen:
		*in = Inst{}
		return ErrTruncated
	case !known || d.at > MaxLen:
		*in = Inst{}
		return ErrUnknown
	}
	d.Len = d.at
	return nil
}

func (d *decoder) next(w *window) byte {
	b := w[d.at%uint8(len(w))]
	d.at++
	return b
}

func (d *decoder) decode(w *window) bool {
	if !d.readOpcode(w) {
		return false
	}
	t := table.Load()
	if t == nil {
		t = buildTable()
	}
	id := t.opcodes[d.encoding][d.opcodeMap][d.selector][d.opcode]
	if id&groupBit != 0 {
		id = t.groups[id&^groupBit][groupIndex(w[d.at])]
		if id == 0 {
			d.at++ // the verdict rests on this byte, which may be past the end
		}
	}
	if id == 0 {
		return false
	}
	f := &t.forms[id]
	d.Flow, d.Base = f.flow, NoReg
	d.registers[inRM] = noRegister
	if f.hasModRM {
		d.readModRM(w)
	}
	if d.prefixes&lock != 0 && (!f.hasModRM || d.registers[inRM] != noRegister) {
		return false
	}
	if f.tail != noTail && !d.readTail(w, f.tail) {
		return false
	}
	if !d.addEffects(f) {
		return false
	}
	if d.prefixes != 0 && d.prefixesPin() {
		d.Flow, d.Padding = Unmovable, false
	}
	return true
}

// prefixesPin says whether the instruction's prefixes make it Unmovable.
func (d *decoder) prefixesPin() bool {
	transfers := d.Flow >= Jump && d.Flow <= Return
	return d.prefixes&segmentGS != 0 ||
		d.prefixes&addressSize != 0 && d.RIPDisp != 0 ||
		transfers && d.is16Bit()
}

func (d *decoder) is16Bit() bool { return d.prefixes&operandSize != 0 && d.rex&rexW == 0 }

// readOpcode reads the prefixes, the escape bytes and the opcode.
func (d *decoder) readOpcode(w *window) bool {
	b := d.next(w)
	for prefixBytes[b] != 0 && d.at <= MaxLen {
		d.prefixes |= prefixBytes[b]
		b = d.next(w)
	}
	switch d.prefixes & (repeat | repeatNotEqual) {
	case 0:
		if d.prefixes&operandSize != 0 {
			d.selector = select66
		}
	case repeat:
		d.selector = selectF3
	case repeatNotEqual:
		d.selector = selectF2
	default:
		return false
	}
	if b&0xf0 == 0x40 {
		d.rex = b
		b = d.next(w)
	}
	switch b {
	case 0x0f:
		d.opcodeMap = map0F
		switch b = d.next(w); b {
		case 0x38:
			d.opcodeMap, b = map0F38, d.next(w)
		case 0x3a:
			d.opcodeMap, b = map0F3A, d.next(w)
		}
	case 0xc4, 0xc5, 0x62:
		if d.rex != 0 || d.selector != selectNone || d.prefixes&lock != 0 || !d.readVectorPrefix(w, b) {
			return false
		}
		b = d.next(w)
	}
	d.opcode = b
	return true
}

// readVectorPrefix reads the rest of a VEX or EVEX prefix, which store most of
// their register bits inverted.
func (d *decoder) readVectorPrefix(w *window, first byte) bool {
	d.encoding = vex
	p0 := d.next(w)
	p1 := p0
	if first == 0xc5 {
		d.rex, d.opcodeMap = ^p0>>5&rexR, map0F
	} else {
		p1 = d.next(w)
		d.rex, d.opcodeMap = ^p0>>5|p1>>4&rexW, p0&0x1f
	}
	d.registers[inVVVV] = ^p1 >> 3 & 15
	d.selector = p1 & 3
	d.long = p1&4 != 0
	if first == 0x62 {
		p2 := d.next(w)
		d.encoding, d.opcodeMap = evex, p0&15
		d.registers[inReg] = ^p0 & 16
		d.registers[inVVVV] |= ^p2 & 8 << 1
		d.masked = p2&7 != 0
		if p1&4 == 0 { // APX gives this bit a meaning
			return false
		}
	}
	return d.opcodeMap >= map0F && d.opcodeMap <= map0F3A
}

// readModRM reads the ModRM byte with its SIB byte and displacement.
func (d *decoder) readModRM(w *window) {
	d.ModRM = d.at
	modRM := d.next(w)
	mod, base := modRM>>6, modRM&7
	d.registers[inReg] |= modRM>>3&7 | d.rex&rexR<<1
	if mod == 3 {
		d.registers[inRM] = base | d.rex&rexB<<3
		return
	}
	hasSIB := base == 4
	if hasSIB {
		sib := d.next(w)
		base = sib & 7
		if index := Reg(sib>>3&7 | d.rex&rexX<<2); index != RSP {
			d.Reads = index.Bit()
		}
	}
	if mod == 0 && base == 5 {
		if !hasSIB {
			d.RIPDisp = d.at
		}
		d.Disp = d.readSigned(w, 4)
		return
	}
	d.Base = Reg(base | d.rex&rexB<<3)
	d.Reads |= d.Base.Bit()
	switch mod {
	case 1:
		d.Disp = d.readSigned(w, 1)
	case 2:
		d.Disp = d.readSigned(w, 4)
	}
}

// readSigned reads a number of size bytes, and returns its low 32 bits.
func (d *decoder) readSigned(w *window, size uint8) int32 {
	v := int32(binary.LittleEndian.Uint32(w[d.at:]))
	d.at += size
	unused := 32 - 8*min(size, 4)
	return v << unused >> unused
}

func (d *decoder) readTail(w *window, t tail) bool {
	switch t {
	case rel8:
		d.Disp = d.readSigned(w, 1)
		return true
	case rel32:
		d.Disp = d.readSigned(w, 4)
		return !d.is16Bit() // AMD reads two bytes then, and Intel four
	case absolute:
		d.at += 8
		if d.prefixes&addressSize != 0 {
			d.at -= 4
		}
		return true
	case imm8:
		d.ImmSize = 1
	case imm16:
		d.ImmSize = 2
	case imm24:
		d.ImmSize = 3
	default:
		d.ImmSize = 4
		if d.is16Bit() {
			d.ImmSize = 2
		} else if t == immFull && d.rex&rexW != 0 {
			d.ImmSize = 8
		}
	}
	d.immediate = d.readSigned(w, d.ImmSize)
	return true
}
