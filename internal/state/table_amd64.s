//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "kernels_amd64.h"

TEXT ·findAVX2(SB), NOSPLIT, $0-88
	MOVQ         t+0(FP), R8
	MOVQ         pages_base+8(FP), R9
	MOVQ         dst_base+32(FP), DI
	MOVQ         ids_base+56(FP), SI
	MOVL         Table_width(R8), R10
	TWICE(R10)
	XORL         BX, BX
	JMP          more

row:
	MOVL       (SI)(BX*4), DX
	RECORD(R8, R9, DX, CX, stop)
	PREFETCHT0 (CX)
	PREFETCHT0 (CX)(R10*4)
	PREFETCHT0 -1(CX)(R10*8)
	MOVQ       CX, (DI)
	VMOVDQU    X7, 8(DI)
	ADDQ       $24, DI
	INCQ       BX

more:
	CMPQ BX, ids_len+64(FP)
	JL   row

stop:
	MOVQ BX, done+80(FP)
	RET

TEXT ·reuseAVX2(SB), NOSPLIT, $0-112
	MOVQ         t+0(FP), R8
	MOVQ         Table_segment(R8), R9
	MOVQ         segment_writable(R9), R9
	MOVQ         free_base+8(FP), SI
	MOVQ         sel_base+32(FP), R11
	MOVQ         ids_base+56(FP), R12
	MOVQ         records_base+80(FP), R13
	MOVL         Table_width(R8), R10
	TWICE(R10)
	LEAQ         ·blankPage(SB), DI
	XORL         BX, BX
	JMP          more

row:
	MOVL (SI)(BX*8), DX
	RECORD(R8, R9, DX, CX, stop)
	MOVL (R11)(BX*4), AX
	FOUND(R12, R13, AX, DX, CX)
	COPY(DI, CX, R10, clear, cleared)
	INCQ BX

more:
	CMPQ BX, free_len+16(FP)
	JL   row

stop:
	MOVQ BX, done+104(FP)
	VZEROUPPER
	RET
