//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "avx512_amd64.h"

// FIRST_ID sets id to that of the first entry of a line with the hash in Z0, or to None. K7 has HASH_LANES.
#define FIRST_ID(l, id) \
	VMOVDQU32     (l), Z1;        \
	VPCMPEQD      Z1, Z0, K7, K1; \
	KSHIFTRW      $1, K1, K1;     \
	VPCOMPRESSD.Z Z1, K1, Z1;     \
	VMOVD         X1, id

TEXT ·locateAVX512(SB), NOSPLIT, $0-96
	MOVQ x+0(FP), AX
	MOVQ index_buckets(AX), R8
	MOVQ segment_readable(R8), R8
	MOVQ index_directory(AX), R9
	MOVL index_shift(AX), R10
	MOVQ hashes_base+8(FP), DI
	MOVQ lines_base+32(FP), R11
	MOVQ encoded_base+64(FP), SI
	MOVQ $const_golden, R12
	MOVQ seed+56(FP), R13
	ADDQ R12, R13
	XORL BX, BX
	JMP  more

row:
	MOVQ seed+56(FP), DX
	MOVQ width+88(FP), CX
	SUBQ $2, CX
	JL   odd

pair:
	XORQ  (SI), DX
	MOVQ  8(SI), AX
	XORQ  R13, AX
	MULXQ AX, AX, DX
	XORQ  AX, DX
	ADDQ  $16, SI
	SUBQ  $2, CX
	JGE   pair
	INCQ  CX
	JNZ   spread

odd:
	XORQ  (SI), DX
	MULXQ R13, AX, DX
	XORQ  AX, DX
	ADDQ  $8, SI

spread:
	MOVQ  DX, AX
	SHRQ  $32, AX
	XORQ  AX, DX
	IMULQ R12, DX
	SHRQ  $32, DX
	MOVL  DX, (DI)(BX*4)
	SHRXQ R10, DX, AX
	MOVL  (R9)(AX*4), AX
	PAGE(R8, AX, CX, absent)

located:
	LINE(DX, CX)
	PREFETCHT0 (CX)
	MOVQ       CX, (R11)(BX*8)
	INCQ       BX

more:
	CMPQ BX, hashes_len+16(FP)
	JL   row
	RET

absent:
	LEAQ ·blankPage(SB), CX
	JMP  located

TEXT ·guessAVX512(SB), NOSPLIT, $0-128
	MOVQ         t+0(FP), R8
	MOVQ         Table_segment(R8), R9
	MOVQ         segment_writable(R9), R9
	MOVL         Table_width(R8), R15
	VPBROADCASTQ R15, X7
	MOVQ         hashes_base+8(FP), SI
	MOVQ         lines_base+32(FP), R10
	MOVQ         block_base+56(FP), R11
	MOVQ         ids_base+80(FP), R12
	MOVQ         records_base+104(FP), R13
	MOVL         $HASH_LANES, AX
	KMOVW        AX, K7
	XORL         BX, BX
	JMP          more

row:
	MOVQ         (R10)(BX*8), DI
	VPBROADCASTD (SI)(BX*4), Z0
	FIRST_ID(DI, DX)
	CMPL         DX, $1
	SBBL         AX, AX
	TESTB        AX, OVERFLOWS(DI) // one branch, which is seldom taken however many keys are new
	JNZ          displaced

guessed:
	RECORD(R8, R9, DX, CX, absent)

found:
	PREFETCHT0 (CX)
	PREFETCHT0 (CX)(R15*4)
	PREFETCHT0 -1(CX)(R15*8)
	MOVL       (R11)(BX*4), AX
	FOUND(R12, R13, AX, DX, CX)
	INCQ       BX

more:
	CMPQ BX, block_len+64(FP)
	JL   row
	VZEROUPPER
	RET

displaced:
	MOVL (SI)(BX*4), AX
	INCL AX
	TESTL $(const_linesInPage-1), AX
	JZ   guessed // the next line is the page's first
	ADDQ $64, DI
	FIRST_ID(DI, DX)
	JMP  guessed

absent:
	XORL DX, DX
	LEAQ ·blankPage(SB), CX
	JMP  found

// COMPARE lists the rows whose keys differ from those of their records, in vectors of some lanes.
#define COMPARE(loop, lanes, V) \
	LAST_LANES(R8, lanes, K7);                \
loop:                                         \
	MOVL        (R11)(BX*4), AX;              \
	CMPL        (R12)(AX*4), $1;              \
	SBBL        DX, DX;                       \
	LEAQ        (AX)(AX*2), AX;               \
	MOVQ        (R13)(AX*8), AX;              \
	LEAQ        (SI)(R8*8), SI;               \
	VMOVDQU64.Z -(8*lanes)(SI), K7, V;        \
	VPCMPUQ     $4, -(8*lanes)(AX)(R9*8), V, K7, K1; \
	KMOVB       K1, AX;                       \
	MOVL        R10, Map_missed(DI)(CX*4);    \
	ORL         AX, DX;                       \
	NEGL        DX;                           \
	ADCL        $0, CX;                       \
	INCL        R10;                          \
	INCQ        BX;                           \
	CMPQ        BX, R15;                      \
	JL          loop;                         \
	JMP         compared

