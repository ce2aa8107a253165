//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "spell_amd64.h"

DATA spelling<>+0(SB)/8, $0x0706050403020100  // ascending
DATA spelling<>+8(SB)/8, $0x0b030a0209010800  // the first halves of two vectors, interleaved
DATA spelling<>+16(SB)/8, $0x0f070e060d050c04 // the second halves
DATA spelling<>+24(SB)/8, $0x0901000008000000 // two words of each, in the upper halves of two slots
GLOBL spelling<>(SB), RODATA|NOPTR, $32

#define WORDS(word, Z) MOVQ $(word), AX; VPBROADCASTQ AX, Z

// BEGIN does JOB, and sets BX to the first row. Z15 has the address of each slot.
#define BEGIN(slotBits) \
	JOB;                                  \
	XORL         BX, BX;                  \
	VPMOVZXBD    spelling<>(SB), Y12;     \
	VPMOVZXBQ    spelling<>+8(SB), Z13;   \
	VPMOVZXBQ    spelling<>+16(SB), Z14;  \
	VPMOVZXDQ    Y12, Z15;                \
	VPSLLQ       $slotBits, Z15, Z15;     \
	VPBROADCASTQ R8, Z0;                  \
	VPADDQ       Z0, Z15, Z15;            \
	WORDS(8<<slotBits, Z16);              \
	DIVISORS(Z17, Z18, Z19, Z20, Z21, Z22); \
	WORDS(0x3030303030303030, Z23)

// LOAD sets Z0 to the next values, and K7 to those that exist. It gathers them only if they are not neighbours.
#define LOAD \
	MOVQ         CX, DX;                  \
	SUBQ         BX, DX;                  \
	MOVL         $0xff, AX;               \
	CMPQ         DX, $8;                  \
	CMOVQGT      AX, DX;                  \
	BZHIL        DX, AX, AX;              \
	KMOVB        AX, K7;                  \
	VMOVDQU32.Z  (R9)(BX*4), K7, Y1;      \
	VPBROADCASTD X1, Y2;                  \
	VPADDD       Y12, Y2, Y2;             \
	VPCMPD       $4, Y1, Y2, K7, K1;      \
	KORTESTB     K1, K1;                  \
	JNZ          gather;                  \
	MOVL         (R9)(BX*4), AX;          \
	VMOVDQU64.Z  (SI)(AX*8), K7, Z0;      \
	JMP          loaded;                  \
gather:                                   \
	KMOVB        K7, K1;                  \
	VPXORQ       Z0, Z0, Z0;              \
	VPGATHERDQ   (SI)(Y1*8), K1, Z0;      \
loaded:

#define UNPACK(Z) UNPACK_WITH(Z, Z10, Z11, VPORQ, Z17, Z18, Z19, Z20, Z21, Z22)

#define INTERLEAVE(even, odd, to) \
	VMOVDQA64 even, Z10;      \
	VPERMT2Q  odd, Z13, Z10;  \
	VPERMT2Q  odd, Z14, even; \
	VMOVDQU64 Z10, (to);      \
	VMOVDQU64 even, 64(to)

// END stores the texts, and goes on unless K7 lacks a value. They need no write barrier, as the caller holds the room.
#define END(addresses, sizes, slotBits, result) \
	INTERLEAVE(addresses, sizes, DI); \
	ADDQ   $128, DI;                  \
	ADDQ   $(8<<slotBits), R8;        \
	VPADDQ Z16, Z15, Z15;             \
	KMOVB  K7, AX;                    \
	INCL   AX;                        \
	TZCNTL AX, AX;                    \
	CMPL   AX, $8;                    \
	JB     last;                      \
	ADDQ   $8, BX;                    \
	CMPQ   BX, CX;                    \
	JB     values;                    \
	XORL   AX, AX;                    \
last:                                 \
	ADDQ   AX, BX;                    \
	MOVQ   BX, result;                \
	VZEROUPPER

// ZEROS sets out to the number of zero bits below the lowest one of each word of Z.
#define ZEROS(out, Z) VPSUBQ Z24, Z, out; VPANDNQ out, Z, out; VPOPCNTQ out, out

// func spellIntsAVX512(job *spelling) int
TEXT ·spellIntsAVX512(SB), NOSPLIT, $0-16
	BEGIN(4)
	WORDS(1, Z24)
	WORDS(999999999999999, Z25)
	WORDS(10999999999999999, Z26)
	WORDS(0x3e45798ee2308c3a, Z27) // 1e-8
	WORDS(100000000, Z28)
	WORDS(1<<56, Z29)
	WORDS(16, Z30)
	WORDS(0x2d^0x30, Z31)          // makes a minus of a zero

values:
	LOAD
	VPCMPUQ  $5, Z28, Z0, K1
	KORTESTB K1, K1
	JNZ      long
	UNPACK(Z0)
	VPORQ    Z29, Z0, Z2
	ZEROS(Z3, Z2)
	VPSRLQ   $3, Z3, Z3
	VPSRLQ   $1, Z30, Z2
	VPADDQ   Z2, Z3, Z3
	VPXORQ   Z1, Z1, Z1

	// Z1 and Z0 have sixteen digits, of which Z3 tells how many to skip.
