package x86

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// The opcode tables are text, one row for instructions that behave alike:
//
//	encodings prefixes opcodes[/modrm] words... # names
//
// Encodings are l (legacy), v (VEX) and e (EVEX). Prefixes are n (none), 6 (66),
// 3 (F3), 2 (F2) or * (any). Opcodes are hexadecimal lists and ranges. After the
// slash come m (memory forms) or r (register forms), and values of ModRM.reg;
// or = and whole ModRM bytes. A later row replaces an earlier one.
//
// A word is a register operand with its access (:r read, :w written, :x both):
//
//	G E B   general register in ModRM.reg, ModRM.rm, VEX.vvvv
//	Z A D   general register in the opcode, RAX, RDX
//	        (with b: 8 bits; with y: a 66 prefix does not narrow it)
//	V W H L vector register in ModRM.reg, ModRM.rm, VEX.vvvv, the immediate
//
// or a list of implicit operands (r= read, w= perhaps written, k= replaced,
// x= read and written), or a key of tailWords, flowWords or quirkWords, or
// "modrm" where ModRM names no register that a Set holds.
var table atomic.Pointer[opcodeTable]

// buildTable fills table on first use, so that commands which decode nothing do not pay for it.
var buildTable = sync.OnceValue(func() *opcodeTable {
	t := &opcodeTable{forms: make([]form, 1, 512)}
	t.addRows(mapOneByte, oneByteRows+x87Rows)
	t.addRows(map0F, general0FRows+vector0FRows)
	t.addRows(map0F38, general0F38Rows+vector0F38Rows)
	t.addRows(map0F3A, general0F3ARows+vector0F3ARows)
	table.Store(t)
	return t
})

var (
	operandWords = map[string]operand{
		"G": {place: inReg}, "Gb": {place: inReg, class: narrow}, "Gy": {place: inReg, class: wide},
		"E": {place: inRM}, "Eb": {place: inRM, class: narrow}, "Ey": {place: inRM, class: wide},
		"Z": {place: inOpcode}, "Zb": {place: inOpcode, class: narrow},
		"A": {place: isRAX}, "Ab": {place: isRAX, class: narrow},
		"D": {place: isRDX}, "B": {place: inVVVV},
		"V": {place: inReg, class: vector}, "W": {place: inRM, class: vector},
		"H": {place: inVVVV, class: vector}, "L": {place: inImmediate, class: vector},
	}
	accessWords = map[string]access{"r": read, "w": write, "x": read | write}
	setWords    = map[string]Set{
		"rax": RAX.Bit(), "rcx": RCX.Bit(), "rdx": RDX.Bit(), "rbx": RBX.Bit(),
		"rsp": RSP.Bit(), "rbp": RBP.Bit(), "rsi": RSI.Bit(), "rdi": RDI.Bit(),
		"r8": R8.Bit(), "r9": R9.Bit(), "r10": R10.Bit(), "r11": R11.Bit(),
		"cf": CF, "pf": PF, "af": AF, "zf": ZF, "sf": SF, "of": OF, "flags": Flags,
		"xmm0": XMM(0), "vectors": Vectors, "all": General | Vectors | Flags,
	}
	tailWords = map[string]tail{
		"ib": imm8, "iw": imm16, "iwb": imm24, "iz": imm16or32, "iv": immFull,
		"rel8": rel8, "rel32": rel32, "moffs": absolute,
	}
	flowWords = map[string]Flow{
		"jump": Jump, "branch": Branch, "countbranch": CountBranch, "call": Call,
		"jump*": JumpIndirect, "call*": CallIndirect, "return": Return,
		"trap": Trap, "system": System, "unmovable": Unmovable,
	}
	quirkWords = map[string]quirk{
		"cc": conditional, "cancels": cancels, "ones": absorbsOnes, "zero": absorbsZero,
		"count": countsByImm, "string": stringOp, "address": onlyAddress, "nop": ignoresAll,
		"fills": fills, "90": exchangeOrNo, "vzero": zeroesVector,
	}
)

