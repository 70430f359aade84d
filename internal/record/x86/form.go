package x86

// encoding is the family of prefixes that an instruction is written in.
type encoding uint8

const (
	legacy encoding = iota
	vex
	evex
	encodings
)

// The opcode maps, numbered as VEX and EVEX number them.
const (
	mapOneByte = iota
	map0F
	map0F38
	map0F3A
	opcodeMaps
)

// The prefixes that choose between instructions with one opcode, numbered as
// VEX and EVEX number them.
const (
	selectNone = iota
	select66
	selectF3
	selectF2
	selectors
)

// place says which bits of an instruction name an operand's register.
type place uint8

const (
	inReg       place = iota // ModRM.reg
	inRM                     // ModRM.rm, unless that is memory
	inVVVV                   // VEX.vvvv; without VEX, the destination in ModRM.reg
	inOpcode                 // the opcode's low three bits
	inImmediate              // the immediate's high four bits
	isRAX
	isRDX
	places
)

// class says what kind of register an operand is.
type class uint8

const (
	sized  class = iota // general: 16 bits with a 66 prefix, else 32 or 64
	wide                // general: never under 32 bits
	narrow              // general: 8 bits
	vector
)

// access says what an instruction does to an operand.
type access uint8

const (
	read access = 1 << iota
	write
)

type operand struct {
	place  place
	class  class
	access access
}

// tail is what follows the opcode and the memory operand.
type tail uint8

const (
	noTail tail = iota
	imm8
	imm16
	imm24     // enter's two immediates
	imm16or32 // by operand size
	immFull   // by operand size, up to 64 bits
	rel8
	rel32
	absolute // an address, as wide as addresses are
)

// quirk marks a form whose effects depend on more than its operands.
type quirk uint8

const (
	noQuirk      quirk = iota
	conditional        // reads the flags that its opcode's low bits name
	cancels            // a register combined with itself gives a constant
	absorbsOnes        // or with -1 gives a constant
	absorbsZero        // and with 0 gives a constant
	countsByImm        // a count of zero leaves the flags alone
	stringOp           // may repeat, even zero times
	onlyAddress        // lea
	ignoresAll         // a nop with an operand
	fills              // int3
	exchangeOrNo       // 90: nop, pause or xchg r8, rax
	zeroesVector       // vzeroupper or vzeroall
)

// form is what the instructions in one row of the opcode tables have in common.
type form struct {
	reads, writes, kills Set // implicit operands
	operands             [4]operand
	operandCount         uint8
	hasModRM             bool
	tail                 tail
	flow                 Flow
	quirk                quirk
}

// formID indexes opcodeTable.forms, where zero is an unknown instruction. With
// groupBit it indexes opcodeTable.groups.
type formID uint16

const groupBit formID = 1 << 15

// group holds the forms of an opcode that ModRM tells apart: the memory forms
// by ModRM.reg, then the register forms by ModRM's low six bits.
type group [8 + 64]formID

func groupIndex(modRM byte) int {
	if modRM >= 0xc0 {
		return 8 + int(modRM&63)
	}
	return int(modRM >> 3 & 7)
}

type opcodeTable struct {
	opcodes [encodings][opcodeMaps][selectors][256]formID
	groups  []group
	forms   []form
}
