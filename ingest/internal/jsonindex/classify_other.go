//go:build !amd64 || purego

package jsonindex

const hasVectors = false

func classify(*byte, int, *strip, int)                  {}
func findStrings(*strip, int, *uint64, *uint64, *carry) {}
func checkGrammar(*strip, int, *carry)                  {}
