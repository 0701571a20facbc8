//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Both tables go by a byte's low four bits. The first holds the token that has them, with bit 5 set, which makes
// a square bracket curly. The second holds its class in bits 7, 6 and 5: see bracket, begins and third in strip.
DATA tokens<>+0(SB)/8, $0x0000000000220000
DATA tokens<>+8(SB)/8, $0x00007d2c7b3a0000
GLOBL tokens<>(SB), RODATA|NOPTR, $16
DATA classes<>+0(SB)/8, $0x0000000000600000
DATA classes<>+8(SB)/8, $0x0000a040e0200000
GLOBL classes<>(SB), RODATA|NOPTR, $16

#define SPLAT(value, y) MOVQ $value, AX; VMOVQ AX, X0; VPBROADCASTB X0, y

// HALF classifies 32 bytes. It leaves their backslashes in one register, and in another those bytes
// that are less than a space. The comparison is signed, so that covers all outside ASCII.
#define HALF(from, to, backslash, unusual) \
	VMOVDQU   from(SI), Y0;                 \
	VPCMPEQB  Y0, Y12, backslash;           \
	VPCMPGTB  Y0, Y10, unusual;             \
	VPOR      Y0, Y10, Y1;                  \
	VPSHUFB   Y0, Y8, Y2;                   \
	VPCMPEQB  Y1, Y2, Y1;                   \
	VPSHUFB   Y0, Y9, Y2;                   \
	VPOR      Y0, Y11, Y0;                  \
	VPAND     Y0, Y2, Y2;                   \
	VPAND     Y1, Y2, Y2;                   \
	VPMOVMSKB Y2, AX;                       \
	MOVL      AX, (strip_bracket+to)(DI);   \
	VPADDB    Y2, Y2, Y2;                   \
	VPMOVMSKB Y2, AX;                       \
	MOVL      AX, (strip_begins+to)(DI);    \
	VPADDB    Y2, Y2, Y2;                   \
	VPMOVMSKB Y2, AX;                       \
	MOVL      AX, (strip_third+to)(DI)

#define STORE(low, high, mask) VPMOVMSKB low, AX; MOVL AX, mask(DI); VPMOVMSKB high, AX; MOVL AX, (mask+4)(DI)

// func classify(data *byte, count int, s *strip, first int)
TEXT ·classify(SB), NOSPLIT, $0-32
	MOVQ           data+0(FP), SI
	MOVQ           count+8(FP), CX
	MOVQ           s+16(FP), DI
	MOVQ           first+24(FP), AX
	LEAQ           (DI)(AX*8), DI
	VBROADCASTI128 tokens<>(SB), Y8
	VBROADCASTI128 classes<>(SB), Y9
	SPLAT(0x20, Y10)
	SPLAT(0xdf, Y11)
	SPLAT(0x5c, Y12)

block:
	HALF(0, 0, Y4, Y5)
	HALF(32, 4, Y6, Y7)
	STORE(Y4, Y6, strip_backslash)
	STORE(Y5, Y7, strip_check)
	ADDQ $64, SI
	ADDQ $8, DI
	DECQ CX
	JNZ  block
	VZEROUPPER
	RET

// func findStrings(s *strip, count int, quotes, stops *uint64, c *carry)
TEXT ·findStrings(SB), NOSPLIT, $0-40
	MOVQ     s+0(FP), SI
	MOVQ     quotes+16(FP), DI
	MOVQ     stops+24(FP), R12
	MOVQ     c+32(FP), DX
	MOVQ     carry_escaped(DX), CX
	MOVQ     carry_inString(DX), R9
	MOVQ     carry_sums(DX), R15
	XORL     R14, R14
	VPCMPEQB X7, X7, X7

block:
	MOVQ  strip_begins(SI)(R14*8), R13
	MOVQ  strip_bracket(SI)(R14*8), R8
	ANDNQ strip_third(SI)(R14*8), R8, R8
	ANDQ  R13, R8                         // R8: quotes
	MOVQ  strip_backslash(SI)(R14*8), BX
	MOVQ  strip_check(SI)(R14*8), R10
	ORQ   BX, R10
	MOVQ  BX, AX
	ORQ   CX, AX
	JNZ   escapes
	ORQ   R8, R10
	MOVQ  R10, (R12)(R14*8)

strings:
	MOVQ R8, (DI)(R14*8)

	// A carry-less product with all ones sets the bits from each opening quote up to the closing one.
	VMOVQ      R8, X4
	VPCLMULQDQ $0, X7, X4, X4
	VMOVQ      X4, AX
	XORQ       R9, AX
	MOVQ       AX, R9
	SARQ       $63, R9
	ANDNQ      R8, AX, BX
	MOVQ       BX, strip_closingQuote(SI)(R14*8)
	ORQ        BX, AX
	MOVQ       AX, strip_text(SI)(R14*8)

	// Two sums run over all blocks, with their carries at the top of R15. The first moves the commas and opening
	// brackets on to the items that they begin. In the second, a carry runs along each item that is a string.
	ANDNQ   R13, AX, R13
	ADDQ    R15, R15
	ADCQ    R13, R13
	ADCQ    $0, R15
	MOVQ    R13, strip_item(SI)(R14*8)
	POPCNTQ R13, BX
	ADDQ    BX, carry_items(DX)
	ANDQ    R13, R8
	ADDQ    R15, R15
	ADCQ    AX, R8
	ADCQ    $0, R15
	SHLQ    $62, R15
	ANDNQ   R8, AX, R8
	MOVQ    R8, strip_afterItemText(SI)(R14*8)

	INCQ R14
	CMPQ R14, count+8(FP)
	JNE  block
	MOVQ CX, carry_escaped(DX)
	MOVQ R9, carry_inString(DX)
	MOVQ R15, carry_sums(DX)
	RET

	// BX holds the backslashes, and CX is 1 if the last block ended in the middle of an escape. A byte is escaped if
	// a run of odd length precedes it. Adding a run's first bit finds its end, whose parity then tells the length's.
