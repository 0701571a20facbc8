//go:build !amd64 || purego

package jsonindex

const hasVectors = false

func classify(*byte, int, *classes)                       {}
func findStrings(*classes, int, *uint64, *uint64, *carry) {}
func checkGrammar(*classes, int, *block, *carry)          {}
