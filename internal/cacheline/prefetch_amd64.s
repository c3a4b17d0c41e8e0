#include "textflag.h"

// func PrefetchForWrite(first uintptr, lines int)
//
// The assembler has no name for PREFETCHW, which every amd64 processor either
// runs or ignores.
TEXT ·PrefetchForWrite(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), AX
	MOVQ lines+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX)
	ADDQ $64, AX
	DECQ CX
	JGT  line
	RET

// func Prefetch(first uintptr, lines int)
TEXT ·Prefetch(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), AX
	MOVQ lines+8(FP), CX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	DECQ       CX
	JGT        line
	RET
