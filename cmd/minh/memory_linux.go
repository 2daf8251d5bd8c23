package main

import "golang.org/x/sys/unix"

// hideMemory keeps other processes of the same user, and core dumps, from the secrets in minh's memory and environment.
func hideMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
