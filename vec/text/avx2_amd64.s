//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// The 16 bytes at offset n shuffle the first n bytes of a vector to its end, behind zeros.
DATA alignRight<>+0(SB)/8, $-1
DATA alignRight<>+8(SB)/8, $-1
DATA alignRight<>+16(SB)/8, $0x0706050403020100
DATA alignRight<>+24(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL alignRight<>(SB), RODATA|NOPTR, $32

// The 16 bytes at offset 16-n keep the first n bytes of a vector.
DATA keepFirst<>+0(SB)/8, $-1
DATA keepFirst<>+8(SB)/8, $-1
GLOBL keepFirst<>(SB), RODATA|NOPTR, $32

#define REPEAT(word, X) MOVQ $word, AX; VMOVQ AX, X; VPBROADCASTQ X, X
#define VECTOR(low, high, X) MOVQ $low, AX; VMOVQ AX, X; MOVQ $high, AX; VPINSRQ $1, AX, X, X

// BEGIN sets DI to out, SI to in, R8 and R9 to sel and its length, and BX to the index in it.
#define BEGIN \
	MOVQ out_base+0(FP), DI;        \
	MOVQ in_base+24(FP), SI;        \
	MOVQ sel_base+48(FP), R8;       \
	MOVQ sel_len+56(FP), R9;        \
	XORL BX, BX;                    \
	REPEAT(0x010a010a010a010a, X8); \
	REPEAT(0x0001006400010064, X9); \
	REPEAT(0x0001271000012710, X10)

// LOAD sets R10 to the row's offset in out, and AX and CX to its text, of which size bytes can be read.
#define LOAD(size) \
	MOVL (R8)(BX*4), R10;    \
	SHLL $3, R10;            \
	MOVQ (SI)(R10*2), AX;    \
	MOVQ 8(SI)(R10*2), CX;   \
	LEAL size(AX), DX;       \
	TESTL $(4096-size), DX;  \
	JZ   done

// PACK leaves, in the low two dwords of X0, the numbers that its two runs of eight digits spell.
#define PACK VPMADDUBSW X8, X0, X0; VPMADDWD X9, X0, X0; VPACKUSDW X0, X0, X0; VPMADDWD X10, X0, X0

// func integersAVX2(out []int64, in []string, sel []int32, largest int64) int
TEXT ·integersAVX2(SB), NOSPLIT, $0-88
	BEGIN
	REPEAT(0x3030303030303030, X11)
	REPEAT(0x0909090909090909, X12)
	MOVQ largest+72(FP), R11
	LEAQ alignRight<>(SB), R12

row:
	LOAD(16)
	TESTQ CX, CX
	JZ    done
	XORL  R13, R13
	CMPB  (AX), $0x2d
	SETEQ R13          // 1 after a minus
	SUBQ  R13, CX
	LEAQ  -1(CX), DX
	CMPQ  DX, $16
	JAE   done

	VPXOR    (AX)(R13*1), X11, X0
	VPSHUFB  (R12)(CX*1), X0, X0
	VPSUBUSB X12, X0, X1
	VPTEST   X1, X1
	JNZ      done
	PACK
	VMOVQ    X0, DX
	MOVL     DX, AX
	SHRQ     $32, DX
	IMULQ    $100000000, AX
	ADDQ     DX, AX
	CMPQ     AX, R11
	JA       done

	SUBQ R13, AX
	NEGQ R13
	XORQ R13, AX
	MOVQ AX, (DI)(R10*1)
	INCQ BX
	CMPQ BX, R9
	JB   row

done:
	MOVQ BX, ret+80(FP)
	RET

// func timestampsAVX2(out []int64, in []string, sel []int32, r *stampReader) int
TEXT ·timestampsAVX2(SB), NOSPLIT, $0-88
	BEGIN
	VECTOR(0x303030302e30303a, 0x3030, X11) // ":00.000000", which follows the minute
	VECTOR(0x0909090900090500, 0x0909, X12) // how far each byte may differ from that
	VECTOR(0x0908070605040201, 0, X13)      // where its digits are
	MOVQ    r+72(FP), AX
	VMOVDQU stampReader_date(AX), X14       // and the clock
	VMOVQ   stampReader_keep(AX), X7
	MOVQ    stampReader_minute(AX), R11
	LEAQ    keepFirst<>+13(SB), R12

row:
	LOAD(32)
	SUBQ  $19, CX
	CMPQ  CX, $8
	JA    done
	XORL  DX, DX
	CMPB  18(AX)(CX*1), $0x5a // Z
	SETEQ DX
	SUBQ  DX, CX              // the point and the places
	CMPQ  CX, $7
	JA    done
	CMPL  CX, $1
	JEQ   done

	NEGQ     CX
	VPXOR    16(AX), X11, X0
	VPAND    (R12)(CX*1), X0, X0
	VPSUBUSB X12, X0, X1
	VPXOR    (AX), X14, X2
	VPOR     X2, X1, X1
	VPTEST   X1, X1
	JNZ      done
	VPSHUFB  X13, X0, X0
	VPAND    X7, X0, X0
	PACK
	VMOVD    X0, AX
	ADDQ     R11, AX
	MOVQ     AX, (DI)(R10*1)
	INCQ     BX
	CMPQ     BX, R9
	JB       row

done:
	MOVQ BX, ret+80(FP)
	RET