TEXT ·misguessedAVX512(SB), NOSPLIT, $0-96
	MOVQ  m+0(FP), DI
	MOVQ  Map_keys(DI), AX
	MOVQ  (Rows_layout+layout_end)(AX), R9
	MOVQ  R9, R8
	SUBQ  (Rows_layout+layout_start)(AX), R8
	MOVQ  start+8(FP), R10
	MOVQ  R10, SI
	IMULQ R8, SI
	SHLQ  $3, SI
	ADDQ  Rows_encoded(AX), SI
	MOVQ  block_base+16(FP), R11
	MOVQ  block_len+24(FP), R15
	MOVQ  ids_base+40(FP), R12
	MOVQ  records_base+64(FP), R13
	XORL  BX, BX
	XORL  CX, CX
	CMPQ  R8, $4
	JG    wide
	CMPQ  R8, $2
	JG    middle
	COMPARE(twoLanes, 2, X0)

middle:
	COMPARE(fourLanes, 4, Y0)

wide:
	COMPARE(eightLanes, 8, Z0)

compared:
	MOVQ CX, ret+88(FP)
	VZEROUPPER
	RET

// DI has the map, R8 its table and R9 that one's segment. For the row at hand, BX has its place in the batch, Z2 its key,
// CX its hash, R10 its bucket, R11 that one's page, DX its ID and R12 the end of its record.
TEXT ·settleAVX512(SB), NOSPLIT, $8-112
	MOVQ         m+0(FP), DI
	MOVQ         Map_keys(DI), SI
	MOVQ         Rows_table(SI), R8
	MOVQ         Table_segment(R8), R9
	MOVL         Table_width(R8), DX
	VPBROADCASTQ DX, X7
	MOVL         $const_lanes, AX
	CMPL         DX, AX
	CMOVLGT      AX, DX
	LAST_LANES(DX, 8, K5)
	MOVQ         (Rows_layout+layout_end)(SI), DX
	SUBQ         (Rows_layout+layout_start)(SI), DX
	MOVQ         DX, width-8(SP)
	LAST_LANES(DX, 8, K6)
	KMOVB        (Rows_layout+layout_lengthLanes)(SI), K4
	MOVQ         Rows_encoded(SI), SI
	MOVL         $HASH_LANES, AX
	KMOVW        AX, K7
	MOVQ         $const_isLong, AX
	VPBROADCASTQ AX, Z3
	VPXOR        X4, X4, X4
	XORL         R15, R15
	JMP          more

row:
	MOVQ         missed_base+8(FP), AX
	MOVL         (AX)(R15*4), BX
	LEAQ         1(BX), AX
	IMULQ        width-8(SP), AX
	VMOVDQU64.Z  -64(SI)(AX*8), K6, Z2
	VPCMPUQ      $5, Z3, Z2, K4, K1
	KORTESTB     K1, K1
	JNZ          stop
	MOVQ         Map_hashes(DI), AX
	MOVL         (AX)(BX*4), CX
	VPBROADCASTD CX, Z0
	MOVL         (Map_index+index_shift)(DI), AX
	SHRXQ        AX, CX, AX
	MOVQ         (Map_index+index_directory)(DI), R10
	MOVL         (R10)(AX*4), R10
	MOVQ         (Map_index+index_buckets)(DI), AX
	MOVQ         segment_writable(AX), AX
	PAGE(AX, R10, R11, stop)
	MOVL         CX, R13

search:
	MOVQ     R11, R12
	LINE(R13, R12)
	VPCMPEQD (R12), Z0, K7, K1
	KMOVW    K1, AX
	TESTL    AX, AX
	JNZ      candidate
	CMPB     OVERFLOWS(R12), $0
	JEQ      new
	INCL     R13
	MOVL     R13, AX
	SUBL     CX, AX
	CMPL     AX, $const_linesInPage
	JB       search
	JMP      stop

candidate:
	TZCNTL   AX, AX
	MOVL     -4(R12)(AX*4), DX
	TESTL    DX, DX
	JZ       stop // an empty slot has the hash 0
	MOVQ     segment_writable(R9), R13
	RECORD(R8, R13, DX, R12, stop)
	MOVL     Table_width(R8), AX
	VPCMPUQ  $4, -64(R12)(AX*8), Z2, K6, K1
	KORTESTB K1, K1
	JNZ      stop
	MOVQ     sel_base+32(FP), AX
	MOVL     (AX)(BX*4), BX
	JMP      settled

	// Nothing changes until it is certain that the bucket need not split, and that there is a record.
