//go:build !linux

package main

// hideMemory has nothing to add where no agent can be contained.
func hideMemory() error { return nil }
