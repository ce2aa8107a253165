//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Each byte of a set, at the index of its low four bits: LF and CR, then the quote, the backslash and DEL.
DATA sets<>+0(SB)/8, $0x00000000000000ff
DATA sets<>+8(SB)/8, $0x00000d00000a0000
DATA sets<>+16(SB)/8, $0x0000000000220000
DATA sets<>+24(SB)/8, $0x7f00005c00000000
GLOBL sets<>(SB), RODATA|NOPTR, $32

#define SPLAT(X, Y) VMOVD AX, X; VPBROADCASTB X, Y
#define STORE(offset) VPMOVMSKB Y1, AX; MOVL AX, offset(DI)

// HALF classifies 32 bytes. As signed numbers, those beyond ASCII are below a space too.
#define HALF(from, delimiters, lineEnds, quotes, unplain) \
	VMOVDQU  from(SI), Y0; \
	VPCMPEQB Y0, Y8, Y1;   \
	STORE(delimiters);     \
	VPSHUFB  Y0, Y10, Y1;  \
	VPCMPEQB Y0, Y1, Y1;   \
	STORE(lineEnds);       \
	VPCMPEQB Y0, Y9, Y1;   \
	STORE(quotes);         \
	VPSHUFB  Y0, Y11, Y1;  \
	VPCMPEQB Y0, Y1, Y1;   \
	VPCMPGTB Y0, Y12, Y2;  \
	VPOR     Y1, Y2, Y1;   \
	STORE(unplain)

// func classifyAVX2(blocks []block, data []byte, delimiter, quote byte)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-50
	MOVQ    blocks_base+0(FP), DI
	MOVQ    blocks_len+8(FP), CX
	MOVQ    data_base+24(FP), SI
	MOVBLZX delimiter+48(FP), AX
	SPLAT(X8, Y8)
	MOVBLZX quote+49(FP), AX
	SPLAT(X9, Y9)
	MOVL    $0x20, AX
	SPLAT(X12, Y12)
	VBROADCASTI128 sets<>+0(SB), Y10
	VBROADCASTI128 sets<>+16(SB), Y11
	VPCMPEQB X13, X13, X13
	JMP     next

block:
	PREFETCHT0 2048(SI)
	HALF(0, 0, 8, 16, 24)
	HALF(32, 4, 12, 20, 28)
	VMOVD      block_quotes(DI), X0
	VPINSRD    $1, block_quotes+4(DI), X0, X0
	VPCLMULQDQ $0, X13, X0, X0
	VMOVQ      X0, block_parity(DI)
	ADDQ       $64, SI
	ADDQ       $block__size, DI

next:
	DECQ CX
	JGE  block
	VZEROUPPER
	RET

// MARK stores the position of the lowest bit of AX, and clears it.
#define MARK(to) TZCNTQ AX, R11; ADDL DX, R11; MOVL R11, to; BLSRQ AX, AX

// END stores the number of the mark that the lowest bit of BX is, and clears it.
#define END(to) LEAQ -1(BX), R11; ANDNQ R11, BX, R11; ANDQ AX, R11; POPCNTQ R11, R11; ADDL R12, R11; MOVL R11, to; BLSRQ BX, BX

// func extractBMI(blocks []block, at int32, marks []int32, first int32, ends []int32) (m, e int)
//
// Storing several entries, whether they exist or not, avoids branches that nobody could predict.
TEXT ·extractBMI(SB), NOSPLIT, $0-104
	MOVQ blocks_base+0(FP), SI
	MOVQ blocks_len+8(FP), CX
	MOVL at+24(FP), DX
	MOVQ marks_base+32(FP), DI
	MOVL first+56(FP), R12
	MOVQ ends_base+64(FP), R8
	JMP  next

block:
	MOVQ    8(SI), BX
	MOVQ    (SI), AX
	ORQ     BX, AX
	MOVQ    R8, R10
	POPCNTQ BX, R11
	LEAQ    (R8)(R11*4), R8

lineEnds:
	END((R10))
	END(4(R10))
	LEAQ 8(R10), R10
	JNZ  lineEnds

	MOVQ    DI, R10
	POPCNTQ AX, R11
	LEAQ    (DI)(R11*4), DI
	ADDL    R11, R12

separators:
	MARK((R10))
	MARK(4(R10))
	MARK(8(R10))
	MARK(12(R10))
	MARK(16(R10))
	MARK(20(R10))
	MARK(24(R10))
	MARK(28(R10))
	MARK(32(R10))
	LEAQ 36(R10), R10
	JNZ  separators

	ADDQ $block__size, SI
	ADDL $64, DX

next:
	DECQ CX
	JGE  block
	SUBQ marks_base+32(FP), DI
	SUBQ ends_base+64(FP), R8
	SHRQ $2, DI
	SHRQ $2, R8
	MOVQ DI, m+88(FP)
	MOVQ R8, e+96(FP)
	RET
