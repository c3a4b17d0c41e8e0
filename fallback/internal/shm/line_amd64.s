//go:build linux

#include "textflag.h"

// func prefetchForWrite(lines *[prefetchLines * lineSize]byte)
//
// The assembler has no name for PREFETCHW, which every amd64 processor either
// runs or ignores. It never faults.
TEXT ·prefetchForWrite(SB), NOSPLIT, $0-8
	MOVQ lines+0(FP), AX
	MOVL $8, CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX)
	ADDQ $64, AX
	DECL CX
	JNZ  line
	RET
