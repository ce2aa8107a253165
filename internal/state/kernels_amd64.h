// TWICE sets both words of X7 to n.
#define TWICE(n) VMOVQ n, X7; VPBROADCASTQ X7, X7

// COPY copies n words, at least one, with moves that may overlap. It changes AX and Y1, and needs two labels.
#define COPY(from, to, n, vector, copied) \
	MOVQ    n, AX;            \
	SUBQ    $4, AX;           \
	JGE     vector;           \
	VMOVQ   (from), X1;       \
	VMOVQ   X1, (to);         \
	VMOVQ   24(from)(AX*8), X1; \
	VMOVQ   X1, 24(to)(AX*8); \
	SARQ    $1, AX;           \
	VMOVQ   16(from)(AX*8), X1; \
	VMOVQ   X1, 16(to)(AX*8); \
	JMP     copied;           \
vector:                       \
	VMOVDQU (from)(AX*8), Y1; \
	VMOVDQU Y1, (to)(AX*8);   \
	SUBQ    $4, AX;           \
	JG      vector;           \
	VMOVDQU (from), Y1;       \
	VMOVDQU Y1, (to);         \
copied:

// PAGE sets p to page n of a page table, or jumps to absent.
#define PAGE(table, n, p, absent) \
	MOVQ  (table)(n*8), p; \
	TESTQ p, p;            \
	JZ    absent

// RECORD sets p to a record of table t, through one of its page tables, or jumps to absent. It changes AX.
#define RECORD(t, pages, id, p, absent) \
	MOVL  Table_placeBits(t), AX; \
	SHRXL AX, id, AX;             \
	PAGE(pages, AX, p, absent);   \
	MOVL  Table_placeMask(t), AX; \
	ANDL  id, AX;                 \
	IMULL Table_width(t), AX;     \
	LEAQ  (p)(AX*8), p

// FOUND sets ids[row] and records[row]. X7 has the width of a record twice. It changes row.
#define FOUND(ids, records, row, id, record) \
	MOVL    id, (ids)(row*4);        \
	LEAQ    (row)(row*2), row;       \
	MOVQ    record, (records)(row*8); \
	VMOVDQU X7, 8(records)(row*8)

// LINE moves p from the start of a page to its line n. It changes AX.
#define LINE(n, p) \
	MOVL n, AX;                      \
	ANDL $(const_linesInPage-1), AX; \
	SHLL $6, AX;                     \
	ADDQ AX, p

// The bytes of a line with its control word and its count of overflows.
#define CONTROL 56
#define OVERFLOWS 63

// FIRST_SLOT sets AX to the first slot of a line whose HASHES or IDS equal Y0, or to slotsInLine. It changes Y1.
#define HASHES $0xDD
#define IDS $0x88
#define FIRST_SLOT(l, halves) \
	VMOVUPS   (l), Y1;                    \
	VSHUFPS   halves, 32(l), Y1, Y1;      \
	VPERMQ    $0xD8, Y1, Y1;              \
	VPCMPEQD  Y0, Y1, Y1;                 \
	VMOVMSKPS Y1, AX;                     \
	ORL       $(1<<const_slotsInLine), AX; \
	TZCNTL    AX, AX

// LONG is the top byte of isLong.
#define LONG 0xFF
