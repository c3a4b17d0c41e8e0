#include "textflag.h"

// An operation leaves Y0 op Y1 in Y0, and may overwrite Y1 and Y2.

#define PLAIN(OP) OP Y1, Y0, Y0

// Go's min prefers a NaN to a number, and -0 to +0, but VMINPD and VMINPS just return
// their second operand in those cases. So, as the compiler does, FLOAT_MIN takes the
// minimum both ways round and ORs the results. FLOAT_MAX is the negated minimum of the
// negated operands, and needs the sign bits in Y3.
#define FLOAT_MIN(MIN) \
	MIN  Y1, Y0, Y1; \
	MIN  Y0, Y1, Y0; \
	VPOR Y1, Y0, Y0

#define FLOAT_MAX(MIN) \
	VPXOR Y3, Y0, Y0; \
	VPXOR Y3, Y1, Y1; \
	FLOAT_MIN(MIN);   \
	VPXOR Y3, Y0, Y0

// TAKE_IF takes Y1 where x is greater than y.
#define TAKE_IF(x, y) \
	VPCMPGTQ  y, x, Y2; \
	VPBLENDVB Y2, Y1, Y0, Y0

#define LANE(OPERATION, at) \
	VMOVDQU at(AX), Y0; \
	VMOVDQU at(SI), Y1; \
	OPERATION;          \
	VMOVDQU Y0, at(DI)

// LOOP is the body of a kernel, and takes 128 bytes at a time.
#define LOOP(OPERATION) \
	MOVQ dst+0(FP), DI;    \
	MOVQ a+8(FP), AX;      \
	MOVQ b+16(FP), SI;     \
	MOVQ bytes+24(FP), CX; \
loop:                      \
	LANE(OPERATION, 0);    \
	LANE(OPERATION, 32);   \
	LANE(OPERATION, 64);   \
	LANE(OPERATION, 96);   \
	ADDQ $128, DI;         \
	ADDQ $128, AX;         \
	ADDQ $128, SI;         \
	SUBQ $128, CX;         \
	JNZ  loop;             \
	VZEROUPPER;            \
	RET

#define KERNEL(name, OPERATION) \
	TEXT name(SB), NOSPLIT, $0-32; \
	LOOP(OPERATION)

#define FLOAT_MAX_KERNEL(name, MIN, SHIFT, signBit) \
	TEXT     name(SB), NOSPLIT, $0-32; \
	VPCMPEQD Y3, Y3, Y3;               \
	SHIFT    signBit, Y3, Y3;          \
	LOOP(FLOAT_MAX(MIN))

KERNEL(·addFloat64, PLAIN(VADDPD))
KERNEL(·addFloat32, PLAIN(VADDPS))
KERNEL(·addInt64, PLAIN(VPADDQ))
KERNEL(·addInt32, PLAIN(VPADDD))
KERNEL(·addInt16, PLAIN(VPADDW))
KERNEL(·addInt8, PLAIN(VPADDB))

KERNEL(·mulFloat64, PLAIN(VMULPD))
KERNEL(·mulFloat32, PLAIN(VMULPS))
KERNEL(·mulInt32, PLAIN(VPMULLD))

KERNEL(·minFloat64, FLOAT_MIN(VMINPD))
KERNEL(·minFloat32, FLOAT_MIN(VMINPS))
KERNEL(·minInt64, TAKE_IF(Y0, Y1))
KERNEL(·minInt32, PLAIN(VPMINSD))
KERNEL(·minUint32, PLAIN(VPMINUD))

FLOAT_MAX_KERNEL(·maxFloat64, VMINPD, VPSLLQ, $63)
FLOAT_MAX_KERNEL(·maxFloat32, VMINPS, VPSLLD, $31)
KERNEL(·maxInt64, TAKE_IF(Y1, Y0))
KERNEL(·maxInt32, PLAIN(VPMAXSD))
KERNEL(·maxUint32, PLAIN(VPMAXUD))

KERNEL(·andBits, PLAIN(VPAND))
KERNEL(·orBits, PLAIN(VPOR))
KERNEL(·xorBits, PLAIN(VPXOR))
