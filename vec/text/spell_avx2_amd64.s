//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "spell_amd64.h"

#define WORDS(word, Y) MOVQ $(word), AX; VMOVQ AX, X0; VPBROADCASTQ X0, Y

#define CONSTANT(name, word) \
	DATA  name<>+0(SB)/8, $(word);  \
	DATA  name<>+8(SB)/8, $(word);  \
	DATA  name<>+16(SB)/8, $(word); \
	DATA  name<>+24(SB)/8, $(word); \
	GLOBL name<>(SB), RODATA|NOPTR, $32

CONSTANT(seconds, SECONDS)
CONSTANT(firstWord, FIRST_WORD)
CONSTANT(lastWord, LAST_WORD)
CONSTANT(noFraction, NO_FRACTION)
CONSTANT(noMicros, NO_MICROS)

// BEGIN does JOB, and sets CX to the start of the last group of rows and BX to the first.
// Y9 has the address of each slot, and Y8 how far those move.
#define BEGIN(slotBits) \
	DIVISORS(Y10, Y11, Y12, Y13, Y14, Y15); \
	WORDS(4<<slotBits, Y8);                 \
	JOB;                                    \
	VPBROADCASTQ spelling_room(AX), Y0;     \
	MOVL         $0x03020100, AX;           \
	VMOVD        AX, X9;                    \
	VPMOVZXBQ    X9, Y9;                    \
	VPSLLQ       $slotBits, Y9, Y9;         \
	VPADDQ       Y0, Y9, Y9;                \
	SUBQ         $4, CX;                    \
	XORL         BX, BX

#define VALUE(n, R) MOVL (4*n)(R9)(BX*4), R; MOVQ (SI)(R*8), R

// LOAD sets Y0 to the next four values less R12, if there are four and each is then below R13. They go in the order 0 2 1 3,
// which interleaving undoes.
#define LOAD \
	CMPQ        BX, CX;           \
	JG          done;             \
	VALUE(0, AX); VALUE(2, DX); VALUE(1, R10); VALUE(3, R11); \
	CHECK(AX); CHECK(DX); CHECK(R10); CHECK(R11);             \
	VMOVQ       AX, X0;           \
	VPINSRQ     $1, DX, X0, X0;   \
	VMOVQ       R10, X1;          \
	VPINSRQ     $1, R11, X1, X1;  \
	VINSERTI128 $1, X1, Y0, Y0;   \
	UNPACK_WITH(Y0, Y1, Y2, VPOR, Y10, Y11, Y12, Y13, Y14, Y15)

#define CHECK(R) SUBQ R12, R; CMPQ R, R13; JAE done

// END stores the texts, and goes on. They need no write barrier, as the caller holds the room.
#define END(addresses, sizes, slotBits, result) \
	VPUNPCKLQDQ sizes, addresses, Y0; \
	VPUNPCKHQDQ sizes, addresses, Y1; \
	VMOVDQU     Y0, (DI);             \
	VMOVDQU     Y1, 32(DI);           \
	ADDQ        $64, DI;              \
	ADDQ        $(4<<slotBits), R8;   \
	VPADDQ      Y8, Y9, Y9;           \
	ADDQ        $4, BX;               \
	JMP         values;               \
done:                                 \
	MOVQ        BX, result;           \
	VZEROUPPER

// func spellIntsAVX2(job *spelling) int
TEXT ·spellIntsAVX2(SB), NOSPLIT, $0-16
	BEGIN(3)
	WORDS(const_zeros, Y7)
	WORDS(const_ones>>8, Y6) // the last digit is never skipped
	WORDS(8, Y5)
	XORL R12, R12
	MOVL $100000000, R13

values:
	LOAD
	VPOR     Y7, Y0, Y1
	VMOVDQU  Y1, (R8)
	VPXOR    Y2, Y2, Y2
	VPCMPEQB Y2, Y0, Y0
	VPCMPEQB Y1, Y1, Y1
	VPSUBQ   Y1, Y0, Y1 // the carry runs through the leading zeros
	VPANDN   Y0, Y1, Y0
	VPAND    Y6, Y0, Y0
	VPSADBW  Y2, Y0, Y0 // their number
	VPSUBQ   Y0, Y5, Y3
	VPADDQ   Y9, Y0, Y2
	END(Y2, Y3, 3, ret+8(FP))
	RET

// SLOTS stores two timestamps: the minute in X7, and then a half of Y.
#define SLOTS(X, Y, at) \
	VMOVDQU      X7, at(R8);      \
	VMOVDQU      X, (at+16)(R8);  \
	VMOVDQU      X7, (at+64)(R8); \
	VEXTRACTI128 $1, Y, (at+80)(R8)

// func spellTimestampsAVX2(job *spelling, p *Printer) int
TEXT ·spellTimestampsAVX2(SB), NOSPLIT, $0-24
	BEGIN(5)
	MOVQ         p+8(FP), DX
	VMOVDQU      Printer_date(DX), X7 // and the clock
	MOVQ         Printer_minute(DX), R12
	MOVL         $60000000, R13
	WORDS(26, Y6)
	VPBROADCASTQ Printer_zone(DX), Y0
	VPADDQ       Y0, Y6, Y6           // the size with all places

values:
	LOAD
	VPXOR       Y5, Y5, Y5
	VPSRLQ      $16, Y0, Y2
	VPSRLQ      $40, Y0, Y4
	VPCMPEQQ    Y5, Y2, Y3            // it has no fraction
	VPCMPEQQ    Y5, Y4, Y4            // no microseconds
	VPSRLQ      $48, Y0, Y1
	VPOR        lastWord<>(SB), Y1, Y1
	VPSLLQ      $32, Y2, Y2
	VPSLLQ      $8, Y0, Y0
	VPAND       seconds<>(SB), Y0, Y0
	VPOR        Y2, Y0, Y0
	VPOR        firstWord<>(SB), Y0, Y0
	VPAND       noFraction<>(SB), Y3, Y2
	VPAND       noMicros<>(SB), Y4, Y5
	VPXOR       Y2, Y0, Y0
	VPXOR       Y5, Y0, Y0
	VPUNPCKLQDQ Y1, Y0, Y2
	VPUNPCKHQDQ Y1, Y0, Y5
	SLOTS(X2, Y2, 0)
	SLOTS(X5, Y5, 32)
	VPSLLQ      $2, Y3, Y3
	VPSRLQ      $62, Y4, Y4
	VPADDQ      Y6, Y3, Y3            // four less
	VPSUBQ      Y4, Y3, Y3            // three less
	END(Y9, Y3, 5, ret+16(FP))
	RET
