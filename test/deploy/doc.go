// Package deploy checks the ways to install: archives, a clone, compose,
// the Helm chart and the systemd unit. It needs no container engine. It runs
// the real binary with the arguments that each of them gives it.
package deploy
