package x86

// conditionFlags holds the flags that each pair of opposite conditions tests.
var conditionFlags = [8]Set{OF, CF, ZF, CF | ZF, SF, PF, SF | OF, ZF | SF | OF}

// addEffects completes Reads, which holds the memory operand's registers so far,
// Writes and Kills. It fails if an operand is a register that only APX has.
func (d *decoder) addEffects(f *form) bool {
	d.registers[inOpcode] = d.opcode&7 | d.rex&rexB<<3
	d.registers[inImmediate] = uint8(d.immediate) >> 4
	d.registers[isRDX] = uint8(RDX)
	if d.encoding == legacy {
		d.registers[inVVVV] = d.registers[inReg]
	}

	var sources, merged Set
	writes, kills := f.writes, f.kills
	for _, o := range f.operands[:f.operandCount] {
		n := d.registers[o.place]
		if n == noRegister {
			continue
		}
		var bit Set
		whole := true
		switch o.class {
		case vector:
			if n = d.vectorNumber(o.place); n < 8 {
				bit = XMM(int(n))
			}
			if d.masked && o.access&write != 0 {
				merged |= bit
			}
		case narrow:
			if d.rex == 0 {
				n &= 3 // 4 to 7 are AH, CH, DH and BH
			}
			bit, whole = Reg(n).Bit(), false
		default:
			if n > uint8(R15) {
				return false
			}
			bit, whole = Reg(n).Bit(), o.class == wide || !d.is16Bit()
		}
		if o.access&read != 0 {
			sources |= bit
		}
		if o.access&write != 0 {
			writes |= bit
			if whole {
				kills |= bit
			}
		}
	}
	if f.quirk != noQuirk && d.givesConstant(f.quirk) {
		sources = 0
	}
	d.Reads |= f.reads | sources | merged
	d.Writes, d.Kills = writes, kills
	if f.quirk != noQuirk {
		d.applyQuirk(f.quirk)
	}
	d.Kills &^= d.Reads
	return true
}

// vectorNumber returns the number of the vector register at p, from 0 to 31.
func (d *decoder) vectorNumber(p place) uint8 {
	if p == inRM && d.encoding == evex {
		return d.registers[p] | d.rex&rexX<<3
	}
	return d.registers[p]
}

// givesConstant says whether the instruction is an idiom, such as xor eax, eax,
// whose result does not depend on its source registers.
func (d *decoder) givesConstant(q quirk) bool {
	switch q {
	case cancels:
		return d.registers[inRM] != noRegister && d.vectorNumber(inRM) == d.registers[inVVVV]
	case absorbsOnes:
		return d.immediate == -1
	case absorbsZero:
		return d.immediate == 0
	default:
		return false
	}
}

func (d *decoder) applyQuirk(q quirk) {
	switch q {
	case conditional:
		d.Reads |= conditionFlags[d.opcode&15>>1]
		if d.Flow == Branch {
			d.Cond = d.opcode & 15
		}
	case countsByImm:
		countMask := int32(31)
		if d.rex&rexW != 0 && d.opcode != 0xc0 { // C0 shifts a byte, whatever REX says
			countMask = 63
		}
		if d.immediate&countMask == 0 {
			d.Kills &^= Flags
		}
	case stringOp:
		if d.prefixes&(repeat|repeatNotEqual) != 0 {
			d.Repeats = true
			d.Reads |= RCX.Bit()
			d.Writes |= RCX.Bit()
			d.Kills = 0
		}
	case onlyAddress:
		d.Address = true
	case ignoresAll:
		d.Reads, d.Padding = 0, true
	case fills:
		d.Padding = true
	case exchangeOrNo:
		if d.rex&rexB == 0 {
			d.Reads, d.Writes, d.Kills = 0, 0, 0
			d.Padding = d.selector != selectF3
		}
	case zeroesVector:
		if d.long {
			d.Writes, d.Kills = Vectors, Vectors
		}
	default:
	}
}
