//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "kernels_amd64.h"

// PACK does all rows, in vectors V. A long string is loaded as none of the bytes of the output, which is surely mapped.
#define PACK(loop, V) \
loop:                              \
	MOVL         (R9)(BX*4), AX;   \
	ADDQ         AX, AX;           \
	MOVQ         (SI)(AX*8), CX;   \
	MOVQ         8(SI)(AX*8), DX;  \
	CMPQ         DX, R11;          \
	SBBQ         AX, AX;           \
	ANDQ         AX, R13;          \
	ANDQ         AX, DX;           \
	CMOVQEQ      DI, CX;           \
	BZHIQ        DX, R12, R15;     \
	KMOVQ        R15, K1;          \
	VMOVDQU8.Z   (CX), K1, V;      \
	NOTL         AX;               \
	ORL          DX, AX;           \
	VPBROADCASTB AX, K6, V;        \
	VMOVDQU64    V, K7, (DI);      \
	LEAQ         (DI)(R8*8), DI;   \
	INCQ         BX;               \
	CMPQ         BX, R10;          \
	JL           loop;             \
	JMP          packed

TEXT ·packStringsAVX512(SB), NOSPLIT, $0-89
	MOVQ  out_base+0(FP), DI
	MOVQ  stride+24(FP), R8
	MOVQ  size+32(FP), R11
	MOVQ  strings_base+40(FP), SI
	MOVQ  sel_base+64(FP), R9
	MOVQ  sel_len+72(FP), R10
	MOVQ  $-1, R12
	MOVQ  R12, R13 // until a string is long
	BZHIL R11, R12, AX
	KMOVB AX, K7
	SHLQ  $3, R11
	XORL  AX, AX
	BTSQ  R11, AX
	SHRQ  $1, AX
	KMOVQ AX, K6   // the byte with the length
	XORL  BX, BX
	CMPQ  R11, $16
	JG    middle
	PACK(twoLanes, X0)

middle:
	CMPQ R11, $32
	JG   wide
	PACK(fourLanes, Y0)

wide:
	PACK(eightLanes, Z0)

packed:
	TESTQ R13, R13
	SETEQ anyLong+88(FP)
	VZEROUPPER
	RET

TEXT ·fillAVX2(SB), NOSPLIT, $0-80
	MOVQ records_base+0(FP), DI
	MOVQ sel_base+24(FP), R9
	MOVQ sel_len+32(FP), R10
	MOVQ encoded_base+48(FP), SI
	MOVQ width+72(FP), R8
	XORL BX, BX

row:
	MOVL (R9)(BX*4), AX
	LEAQ (AX)(AX*2), AX
	MOVQ (DI)(AX*8), CX
	MOVQ 8(DI)(AX*8), DX
	SUBQ R8, DX
	LEAQ (CX)(DX*8), CX // a row is the end of its record
	COPY(SI, CX, R8, fill, filled)
	LEAQ (SI)(R8*8), SI
	INCQ BX
	CMPQ BX, R10
	JL   row
	VZEROUPPER
	RET

TEXT ·gatherAVX2(SB), NOSPLIT, $0-64
	MOVQ    r+0(FP), SI
	MOVQ    Rows_table(SI), R8
	MOVQ    Table_segment(R8), R9
	MOVQ    segment_readable(R9), R9
	MOVQ    (Rows_layout+layout_start)(SI), R10
	MOVQ    (Rows_layout+layout_end)(SI), R11
	SUBQ    R10, R11
	MOVBLZX (Rows_layout+layout_lengthLanes)(SI), R12
	MOVQ    dst_base+8(FP), DI
	MOVQ    ids_base+32(FP), SI
	XORL    BX, BX
	JMP     more

row:
	MOVL  (SI)(BX*4), DX
	RECORD(R8, R9, DX, CX, stop)
	LEAQ  (CX)(R10*8), CX
	COPY(CX, DI, R11, copy, copied)
	LEAQ  (DI)(R11*8), DI
	INCQ  BX
	MOVL  R12, DX
	TESTL DX, DX
	JZ    more

	// A long string loses its place, which is the word before its length.
length:
	TZCNTL DX, AX
	CMPB   (7-8*const_lanes)(DI)(AX*8), $LONG
	SBBQ   CX, CX
	ANDQ   CX, (-8-8*const_lanes)(DI)(AX*8)
	BLSRL  DX, DX
	JNZ    length

more:
	CMPQ BX, ids_len+40(FP)
	JL   row

stop:
	MOVQ BX, done+56(FP)
	VZEROUPPER
	RET