new:
	MOVQ (Map_index+index_shapes+Array_pages)(DI), AX
	MOVQ segment_writable(AX), AX
	MOVL R10, DX
	SHRL $10, DX
	PAGE(AX, DX, DX, stop)
	ANDL $(const_pageWords-1), R10
	LEAQ (DX)(R10*8), R10
	CMPW (R10), $const_mostSlots
	JAE  stop
	MOVQ segment_writable(R9), R13
	MOVQ (segment_numbers+8*const_tableFree)(R9), R12
	DECQ R12
	JL   unused
	MOVQ (Table_removed+Array_pages)(R8), AX
	MOVQ segment_readable(AX), AX
	MOVL R12, DX
	SHRL $10, DX
	PAGE(AX, DX, DX, stop)
	ANDL $(const_pageWords-1), R12
	MOVL (DX)(R12*8), DX
	RECORD(R8, R13, DX, R12, stop)
	DECQ (segment_numbers+8*const_tableFree)(R9)
	JMP  taken

unused:
	MOVL  (segment_numbers+8*const_tableNext)(R9), DX
	MOVL  Table_placeMask(R8), AX
	ANDL  DX, AX
	JZ    stop
	INCL  AX
	IMULL Table_width(R8), AX
	CMPL  AX, $const_pageWords
	JA    stop
	RECORD(R8, R13, DX, R12, stop)
	INCQ  (segment_numbers+8*const_tableNext)(R9)

taken:
	INCQ (segment_numbers+8*const_tableLen)(R9)
	INCQ (R10)
	MOVL Table_width(R8), AX
	LEAQ -64(R12)(AX*8), R10
	MOVQ R12, AX
	JMP  cleared

clear:
	VMOVDQU64 Z4, (AX)
	ADDQ      $64, AX

cleared:
	CMPQ      AX, R10
	JB        clear
	VMOVDQU64 Z2, K5, (R10)
	MOVL      CX, R13

place:
	MOVQ  R11, R10
	LINE(R13, R10)
	MOVQ  CONTROL(R10), AX
	ANDNQ tagBits<>(SB), AX, AX
	JNZ   placed
	CMPB  OVERFLOWS(R10), $0xFF
	ADCB  $0, OVERFLOWS(R10)
	INCL  R13
	JMP   place

placed:
	TZCNTQ AX, AX
	ANDL   $0x38, AX
	MOVL   CX, R13
	SHLQ   $32, R13
	ORQ    DX, R13
	MOVQ   R13, (R10)(AX*1)
	SHRL   $7, CX
	ORL    $0x80, CX
	MOVBLZX CX, CX
	SHLXQ  AX, CX, CX
	ORQ    CX, CONTROL(R10)
	MOVQ   sel_base+32(FP), AX
	MOVL   (AX)(BX*4), BX
	MOVQ   Map_added(DI), AX
	MOVQ   (Map_added+8)(DI), CX
	MOVL   BX, (AX)(CX*4)
	INCQ   (Map_added+8)(DI)

settled:
	MOVQ ids_base+56(FP), R10
	MOVQ records_base+80(FP), R11
	FOUND(R10, R11, BX, DX, R12)
	INCQ R15

more:
	CMPQ R15, missed_len+16(FP)
	JL   row

stop:
	MOVQ R15, done+104(FP)
	VZEROUPPER
	RET

DATA  tagBits<>+0(SB)/8, $(0x80*const_eachSlot)
GLOBL tagBits<>(SB), RODATA|NOPTR, $8

TEXT ·eraseAVX512(SB), NOSPLIT, $0-64
	MOVQ  x+0(FP), AX
	MOVQ  index_buckets(AX), R8
	MOVQ  segment_writable(R8), R8
	MOVQ  index_directory(AX), R9
	MOVL  index_shift(AX), R10
	MOVQ  (index_shapes+Array_pages)(AX), R11
	MOVQ  segment_writable(R11), R11
	MOVQ  hashes_base+8(FP), SI
	MOVQ  ids_base+32(FP), DI
	MOVL  $0x1555, AX // the lanes with IDs
	KMOVW AX, K7
	XORL  BX, BX
	JMP   more

row:
	MOVL         (SI)(BX*4), DX
	SHRXQ        R10, DX, AX
	MOVL         (R9)(AX*4), R12
	PAGE(R8, R12, CX, stop)
	MOVL         R12, AX
	SHRL         $10, AX
	PAGE(R11, AX, R13, stop)
	VPBROADCASTD (DI)(BX*4), Z0
	MOVQ         CX, R15
	LINE(DX, R15)
	VPCMPEQD     (R15), Z0, K7, K1
	KMOVW        K1, AX
	TZCNTL       AX, AX
	JCS          displaced

erase:
	MOVQ $0, (R15)(AX*4)
	SHRL $1, AX
	MOVB $0, CONTROL(R15)(AX*1)
	ANDL $(const_pageWords-1), R12
	DECQ (R13)(R12*8)
	INCQ BX

more:
	CMPQ BX, hashes_len+16(FP)
	JL   row

stop:
	MOVQ BX, done+56(FP)
	VZEROUPPER
	RET

displaced:
	CMPB     OVERFLOWS(R15), $0xFF
	SBBB     $0, OVERFLOWS(R15)
	INCL     DX
	MOVQ     CX, R15
	LINE(DX, R15)
	VPCMPEQD (R15), Z0, K7, K1
	KMOVW    K1, AX
	TZCNTL   AX, AX
	JCS      displaced
	JMP      erase
