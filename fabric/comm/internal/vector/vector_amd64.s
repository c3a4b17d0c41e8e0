#include "textflag.h"

// An operation leaves Y0 op Y1 in Y0, and may spoil Y1 and Y2.

#define PLAIN(OP) OP Y1, Y0, Y0

// The instruction gives its second operand for a NaN or for two zeros. Taking it
// both ways round and joining the bits is how the compiler has min prefer a NaN
// and -0. Its max is the same between negations, for which Y3 holds sign bits.
#define FLOAT_MIN(MIN) \
	MIN  Y1, Y0, Y1; \
	MIN  Y0, Y1, Y0; \
	VPOR Y1, Y0, Y0

#define FLOAT_MAX(MIN) \
	VPXOR Y3, Y0, Y0; \
	VPXOR Y3, Y1, Y1; \
	FLOAT_MIN(MIN);   \
	VPXOR Y3, Y0, Y0

#define SIGNS(SHIFT, bit) \
	VPCMPEQD Y3, Y3, Y3; \
	SHIFT    bit, Y3, Y3

// TAKE_IF takes Y1 where a is greater than b.
#define TAKE_IF(a, b) \
	VPCMPGTQ  b, a, Y2; \
	VPBLENDVB Y2, Y1, Y0, Y0

#define LANE(OPERATION, at) \
	VMOVDQU at(DI), Y0; \
	VMOVDQU at(SI), Y1; \
	OPERATION;          \
	VMOVDQU Y0, at(DI)

#define KERNEL(OPERATION) \
	MOVQ acc+0(FP), DI;    \
	MOVQ in+8(FP), SI;     \
	MOVQ bytes+16(FP), CX; \
loop:                      \
	LANE(OPERATION, 0);    \
	LANE(OPERATION, 32);   \
	LANE(OPERATION, 64);   \
	LANE(OPERATION, 96);   \
	ADDQ $128, DI;         \
	ADDQ $128, SI;         \
	SUBQ $128, CX;         \
	JNZ  loop;             \
	VZEROUPPER;            \
	RET

TEXT ·addFloat64(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VADDPD))

TEXT ·addFloat32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VADDPS))

TEXT ·addInt64(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPADDQ))

TEXT ·addInt32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPADDD))

TEXT ·mulFloat64(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VMULPD))

TEXT ·mulFloat32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VMULPS))

TEXT ·mulInt32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPMULLD))

TEXT ·minFloat64(SB), NOSPLIT, $0-24
	KERNEL(FLOAT_MIN(VMINPD))

TEXT ·minFloat32(SB), NOSPLIT, $0-24
	KERNEL(FLOAT_MIN(VMINPS))

TEXT ·minInt64(SB), NOSPLIT, $0-24
	KERNEL(TAKE_IF(Y0, Y1))

TEXT ·minInt32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPMINSD))

TEXT ·minUint32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPMINUD))

TEXT ·maxFloat64(SB), NOSPLIT, $0-24
	SIGNS(VPSLLQ, $63)
	KERNEL(FLOAT_MAX(VMINPD))

TEXT ·maxFloat32(SB), NOSPLIT, $0-24
	SIGNS(VPSLLD, $31)
	KERNEL(FLOAT_MAX(VMINPS))

TEXT ·maxInt64(SB), NOSPLIT, $0-24
	KERNEL(TAKE_IF(Y1, Y0))

TEXT ·maxInt32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPMAXSD))

TEXT ·maxUint32(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPMAXUD))

TEXT ·andBits(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPAND))

TEXT ·orBits(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPOR))

TEXT ·xorBits(SB), NOSPLIT, $0-24
	KERNEL(PLAIN(VPXOR))
