//go:build !race

#include "textflag.h"

#define COPY128(from, to) \
	VMOVDQU 0(from), Y0;  \
	VMOVDQU 32(from), Y1; \
	VMOVDQU 64(from), Y2; \
	VMOVDQU 96(from), Y3; \
	VMOVDQU Y0, 0(to);    \
	VMOVDQU Y1, 32(to);   \
	VMOVDQU Y2, 64(to);   \
	VMOVDQU Y3, 96(to)

// func copyString(dst, src *byte, n int)
TEXT ·copyString(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	REP; MOVSB
	RET

// func copyVectors(dst, src []byte)
//
// The last 128 bytes may overlap those before them.
TEXT ·copyVectors(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src_base+24(FP), SI
	LEAQ -128(DI)(CX*1), DX
	LEAQ -128(SI)(CX*1), BX

block:
	COPY128(SI, DI)
	ADDQ $128, SI
	ADDQ $128, DI
	CMPQ DI, DX
	JB   block

	COPY128(BX, DX)
	VZEROUPPER
	RET
