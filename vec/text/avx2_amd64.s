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

// The 32 bytes at offset n keep the last n bytes of a vector.
DATA keepLast<>+32(SB)/8, $-1
DATA keepLast<>+40(SB)/8, $-1
DATA keepLast<>+48(SB)/8, $-1
DATA keepLast<>+56(SB)/8, $-1
GLOBL keepLast<>(SB), RODATA|NOPTR, $64

#define REPEAT(word, X) MOVQ $word, AX; VMOVQ AX, X; VPBROADCASTQ X, X
#define WIDE(word, X, Y) MOVQ $word, AX; VMOVQ AX, X; VPBROADCASTQ X, Y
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

// func fractionsAVX2(out []fraction, in []string, sel []int32, mark byte) bool
TEXT ·fractionsAVX2(SB), NOSPLIT, $0-81
	BEGIN
	VPBROADCASTQ X8, Y8
	VPBROADCASTQ X9, Y9
	VPBROADCASTQ X10, Y10
	WIDE(0x3030303030303030, X11, Y11)
	WIDE(0x0909090909090909, X12, Y12)
	MOVBLZX      mark+72(FP), AX
	VMOVD        AX, X13
	VPBROADCASTB X13, Y13
	LEAQ         keepLast<>(SB), R12
	MOVQ         $10000000000000000, R15
	MOVB         $1, ret+80(FP)

	// The text is loaded by its end, so that each digit is in its place but for the mark.
row:
	MOVL  (R8)(BX*4), R10
	ADDL  R10, R10
	MOVQ  (SI)(R10*8), AX
	MOVQ  8(SI)(R10*8), CX
	LEAQ  -1(CX), DX
	CMPQ  DX, $31
	JAE   unusual
	XORL  R13, R13
	CMPB  (AX), $0x2d
	SETEQ R13
	MOVL  R13, fraction_minus(DI)
	ADDQ  DX, AX                  // its last byte
	TESTL $(4096-32), AX
	JZ    unusual
	SUBL  R13, CX

	VMOVDQU   -31(AX), Y0
	VPCMPEQB  Y0, Y13, Y1
	VPMOVMSKB Y1, DX
	ORL       $1, DX
	BSRL      DX, DX
	XORL      $31, DX     // the bytes after the last mark
	XORL      R11, R11
	CMPL      DX, CX
	CMOVLCS   DX, R11
	SBBL      $0, CX      // the digits
	JLE       unusual
	MOVL      R11, fraction_places(DI)

	VMOVDQU   -32(AX), Y1
	VMOVDQU   (R12)(DX*1), Y2
	VPBLENDVB Y2, Y0, Y1, Y0
	VPXOR     Y11, Y0, Y0
	VPAND     (R12)(CX*1), Y0, Y0
	VPSUBUSB  Y12, Y0, Y1
	VPTEST    Y1, Y1
	JNZ       unusual

	VPMADDUBSW   Y8, Y0, Y0
	VPMADDWD     Y9, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSDW    X1, X0, X0
	VPMADDWD     X10, X0, X0 // four runs of eight digits
	VMOVQ        X0, AX
	RORQ         $32, AX
	CMPQ         AX, $1000
	JAE          unusual
	IMULQ        R15, AX
	VPEXTRQ      $1, X0, DX
	MOVL         DX, CX
	SHRQ         $32, DX
	IMULQ        $100000000, CX
	ADDQ         DX, AX
	ADDQ         CX, AX
	MOVQ         AX, fraction_digits(DI)

next:
	ADDQ $fraction__size, DI
	INCQ BX
	CMPQ BX, R9
	JB   row
	VZEROUPPER
	RET

unusual:
	MOVL $const_unusualPlaces, fraction_places(DI)
	MOVB $0, ret+80(FP)
	JMP  next

// MEMBERS sets a bit of DX for each of the 32 bytes at an address that is in the set.
#define MEMBERS(address) \
	VMOVDQU   address, Y0; \
	VPSRLW    $4, Y0, Y1;  \
	VPAND     Y10, Y1, Y1; \
	VPSHUFB   Y1, Y9, Y1;  \
	VPSHUFB   Y0, Y8, Y2;  \
	VPAND     Y1, Y2, Y1;  \
	VPAND     Y11, Y0, Y0; \
	VPADDUSB  Y12, Y1, Y1; \
	VPOR      Y0, Y1, Y1;  \
	VPMOVMSKB Y1, DX

// func findAVX2(out []int32, in []string, sel []int32, s *ByteSet) int
TEXT ·findAVX2(SB), NOSPLIT, $0-88
	MOVQ           out_base+0(FP), DI
	MOVQ           in_base+24(FP), SI
	MOVQ           sel_base+48(FP), R8
	MOVQ           sel_len+56(FP), R9
	MOVQ           s+72(FP), R12
	VBROADCASTI128 ByteSet_byLow(R12), Y8
	VPBROADCASTD   ByteSet_wide(R12), Y11
	WIDE(0x8040201008040201, X9, Y9)
	WIDE(0x0707070707070707, X10, Y10)
	WIDE(0x7f7f7f7f7f7f7f7f, X12, Y12)
	LEAQ           keepLast<>(SB), R12
	XORL           R13, R13                // rows found
	JMP            more

row:
	MOVL    (R8), R10
	ADDQ    $4, R8
	MOVL    R10, (DI)(R13*4)
	ADDL    R10, R10
	MOVQ    (SI)(R10*8), AX
	MOVQ    8(SI)(R10*8), CX
	XORL    R11, R11
	TESTQ   CX, CX
	CMOVQEQ R12, AX          // an empty text may point anywhere
	CMPQ    CX, $32
	JBE     last

block:
	MEMBERS((AX))
	ORL  DX, R11
	ADDQ $32, AX
	SUBQ $32, CX
	CMPQ CX, $32
	JA   block

last:
	LEAL  32(AX), DX
	TESTL $(4096-32), DX
	JZ    pageEnd
	MEMBERS((AX))
	BZHIL CX, DX, DX

count:
	ORL  DX, R11
	NEGL R11
	ADCQ $0, R13

more:
	DECQ R9
	JGE  row
	VZEROUPPER
	MOVQ R13, ret+80(FP)
	RET

pageEnd:
	MEMBERS(-32(AX)(CX*1))
	SHLXQ CX, DX, DX
	SHRQ  $32, DX
	JMP   count

// func keepWideAVX2(dst, blocks []byte) int
TEXT ·keepWideAVX2(SB), NOSPLIT, $0-56
	MOVQ dst_base+0(FP), DI
	MOVQ blocks_base+24(FP), SI
	MOVQ blocks_len+32(FP), CX
	XORL BX, BX
	XORL DX, DX                 // 1 if the last byte was not ASCII
	JMP  more

block:
	VMOVDQU   (SI), Y0
	VMOVDQU   Y0, (DI)(BX*1)
	VPMOVMSKB Y0, AX
	LEAQ      32(BX), R8
	ORL       AX, DX
	CMOVQNE   R8, BX
	SHRL      $31, AX
	MOVL      AX, DX
	ADDQ      $32, SI

more:
	SUBQ $32, CX
	JGE  block
	VZEROUPPER
	MOVQ BX, ret+48(FP)
	RET
