#include "go_asm.h"
#include "textflag.h"

// packAVX2 is packPortable, eight words at a time.
//
// SI src, R8 its limit, DI dst, R9 the packer, R10 context, R11 count, R12 calls,
// AX the record's hash, CX its 64-bit words still to do, Y2 what to subtract.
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
	LEAQ ·prefixes+64(SB), R15

record:
	MOVQ       (SI), AX
	PREFETCHT0 1024(SI)
	MOVL       AX, CX
	ANDL       $63, CX
	CMPL       CX, $2
	JB         done
	BTL        $6, AX
	ADCQ       $0, R12
	MOVQ       $const_contextMix, DX
	IMULQ      DX, AX
	SHRQ       $(64-const_contextBits), AX
	VMOVQ      R11, X2
	VPSLLDQ    $8, X2, X2
	MOVQ       8(SI), R11

unit:
	MOVL    $8, BX
	CMPL    CX, BX
	CMOVLLT CX, BX
	SUBL    BX, CX
	SHLL    $3, BX
	MOVQ    R15, DX
	SUBQ    BX, DX
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	ADDQ    BX, SI
	VPSUBQ  Y2, Y0, Y0
	VPAND   (DX), Y0, Y0
	VPAND   32(DX), Y1, Y1

	MOVQ      R10, R14
	SHLQ      $6, R14
	VPCMPEQD  (R9)(R14*1), Y0, Y3
	VPCMPEQD  32(R9)(R14*1), Y1, Y4
	VMOVDQU   Y0, (R9)(R14*1)
	VMOVDQU   Y1, 32(R9)(R14*1)
	VMOVMSKPS Y3, BX
	VMOVMSKPS Y4, DX
	XORL      $0xff, BX
	XORL      $0xff, DX
	MOVB      BX, (DI)
	MOVB      DX, 1(DI)

	SHLL    $5, BX
	SHLL    $5, DX
	VMOVDQU (R13)(BX*1), Y3
	VMOVDQU (R13)(DX*1), Y4
	VPERMD  Y0, Y3, Y0
	VPERMD  Y1, Y4, Y1
	POPCNTL BX, BX
	POPCNTL DX, DX
	VMOVDQU Y0, 2(DI)
	VMOVDQU Y1, 2(DI)(BX*4)
	ADDL    DX, BX
	LEAQ    2(DI)(BX*4), DI

	SHLL  $const_contextShift, R10
	XORL  AX, R10
	ANDL  $((1<<const_contextBits)-1), R10
	VPXOR Y2, Y2, Y2
	TESTL CX, CX
	JNZ   unit
	CMPQ  SI, R8
	JB    record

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
