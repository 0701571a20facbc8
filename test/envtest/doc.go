// Package envtest runs the recipe of docs/ci.md against controller-runtime's envtest.
package envtest
