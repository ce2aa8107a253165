// JOB sets DI to the texts, R8 to the room, SI to the values, R9 to the rows and CX to their number. AX has the job.
#define JOB \
	MOVQ job+0(FP), AX;           \
	MOVQ spelling_texts(AX), DI;  \
	MOVQ spelling_room(AX), R8;   \
	MOVQ spelling_values(AX), SI; \
	MOVQ spelling_rows(AX), R9;   \
	MOVQ spelling_rows+8(AX), CX

// The words of a timestamp after its minute.
#define SECONDS     0xffff00
#define FIRST_WORD  0x303030302e30303a // ":00.0000"
#define LAST_WORD   0x5a3030           // "00Z"
#define NO_FRACTION ((0x2e^0x5a)<<24)  // makes a Z of the point
#define NO_MICROS   ((0x30^0x5a)<<56)  // and of the fourth place

// DIVISORS sets up the constants of UNPACK_WITH. The file that uses it defines WORDS, which fills a vector with a word.
#define DIVISORS(by10000, n10000, by100, n100, by10, n10) \
	WORDS(109951163, by10000);        \
	WORDS(10000, n10000);             \
	WORDS(0x147b147b147b147b, by100); \
	WORDS(0x0064006400640064, n100);  \
	WORDS(0x199a199a199a199a, by10);  \
	WORDS(0x000a000a000a000a, n10)

// UNPACK_WITH is unpack for each word of V. It halves the digits three times, with multiplications that divide.
#define UNPACK_WITH(V, Q, T, OR, by10000, n10000, by100, n100, by10, n10) \
	VPMULUDQ by10000, V, Q; \
	VPSRLQ   $40, Q, Q;     \
	VPMULUDQ n10000, Q, T;  \
	VPSUBQ   T, V, V;       \
	VPSLLQ   $32, V, V;     \
	OR       Q, V, V;       \
	VPMULHUW by100, V, Q;   \
	VPSRLW   $3, Q, Q;      \
	VPMULLW  n100, Q, T;    \
	VPSUBW   T, V, V;       \
	VPSLLD   $16, V, V;     \
	OR       Q, V, V;       \
	VPMULHUW by10, V, Q;    \
	VPMULLW  n10, Q, T;     \
	VPSUBW   T, V, V;       \
	VPSLLW   $8, V, V;      \
	OR       Q, V, V
