//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define SPLAT(value, y) MOVQ $value, AX; VMOVQ AX, X0; VPBROADCASTB X0, y

// STORE makes a mask of the top bits of the 64 bytes in Y4 and Y5.
#define STORE(mask) VPMOVMSKB Y4, AX; VPMOVMSKB Y5, BX; MOVL AX, mask(DI); MOVL BX, (mask+4)(DI)

#define EQUAL(low, high, y, mask) VPCMPEQB low, y, Y4; VPCMPEQB high, y, Y5; STORE(mask)

// func classify(data *byte, count int, out *classes)
TEXT ·classify(SB), NOSPLIT, $0-24
	MOVQ data+0(FP), SI
	MOVQ count+8(FP), CX
	MOVQ out+16(FP), DI
	SPLAT(0x22, Y8)  // "
	SPLAT(0x5c, Y9)  // backslash
	SPLAT(0x7b, Y10) // {
	SPLAT(0x7d, Y11) // }
	SPLAT(0x3a, Y12) // :
	SPLAT(0x2c, Y13) // ,
	SPLAT(0x20, Y14)

block:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	EQUAL(Y0, Y1, Y8, classes_quote)
	EQUAL(Y0, Y1, Y9, classes_backslash)
	EQUAL(Y0, Y1, Y12, classes_colon)
	EQUAL(Y0, Y1, Y13, classes_comma)

	// The comparison is signed, so it finds the bytes outside ASCII with the controls.
	VPCMPGTB Y0, Y14, Y4
	VPCMPGTB Y1, Y14, Y5
	STORE(classes_unusual)

	// Square brackets differ from curly ones only in bit 5.
	VPSLLW $2, Y0, Y4
	VPSLLW $2, Y1, Y5
	STORE(classes_curly)
	VPOR   Y0, Y14, Y0
	VPOR   Y1, Y14, Y1
	EQUAL(Y0, Y1, Y10, classes_open)
	EQUAL(Y0, Y1, Y11, classes_close)

	ADDQ $64, SI
	ADDQ $classes__size, DI
	DECQ CX
	JNZ  block
	VZEROUPPER
	RET

// ADD is a sum over all blocks. R15 holds the last block's carries at the top, and gathers this one's at the bottom.
#define ADD(addend, sum) ADDQ R15, R15; ADCQ addend, sum; ADCQ $0, R15

// NEXT moves a mask to the bytes that follow.
#define NEXT(mask) ADD(mask, mask)

#define QUOTE   R8
#define STRING  R9
#define OPEN    R10
#define CLOSE   R11
#define COLON   R12
#define COMMA   R13

// func findStrings(in *classes, count int, quotes, stops *uint64, c *carry)
TEXT ·findStrings(SB), NOSPLIT, $0-40
	MOVQ     in+0(FP), SI
	MOVQ     count+8(FP), R14
	MOVQ     quotes+16(FP), DI
	MOVQ     stops+24(FP), R12
	MOVQ     c+32(FP), DX
	MOVQ     carry_escaped(DX), CX
	MOVQ     carry_inString(DX), R9
	MOVQ     $0x5555555555555555, R13
	VPCMPEQB X7, X7, X7

block:
	MOVQ classes_quote(SI), QUOTE
	MOVQ classes_backslash(SI), BX
	MOVQ classes_unusual(SI), R15
	ORQ  BX, R15
	MOVQ BX, AX
	ORQ  CX, AX
	JNZ  escapes

strings:
	MOVQ QUOTE, (DI)
	ORQ  QUOTE, R15
	MOVQ R15, (R12)

	// A carry-less product with all ones sets the bits from each opening quote up to the closing one.
	VMOVQ      QUOTE, X4
	VPCLMULQDQ $0, X7, X4, X4
	VMOVQ      X4, AX
	XORQ       AX, R9
	MOVQ       R9, classes_inString(SI)
	SARQ       $63, R9

	ADDQ $classes__size, SI
	ADDQ $8, DI
	ADDQ $8, R12
	DECQ R14
	JNZ  block
	MOVQ CX, carry_escaped(DX)
	MOVQ R9, carry_inString(DX)
	RET

	// BX holds the backslashes, and CX is 1 if the last block ended in the middle of an escape. A byte is escaped if
	// a run of odd length precedes it. Adding a run's first bit finds its end, whose parity then tells the length's.
