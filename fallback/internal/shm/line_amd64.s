//go:build linux

#include "textflag.h"

// func prefetchForWrite(lines *[prefetchLines * lineSize]byte)
//
// The assembler has no name for PREFETCHW, which every amd64 processor either
// runs or ignores. It never faults.
TEXT ·prefetchForWrite(SB), NOSPLIT, $0-8
	MOVQ lines+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08                         // PREFETCHW (AX)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x48; BYTE $0x40             // PREFETCHW 64(AX)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $0x80             // PREFETCHW 128(AX)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $0xc0             // PREFETCHW 192(AX)
	RET