func (t *opcodeTable) addRows(opcodeMap int, rows string) {
	for row := range strings.Lines(rows) {
		row, _, _ = strings.Cut(row, "#")
		words := strings.Fields(row)
		if len(words) == 0 {
			continue
		}
		opcodes, modRMs, grouped := strings.Cut(words[2], "/")
		f := parseForm(words[3:])
		f.hasModRM = f.hasModRM || grouped
		id := formID(len(t.forms))
		t.forms = append(t.forms, f)

		var members []int
		if grouped {
			members = parseModRMs(modRMs)
		}
		for _, opcode := range parseBytes(opcodes) {
			for _, e := range words[0] {
				for _, p := range strings.ReplaceAll(words[1], "*", "n632") {
					slot := &t.opcodes[strings.IndexRune("lve", e)][opcodeMap][strings.IndexRune("n632", p)][opcode]
					if grouped {
						t.addToGroup(slot, members, id)
					} else {
						*slot = id
					}
				}
			}
		}
	}
}

// addToGroup gives some of an opcode's ModRM values a form of their own.
func (t *opcodeTable) addToGroup(slot *formID, members []int, id formID) {
	if *slot&groupBit == 0 {
		var g group
		for i := range g {
			g[i] = *slot
		}
		*slot = groupBit | formID(len(t.groups))
		t.groups = append(t.groups, g)
	}
	for _, i := range members {
		t.groups[*slot&^groupBit][i] = id
	}
}

func parseForm(words []string) form {
	var f form
	for _, word := range words {
		if name, how, ok := strings.Cut(word, ":"); ok {
			o := lookUp(operandWords, name)
			o.access = lookUp(accessWords, how)
			f.operands[f.operandCount] = o
			f.operandCount++
			f.hasModRM = f.hasModRM || o.place == inReg || o.place == inRM
		} else if how, names, ok := strings.Cut(word, "="); ok {
			f.addImplicit(how, names)
		} else if tail, ok := tailWords[word]; ok {
			f.tail = tail
		} else if flow, ok := flowWords[word]; ok {
			f.flow = flow
		} else if word == "modrm" {
			f.hasModRM = true
		} else {
			f.quirk = lookUp(quirkWords, word)
		}
	}
	return f
}

func (f *form) addImplicit(how, names string) {
	var s Set
	for name := range strings.SplitSeq(names, ",") {
		s |= lookUp(setWords, name)
	}
	a := write
	if how == "k" {
		f.kills |= s
	} else {
		a = lookUp(accessWords, how)
	}
	if a&read != 0 {
		f.reads |= s
	}
	if a&write != 0 {
		f.writes |= s
	}
}

// parseModRMs returns the indexes in a group that a row's ModRM part selects.
func parseModRMs(text string) []int {
	var members []int
	if whole, ok := strings.CutPrefix(text, "="); ok {
		for _, b := range parseBytes(whole) {
			members = append(members, groupIndex(b))
		}
		return members
	}
	regs := strings.TrimLeft(text, "mr")
	if regs == "" {
		regs = "0-7"
	}
	for _, reg := range parseBytes(regs) {
		if text[0] != 'r' {
			members = append(members, groupIndex(reg<<3))
		}
		for rm := byte(0); rm < 8 && text[0] != 'm'; rm++ {
			members = append(members, groupIndex(0xc0|reg<<3|rm))
		}
	}
	return members
}

// parseBytes expands a list such as "10,14-17".
func parseBytes(list string) []byte {
	var all []byte
	for item := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		from, errFrom := strconv.ParseUint(first, 16, 8)
		to, errTo := strconv.ParseUint(last, 16, 8)
		if errFrom != nil || errTo != nil {
			panic("x86: bad number in the opcode table: " + item)
		}
		for b := from; b <= to; b++ {
			all = append(all, byte(b))
		}
	}
	return all
}

func lookUp[T any](words map[string]T, word string) T {
	v, ok := words[word]
	if !ok {
		panic("x86: unknown word in the opcode table: " + word)
	}
	return v
}
