//go:build !purego

#include "textflag.h"

// The quote, the backslash and DEL, each at the index of its low four bits.
DATA lookup<>+0(SB)/8, $0x0000000000220000
DATA lookup<>+8(SB)/8, $0x7f00005c00000000
GLOBL lookup<>(SB), RODATA|NOPTR, $16

#define SPLAT(byte, X, Y) MOVL $byte, AX; VMOVD AX, X; VPBROADCASTB X, Y

// SPECIALS marks the special bytes of Y. As signed numbers, those beyond ASCII are below a space too.
#define SPECIALS(Y, marks) \
	VPSHUFB   Y, Y8, Y2;  \
	VPCMPEQB  Y, Y2, Y2;  \
	VPCMPGTB  Y, Y9, Y3;  \
	VPOR      Y2, Y3, Y2; \
	VPMOVMSKB Y2, marks

// LINE_END moves the lowest mark of AX, as a position, to memory.
#define LINE_END(to) TZCNTQ AX, BX; ADDL DX, BX; MOVL BX, to; BLSRQ AX, AX

// func classifyAVX2(blocks []byte, offset int32, specials []uint64, lineEnds []int32) int
TEXT ·classifyAVX2(SB), NOSPLIT, $0-88
	MOVQ blocks_base+0(FP), SI
	MOVQ blocks_len+8(FP), CX
	MOVL offset+24(FP), DX
	MOVQ specials_base+32(FP), DI
	MOVQ lineEnds_base+56(FP), R8
	XORL R9, R9                    // line ends so far
	ADDQ SI, CX
	VBROADCASTI128 lookup<>(SB), Y8
	SPLAT(0x20, X9, Y9)
	SPLAT(0x0a, X10, Y10)

block:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	SPECIALS(Y0, AX)
	SPECIALS(Y1, BX)
	MOVL AX, (DI)
	MOVL BX, 4(DI)

	VPCMPEQB  Y0, Y10, Y0
	VPCMPEQB  Y1, Y10, Y1
	VPMOVMSKB Y0, AX
	VPMOVMSKB Y1, BX
	SHLQ      $32, BX
	ORQ       BX, AX
	LEAQ      (R8)(R9*4), R10
	POPCNTQ   AX, BX
	ADDQ      BX, R9

	// Storing two, whether they exist or not, avoids a branch that nobody could predict.
ends:
	LINE_END((R10))
	LINE_END(4(R10))
	LEAQ 8(R10), R10
	JNZ  ends

	ADDQ $64, SI
	ADDQ $8, DI
	ADDL $64, DX
	CMPQ SI, CX
	JB   block

	VZEROUPPER
	MOVQ R9, ret+80(FP)
	RET
