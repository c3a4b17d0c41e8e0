#include "textflag.h"

#define LANE(OP, at, reg) \
	VMOVDQU at(DI), reg;      \
	OP      at(SI), reg, reg; \
	VMOVDQU reg, at(DI)

// KERNEL applies OP to CX bytes at DI and SI.
#define KERNEL(OP) \
loop:                   \
	LANE(OP, 0, Y0);  \
	LANE(OP, 32, Y1); \
	LANE(OP, 64, Y2); \
	LANE(OP, 96, Y3); \
	ADDQ $128, DI;    \
	ADDQ $128, SI;    \
	SUBQ $128, CX;    \
	JNZ  loop;        \
	VZEROUPPER;       \
	RET

TEXT ·addFloat64(SB), NOSPLIT, $0-24
	MOVQ acc+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ bytes+16(FP), CX
	KERNEL(VADDPD)

TEXT ·addFloat32(SB), NOSPLIT, $0-24
	MOVQ acc+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ bytes+16(FP), CX
	KERNEL(VADDPS)

TEXT ·addInt64(SB), NOSPLIT, $0-24
	MOVQ acc+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ bytes+16(FP), CX
	KERNEL(VPADDQ)

TEXT ·addInt32(SB), NOSPLIT, $0-24
	MOVQ acc+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ bytes+16(FP), CX
	KERNEL(VPADDD)

TEXT ·and(SB), NOSPLIT, $0-24
	MOVQ acc+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ bytes+16(FP), CX
	KERNEL(VPAND)

TEXT ·or(SB), NOSPLIT, $0-24
	MOVQ acc+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ bytes+16(FP), CX
	KERNEL(VPOR)

TEXT ·xor(SB), NOSPLIT, $0-24
	MOVQ acc+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ bytes+16(FP), CX
	KERNEL(VPXOR)