store:
	VPXORQ Z23, Z0, Z0
	VPXORQ Z23, Z1, Z1
	INTERLEAVE(Z1, Z0, R8)
	VPSUBQ Z3, Z30, Z4
	VPADDQ Z15, Z3, Z3
	END(Z3, Z4, 4, ret+8(FP))
	RET

	// The quotient by 1e8 is taken in floats, and is at most one too small or too large.
long:
	VPADDQ     Z25, Z0, Z1
	VPCMPUQ    $1, Z26, Z1, K7, K7
	VPMOVQ2M   Z0, K2
	KANDB      K7, K2, K2          // so that even the texts of no use point into the room
	VPABSQ     Z0, Z0
	VCVTQQ2PD  Z0, Z1
	VMULPD     Z27, Z1, Z1
	VCVTTPD2QQ Z1, Z1
	VPMULUDQ   Z28, Z1, Z2
	VPSUBQ     Z2, Z0, Z0
	VPMOVQ2M   Z0, K3
	VPCMPQ     $5, Z28, Z0, K4
	VPADDQ     Z28, Z0, K3, Z0
	VPSUBQ     Z24, Z1, K3, Z1
	VPSUBQ     Z28, Z0, K4, Z0
	VPADDQ     Z24, Z1, K4, Z1
	VPTESTNMQ  Z1, Z1, K3
	UNPACK(Z0)
	UNPACK(Z1)
	VPORQ      Z29, Z0, Z2
	ZEROS(Z4, Z2)
	ZEROS(Z3, Z1)
	VPADDQ     Z4, Z3, K3, Z3
	VPSRLQ     $3, Z3, Z3
	VPSUBQ     Z24, Z3, K2, Z3
	VPSLLQ     $3, Z3, Z2
	VPSLLVQ    Z2, Z31, Z4
	VPXORQ     Z4, Z1, K2, Z1
	VPSLLQ     $2, Z30, Z4
	VPSUBQ     Z4, Z2, Z2
	VPSLLVQ    Z2, Z31, Z4
	VPXORQ     Z4, Z0, K2, Z0
	JMP        store

// SLOTS stores two timestamps: the minute in Z24, and then their words of Z0 and Z1.
#define SLOTS(n) \
	VPERMI2Q  Z1, Z0, Z2;    \
	VMOVDQA64 Z24, K6, Z2;   \
	VMOVDQU64 Z2, (64*n)(R8); \
	VPADDQ    Z5, Z3, Z3;    \
	VMOVDQA64 Z3, Z2

// func spellTimestampsAVX512(job *spelling, p *Printer) int
TEXT ·spellTimestampsAVX512(SB), NOSPLIT, $0-24
	BEGIN(5)
	MOVQ            p+8(FP), DX
	VBROADCASTI32X4 Printer_date(DX), Z24   // and the clock
	VPBROADCASTQ    Printer_minute(DX), Z25
	MOVQ            Printer_zone(DX), AX
	ADDQ            $19, AX
	VPBROADCASTQ    AX, Z26                 // the size without a fraction
	WORDS(60000000, Z27)
	WORDS(SECONDS, Z28)
	WORDS(FIRST_WORD, Z29)
	WORDS(LAST_WORD, Z30)
	WORDS(NO_FRACTION, Z31)
	WORDS(NO_MICROS, Z23)
	WORDS(2, Z5)
	WORDS(3, Z6)
	WORDS(4, Z7)
	VPMOVZXBQ       spelling<>+24(SB), Z8
	MOVL            $0x33, AX
	KMOVB           AX, K6

values:
	LOAD
	VPSUBQ     Z25, Z0, Z0
	VPCMPUQ    $1, Z27, Z0, K7, K7
	UNPACK(Z0)
	VPSRLQ     $16, Z0, Z2
	VPSRLQ     $40, Z0, Z3
	VPTESTMQ   Z2, Z2, K2          // it has a fraction
	VPTESTMQ   Z3, Z3, K3          // and microseconds
	VMOVDQA64  Z26, Z4
	VPADDQ     Z7, Z4, K2, Z4
	VPADDQ     Z6, Z4, K3, Z4
	VPSRLQ     $48, Z0, Z1
	VPORQ      Z30, Z1, Z1
	VPSLLQ     $32, Z2, Z2
	VPSLLQ     $8, Z0, Z0
	VPTERNLOGQ $0xea, Z2, Z28, Z0
	VPORQ      Z29, Z0, Z0
	KNOTB      K2, K2
	KNOTB      K3, K3
	VPXORQ     Z31, Z0, K2, Z0
	VPXORQ     Z23, Z0, K3, Z0
	VMOVDQA64  Z8, Z2
	VMOVDQA64  Z8, Z3
	SLOTS(0); SLOTS(1); SLOTS(2); SLOTS(3)
	VMOVDQA64  Z15, Z3
	END(Z3, Z4, 5, ret+16(FP))
	RET