escapes:
	ORQ   R8, R10
	MOVQ  R10, (R12)(R14*8)
	ANDNQ BX, CX, BX
	LEAQ  (BX)(BX*1), AX
	ANDNQ BX, AX, R10                 // the start of each run
	MOVQ  $0x5555555555555555, AX
	ANDNQ R10, AX, R11
	ANDQ  AX, R10
	ADDQ  BX, R10
	ANDNQ R10, AX, R10
	ORQ   CX, R10
	XORL  CX, CX
	ADDQ  BX, R11
	SETCS CX
	ANDQ  AX, R11
	ORQ   R11, R10
	ANDNQ R10, BX, R10                // the escaped bytes
	ANDNQ R10, R8, AX
	ORQ   AX, strip_check(SI)(R14*8)
	ANDNQ R8, R10, R8
	JMP   strings

#define STRINGS  Y0
#define BRACKET  Y1
#define BEGINS   Y2
#define THIRD    Y3
#define OPEN     Y4
#define CLOSE    Y5
#define COLON    Y6
#define DIVIDER  Y7
#define ITEM     Y8
#define ERROR    Y9
#define NO_VALUE Y10

// NEXT moves the masks of four blocks on to the bytes that follow.
#define NEXT(mask, carry) \
	VPSRLQ   $63, mask, Y11;      \
	VPERMQ   $0x93, Y11, Y11;     \
	VPBLENDD $3, carry, Y11, Y12; \
	VMOVDQA  Y11, carry;          \
	VPADDQ   mask, mask, mask;    \
	VPOR     Y12, mask, mask

// func checkGrammar(s *strip, count int, c *carry)
TEXT ·checkGrammar(SB), NOSPLIT, $0-24
	MOVQ  s+0(FP), SI
	MOVQ  count+8(FP), CX
	MOVQ  c+16(FP), DX
	VMOVQ carry_ended(DX), X13
	VMOVQ carry_divided(DX), X14

blocks:
	VMOVDQU strip_text(SI), STRINGS
	VPANDN  strip_bracket(SI), STRINGS, BRACKET
	VPANDN  strip_begins(SI), STRINGS, BEGINS
	VPANDN  strip_third(SI), STRINGS, THIRD
	VMOVDQU strip_item(SI), ITEM
	VPAND   BEGINS, BRACKET, OPEN
	VPXOR   OPEN, BRACKET, CLOSE
	VPANDN  THIRD, BRACKET, COLON
	VPXOR   OPEN, BEGINS, DIVIDER
	VPOR    COLON, DIVIDER, DIVIDER           // commas and colons
	VPOR    CLOSE, DIVIDER, NO_VALUE

	// Leave out the empty pairs, of which managedFields is full.
	VPADDQ  THIRD, THIRD, Y11
	VPXOR   THIRD, Y11, Y11           // where curly turns to square, or back
	VPADDQ  OPEN, OPEN, Y12
	VPAND   CLOSE, Y12, Y12
	VPANDN  Y12, Y11, Y12
	VPSRLQ  $1, Y12, Y11
	VPOR    Y11, Y12, Y12
	VPXOR   Y12, BRACKET, BRACKET
	VMOVDQU BRACKET, strip_bracket(SI)

	// No value may follow a string or a container.
	VPOR   strip_closingQuote(SI), CLOSE, ERROR
	NEXT(ERROR, Y13)
	VPANDN ERROR, NO_VALUE, ERROR

	// No divider may begin an item, and a value must follow each.
	VPAND ITEM, DIVIDER, Y11
	VPOR  Y11, ERROR, ERROR
	NEXT(DIVIDER, Y14)
	VPAND NO_VALUE, DIVIDER, Y11
	VPOR  Y11, ERROR, ERROR

	// A value that is no string and no container is a scalar.
	VPOR    STRINGS, NO_VALUE, NO_VALUE
	VPOR    ITEM, DIVIDER, Y11
	VPANDN  Y11, NO_VALUE, Y11
	VPANDN  Y11, OPEN, Y11
	VPOR    strip_check(SI), Y11, Y11
	VMOVDQU Y11, strip_check(SI)

	// Only a string that begins an item may have a colon after it. All other items are elements.
	VMOVDQU strip_afterItemText(SI), Y12
	VPANDN  COLON, Y12, Y11
	VPOR    Y11, ERROR, ERROR
	VPANDN  Y12, COLON, Y12
	VPANDN  ITEM, NO_VALUE, Y11
	VPOR    Y11, Y12, Y12
	VPOR    ERROR, Y12, Y12
	VMOVDQU Y12, strip_arrayOnly(SI)
	VPOR    ERROR, COLON, COLON
	VMOVDQU COLON, strip_objectOnly(SI)

	ADDQ  $32, SI
	SUBQ  $4, CX
	JGT   blocks
	VMOVQ X13, carry_ended(DX)
	VMOVQ X14, carry_divided(DX)
	VZEROUPPER
	RET
