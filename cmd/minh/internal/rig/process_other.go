//go:build !linux

package rig

import "os/exec"

func dieWithTests(*exec.Cmd) {}
