#include "go_asm.h"
#include "textflag.h"

DATA  mix<>(SB)/8, $const_contextMix
GLOBL mix<>(SB), RODATA|NOPTR, $8

// HALF packs the eight words in Y0 against those at unit, and puts their mask at mask.
#define HALF(unit, mask) \
	VPCMPEQD  unit, Y0, Y3    \
	VMOVDQU   Y0, unit        \
	VMOVMSKPS Y3, BX          \
	XORL      $0xff, BX       \
	MOVB      BX, mask        \
	SHLL      $5, BX          \
	VMOVDQU   (R13)(BX*1), Y3 \
	VPERMD    Y0, Y3, Y0      \
	POPCNTL   BX, BX          \
	VMOVDQU   Y0, (DI)        \
	LEAQ      (DI)(BX*4), DI

// LAST_HALF keeps the CX words of Y0 that belong to the record, and moves past them.
#define LAST_HALF \
	LEAQ  (SI)(CX*8), SI \
	NEGQ  CX             \
	VPAND (R15)(CX*8), Y0, Y0

// packAVX2 is packPortable, half a unit at a time.
//
// SI src, R8 its limit, DI dst, R9 the packer, R10 context, R11 count, R12 calls,
// AX the record's hash, CX its 64-bit words still to do, X2 what to subtract.
TEXT ·packAVX2(SB), NOSPLIT, $0-48
	MOVQ p+0(FP), R9
	MOVQ dst+8(FP), DI
	MOVQ src+16(FP), SI
	MOVQ limit+24(FP), R8
	ADDQ SI, R8
	MOVQ model_context(R9), R10
	MOVQ model_count(R9), R11
	MOVQ Packer_calls(R9), R12
	LEAQ ·gathers(SB), R13
	LEAQ ·prefixes+32(SB), R15

record:
	MOVQ    (SI), AX
	LONG    $0x008e0d0f; WORD $0x0008; BYTE $0 // PREFETCHW 2048(SI): the ring will be cleared too
	MOVL    AX, CX
	ANDL    $63, CX
	CMPL    CX, $2
	JB      done
	BTL     $6, AX
	ADCQ    $0, R12
	IMULQ   mix<>(SB), AX
	SHRQ    $(64-const_contextBits), AX
	VMOVQ   R11, X2
	VPSLLDQ $8, X2, X2
	MOVQ    8(SI), R11

unit:
	MOVQ    R10, R14
	SHLQ    $6, R14
	SHLL $const_contextShift, R10
	XORL AX, R10
	ANDL $((1<<const_contextBits)-1), R10
	MOVQ    DI, DX
	ADDQ    $2, DI
	VMOVDQU (SI), Y0
	VPSUBQ  Y2, Y0, Y0
	CMPL    CX, $4
	JA      long
	LAST_HALF
	HALF((R9)(R14*1), (DX))
	MOVB    $0, 1(DX)
	CMPQ    SI, R8
	JB      record
	JMP     done

long:
	HALF((R9)(R14*1), (DX))
	VMOVDQU 32(SI), Y0
	ADDQ    $32, SI
	SUBL    $4, CX
	CMPL    CX, $4
	JA      longer
	LAST_HALF
	HALF(32(R9)(R14*1), 1(DX))
	CMPQ    SI, R8
	JB      record
	JMP     done

longer:
	HALF(32(R9)(R14*1), 1(DX))
	ADDQ  $32, SI
	SUBL  $4, CX
	VPXOR Y2, Y2, Y2
	JMP   unit

done:
	VZEROUPPER
	MOVQ R10, model_context(R9)
	MOVQ R11, model_count(R9)
	MOVQ R12, Packer_calls(R9)
	SUBQ dst+8(FP), DI
	SUBQ src+16(FP), SI
	MOVQ DI, written+32(FP)
	MOVQ SI, read+40(FP)
	RET
