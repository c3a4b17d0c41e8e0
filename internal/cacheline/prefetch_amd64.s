#include "textflag.h"

// The assembler has no name for PREFETCHW, which every amd64 processor either
// runs or ignores. FOR_WRITE(at) is PREFETCHW at(AX).
#define FOR_WRITE(at) BYTE $0x0f; BYTE $0x0d; BYTE $0x48; BYTE $at
#define FOR_READ(at) PREFETCHT0 at(AX)

// EACH_LINE takes the lines in pairs, and then any last one.
#define EACH_LINE(PREFETCH) \
	MOVQ first+0(FP), AX; \
	MOVQ lines+8(FP), CX; \
	SUBQ $2, CX;          \
	JLT  last;            \
pair:                     \
	PREFETCH(0);          \
	PREFETCH(64);         \
	ADDQ $128, AX;        \
	SUBQ $2, CX;          \
	JGE  pair;            \
	TESTB $1, CX;         \
	JZ   done;            \
last:                     \
	PREFETCH(0);          \
done:                     \
	RET

// func PrefetchForWrite(first uintptr, lines int)
TEXT ·PrefetchForWrite(SB), NOSPLIT, $0-16
	EACH_LINE(FOR_WRITE)

// func Prefetch(first uintptr, lines int)
TEXT ·Prefetch(SB), NOSPLIT, $0-16
	EACH_LINE(FOR_READ)
