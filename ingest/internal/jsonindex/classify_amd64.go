//go:build !purego

package jsonindex

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// Each of the three passes takes count blocks, at least one. As one loop they wait on each other, and are slower.

// classify fills in all of classes but inString.
//
//go:noescape
func classify(data *byte, count int, out *classes)

// findStrings drops the escaped quotes, marks the other escaped bytes as unusual, and fills in inString.
// It also writes one word of quotes and of stops for each block.
//
//go:noescape
func findStrings(in *classes, count int, quotes, stops *uint64, c *carry)

// checkGrammar checks all that does not depend on the brackets around a token.
//
//go:noescape
func checkGrammar(in *classes, count int, out *block, c *carry)
