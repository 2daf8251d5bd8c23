//go:build !linux

package sandbox

import (
	"errors"
	"os"

	"minh/config"
)

func executable() (string, error) { return os.Executable() }

func onMainThread() bool { return false }

func confine(p plan) error {
	if p.Kind != config.SandboxNone {
		return errors.New("needs Linux")
	}
	return nil
}

// killDescendants cannot find them without a subreaper. Only the program's group is killed.
func killDescendants() {}
