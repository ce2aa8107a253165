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
