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

#define ADVANCE(n) \
	ADDQ $n, DI; \
	ADDQ $n, AX; \
	ADDQ $n, SI

// PART takes n bytes, if the count in CX has that bit. Its loads clear the rest of their registers.
#define PART(OPERATION, n, LOAD, STORE, skip) \
	TESTB $n, CX; \
	JZ    skip;   \
	LOAD(AX, X0); \
	LOAD(SI, X1); \
	OPERATION;    \
	STORE;        \
	ADVANCE(n);   \
skip:

#define LOAD16(from, to) VMOVDQU (from), to
#define LOAD8(from, to)  VMOVQ (from), to
#define LOAD4(from, to)  VMOVSS (from), to
#define LOAD2(from, to)  MOVWLZX (from), DX; VMOVD DX, to
#define LOAD1(from, to)  MOVBLZX (from), DX; VMOVD DX, to

#define STORE16 VMOVDQU X0, (DI)
#define STORE8  VMOVQ X0, (DI)
#define STORE4  VMOVSS X0, (DI)
#define STORE2  VPEXTRW $0, X0, (DI)
#define STORE1  VPEXTRB $0, X0, (DI)

// LOOP is the body of a kernel. It takes 128 bytes at a time, then 32, and then the rest by halves.
#define LOOP(OPERATION) \
	MOVQ dst+0(FP), DI;    \
	MOVQ a+8(FP), AX;      \
	MOVQ b+16(FP), SI;     \
	MOVQ bytes+24(FP), CX; \
	CMPQ CX, $128;         \
	JLT  lanes;            \
blocks:                    \
	LANE(OPERATION, 0);    \
	LANE(OPERATION, 32);   \
	LANE(OPERATION, 64);   \
	LANE(OPERATION, 96);   \
	ADVANCE(128);          \
	SUBQ $128, CX;         \
	CMPQ CX, $128;         \
	JGE  blocks;           \
lanes:                     \
	CMPQ CX, $32;          \
	JLT  parts;            \
	LANE(OPERATION, 0);    \
	ADVANCE(32);           \
	SUBQ $32, CX;          \
	JMP  lanes;            \
parts:                     \
	PART(OPERATION, 16, LOAD16, STORE16, under16); \
	PART(OPERATION, 8, LOAD8, STORE8, under8);     \
	TESTB $7, CX;                                  \
	JZ    done;                                    \
	PART(OPERATION, 4, LOAD4, STORE4, under4);     \
	PART(OPERATION, 2, LOAD2, STORE2, under2);     \
	PART(OPERATION, 1, LOAD1, STORE1, done);       \
	VZEROUPPER;                                    \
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
