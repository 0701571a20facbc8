//go:build !purego

package jsonindex

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// The three passes over a strip each take count blocks, at least one.

// classify fills in a strip from its block first on.
//
//go:noescape
func classify(data *byte, count int, s *strip, first int)

// findStrings also writes one word of quotes and of stops for each block.
//
//go:noescape
func findStrings(s *strip, count int, quotes, stops *uint64, c *carry)

// checkGrammar checks all that does not depend on the brackets around a token. It takes four
// blocks at a time, so its carry is good only after a whole strip.
//
//go:noescape
func checkGrammar(s *strip, count int, c *carry)
