//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "kernels_amd64.h"

// FIRST_ID sets id to that of the first entry of a line with the hash in Y0, or to None.
#define FIRST_ID(l, id) \
	FIRST_SLOT(l, HASHES);        \
	MOVL (l)(AX*8), id;           \
	CMPL AX, $const_slotsInLine;  \
	SBBL AX, AX;                  \
	ANDL AX, id

TEXT ·locateAVX2(SB), NOSPLIT, $0-96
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

TEXT ·guessAVX2(SB), NOSPLIT, $0-128
	MOVQ         t+0(FP), R8
	MOVQ         Table_segment(R8), R9
	MOVQ         segment_writable(R9), R9
	MOVL         Table_width(R8), R15
	TWICE(R15)
	MOVQ         hashes_base+8(FP), SI
	MOVQ         lines_base+32(FP), R10
	MOVQ         block_base+56(FP), R11
	MOVQ         ids_base+80(FP), R12
	MOVQ         records_base+104(FP), R13
	XORL         BX, BX
	JMP          more

row:
	MOVQ         (R10)(BX*8), DI
	VPBROADCASTD (SI)(BX*4), Y0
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

// COMPARE lists the rows whose keys differ from those of their records, by the first and the last size bytes of each.
#define COMPARE(loop, size, MOV, A, B, C) \
loop:                                  \
	MOVL    (R11)(BX*4), AX;           \
	CMPL    (R12)(AX*4), $1;           \
	SBBL    DX, DX;                    \
	LEAQ    (AX)(AX*2), AX;            \
	MOVQ    (R13)(AX*8), AX;           \
	MOV     (SI), A;                   \
	MOV     (AX)(R14*8), C;            \
	VPXOR   C, A, A;                   \
	LEAQ    (SI)(R8*8), SI;            \
	MOV     -size(SI), B;              \
	MOV     -size(AX)(R9*8), C;        \
	VPXOR   C, B, B;                   \
	VPOR    B, A, A;                   \
	MOVL    R10, Map_missed(DI)(CX*4); \
	VPTEST  A, A;                      \
	CMOVLNE R15, DX;                   \
	NEGL    DX;                        \
	ADCL    $0, CX;                    \
	INCL    R10;                       \
	INCQ    BX;                        \
	CMPQ    BX, R15;                   \
	JL      loop;                      \
	JMP     compared

TEXT ·misguessedAVX2(SB), NOSPLIT, $0-96
	MOVQ  m+0(FP), DI
	MOVQ  Map_keys(DI), AX
	MOVQ  (Rows_layout+layout_end)(AX), R9
	MOVQ  (Rows_layout+layout_start)(AX), R14
	MOVQ  R9, R8
	SUBQ  R14, R8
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
	CMPQ  R8, $1
	JG    middle
	COMPARE(oneWord, 8, VMOVQ, X0, X1, X2)

middle:
	COMPARE(upToFour, 16, VMOVDQU, X0, X1, X2)

wide:
	COMPARE(upToEight, 32, VMOVDQU, Y0, Y1, Y2)

compared:
	MOVQ CX, ret+88(FP)
	VZEROUPPER
	RET

// DI has the map, R8 its table, R9 that one's segment and R14 the width of a key. For the row at hand, BX has its place in
// the batch, SI its key, CX its hash, R10 its bucket, R11 that one's page, DX its ID and R12 its record.
TEXT ·settleAVX2(SB), NOSPLIT, $8-112
	MOVQ m+0(FP), DI
	MOVQ Map_keys(DI), SI
	MOVQ Rows_table(SI), R8
	MOVQ Table_segment(R8), R9
	MOVL Table_width(R8), DX
	TWICE(DX)
	MOVQ (Rows_layout+layout_end)(SI), R14
	MOVQ (Rows_layout+layout_start)(SI), AX
	SUBQ AX, R14
	SHLQ $3, AX
	MOVQ AX, keyOffset-8(SP)
	XORL R15, R15
	JMP  more

row:
	MOVQ    missed_base+8(FP), AX
	MOVL    (AX)(R15*4), BX
	MOVQ    Map_keys(DI), AX
	MOVQ    BX, SI
	IMULQ   R14, SI
	SHLQ    $3, SI
	ADDQ    Rows_encoded(AX), SI
	MOVBLZX (Rows_layout+layout_lengthLanes)(AX), DX
	TESTL   DX, DX
	JZ      short

length:
	TZCNTL DX, AX
	ADDQ   R14, AX
	CMPB   (7-8*const_lanes)(SI)(AX*8), $LONG
	JEQ    stop
	BLSRL  DX, DX
	JNZ    length

short:
	MOVQ         Map_hashes(DI), AX
	MOVL         (AX)(BX*4), CX
	VPBROADCASTD (AX)(BX*4), Y0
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
	FIRST_SLOT(R12, HASHES)
	CMPL     AX, $const_slotsInLine
	JB       candidate
	CMPB     OVERFLOWS(R12), $0
	JEQ      new
	INCL     R13
	MOVL     R13, AX
	SUBL     CX, AX
	CMPL     AX, $const_linesInPage
	JB       search
	JMP      stop

candidate:
	MOVL  (R12)(AX*8), DX
	TESTL DX, DX
	JZ    stop // an empty slot has the hash 0
	MOVQ  segment_writable(R9), R13
	RECORD(R8, R13, DX, R12, stop)
	MOVQ  keyOffset-8(SP), R10
	ADDQ  R12, R10
	MOVQ  R14, AX

word:
	MOVQ -8(SI)(AX*8), R13
	CMPQ R13, -8(R10)(AX*8)
	JNE  stop
	DECQ AX
	JNZ  word
	MOVQ sel_base+32(FP), AX
	MOVL (AX)(BX*4), BX
	JMP  settled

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
	MOVL Table_width(R8), R10
	LEAQ ·blankPage(SB), R13
	COPY(R13, R12, R10, clear, cleared)
	MOVQ keyOffset-8(SP), R10
	ADDQ R12, R10
	COPY(SI, R10, R14, fill, filled)
	MOVL CX, R13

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

TEXT ·eraseAVX2(SB), NOSPLIT, $0-64
	MOVQ  x+0(FP), AX
	MOVQ  index_buckets(AX), R8
	MOVQ  segment_writable(R8), R8
	MOVQ  index_directory(AX), R9
	MOVL  index_shift(AX), R10
	MOVQ  (index_shapes+Array_pages)(AX), R11
	MOVQ  segment_writable(R11), R11
	MOVQ  hashes_base+8(FP), SI
	MOVQ  ids_base+32(FP), DI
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
	VPBROADCASTD (DI)(BX*4), Y0

search:
	MOVQ CX, R15
	LINE(DX, R15)
	FIRST_SLOT(R15, IDS)
	CMPL AX, $const_slotsInLine
	JEQ  displaced
	MOVQ $0, (R15)(AX*8)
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
	CMPB OVERFLOWS(R15), $0xFF
	SBBB $0, OVERFLOWS(R15)
	INCL DX
	JMP  search