escapes:
	ANDNQ BX, CX, BX
	LEAQ  (BX)(BX*1), AX
	ANDNQ BX, AX, R10                // the start of each run
	ANDNQ R10, R13, R11
	ANDQ  R13, R10
	ADDQ  BX, R10
	ANDNQ R10, R13, R10
	ORQ   CX, R10
	XORL  CX, CX
	ADDQ  BX, R11
	SETCS CX
	ANDQ  R13, R11
	ORQ   R11, R10
	ANDNQ R10, BX, R10               // the escaped bytes
	ANDNQ R10, QUOTE, AX
	ORQ   AX, classes_unusual(SI)
	ANDNQ QUOTE, R10, QUOTE
	MOVQ  QUOTE, classes_quote(SI)
	JMP   strings

// func checkGrammar(in *classes, count int, out *block, c *carry)
TEXT ·checkGrammar(SB), NOSPLIT, $0-32
	MOVQ in+0(FP), SI
	MOVQ out+16(FP), DI
	MOVQ c+24(FP), DX
	MOVQ carry_sums(DX), R15
	MOVQ carry_items(DX), R14

block:
	MOVQ  classes_quote(SI), QUOTE
	MOVQ  classes_inString(SI), STRING
	ANDNQ QUOTE, STRING, CX            // CX: closing quotes
	ANDQ  STRING, QUOTE                // QUOTE: opening quotes
	ORQ   CX, STRING                   // STRING: strings, with both their quotes
	ANDNQ classes_open(SI), STRING, OPEN
	ANDNQ classes_close(SI), STRING, CLOSE
	ANDNQ classes_colon(SI), STRING, COLON
	ANDNQ classes_comma(SI), STRING, COMMA

	// Leave out the empty pairs, of which managedFields is full.
	MOVQ  classes_curly(SI), BX
	LEAQ  (BX)(BX*1), AX
	XORQ  AX, BX                 // where bit 5 changes
	LEAQ  (OPEN)(OPEN*1), AX
	ANDQ  CLOSE, AX
	ANDNQ AX, BX, BX
	MOVQ  BX, AX
	SHRQ  $1, AX
	ORQ   AX, BX
	XORQ  OPEN, BX
	XORQ  CLOSE, BX
	MOVQ  BX, block_brackets(DI)

	// CX: errors. First, a string or container must be followed by a comma, a colon or a closing bracket.
	ORQ   CLOSE, CX
	NEXT(CX)
	MOVQ  COMMA, DX
	ORQ   COLON, DX     // DX: separators
	MOVQ  DX, BX
	ORQ   CLOSE, BX     // BX: what cannot begin a value
	ANDNQ CX, BX, CX

	// A value must follow a separator, and no separator may follow an opening bracket.
	MOVQ DX, CLOSE
	NEXT(CLOSE)         // CLOSE: after a separator
	MOVQ CLOSE, AX
	ANDQ BX, AX
	ORQ  AX, CX
	ORQ  OPEN, COMMA
	NEXT(COMMA)         // COMMA: where a member or an element begins
	ANDQ COMMA, DX
	ORQ  DX, CX

	// Any other start of a value is a scalar's.
	ORQ   STRING, BX
	ORQ   COMMA, CLOSE
	ANDNQ CLOSE, BX, CLOSE
	ANDNQ CLOSE, OPEN, CLOSE
	ORQ   classes_unusual(SI), CLOSE
	MOVQ  CLOSE, block_check(DI)

	// The carry of a sum runs along each string that begins an item. It is a key if a colon follows, and else an element.
	ANDQ  COMMA, QUOTE
	ADD(STRING, QUOTE)
	ANDNQ QUOTE, STRING, QUOTE
	ANDNQ COLON, QUOTE, AX
	ORQ   AX, CX               // a colon with no key
	ANDNQ QUOTE, COLON, QUOTE
	ANDNQ COMMA, BX, BX        // the other elements
	ORQ   BX, QUOTE
	ORQ   CX, QUOTE
	ORQ   CX, COLON
	MOVQ  COLON, block_objectOnly(DI)
	MOVQ  QUOTE, block_arrayOnly(DI)

	POPCNTQ COMMA, AX
	ADDQ    AX, R14
	SHLQ    $60, R15            // the four carries
	ADDQ    $classes__size, SI
	ADDQ    $block__size, DI
	DECQ    count+8(FP)
	JNZ     block

	MOVQ c+24(FP), DX
	MOVQ R15, carry_sums(DX)
	MOVQ R14, carry_items(DX)
	RET
