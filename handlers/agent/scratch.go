package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const scratchPrefix = "agent-"

// makeScratch makes a directory that holds an attempt's home, temporary files and result.
func makeScratch(dataDir string) (string, error) {
	parent, err := filepath.Abs(filepath.Join(dataDir, "tmp"))
	if err == nil {
		err = os.MkdirAll(parent, 0o700)
	}
	var dir string
	if err == nil {
		dir, err = os.MkdirTemp(parent, scratchPrefix)
	}
	if err == nil {
		err = errors.Join(os.Mkdir(filepath.Join(dir, "home"), 0o700), os.Mkdir(filepath.Join(dir, "tmp"), 0o700))
	}
	if err != nil {
		return "", fmt.Errorf("make the agent's home: %w", err)
	}
	return dir, nil
}

// Clean removes the homes that a killed minh left. Call it before the first job.
func (h *Host) Clean() {
	parent := filepath.Join(h.cfg().DataDir, "tmp")
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix) {
			h.removeScratch(filepath.Join(parent, entry.Name()))
		}
	}
}

func (h *Host) removeScratch(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	// Go's module cache, for one, is read-only.
	if parent, err := os.OpenRoot(filepath.Dir(dir)); err == nil {
		unlock(parent, filepath.Base(dir))
		parent.Close()
	}
	if err := os.RemoveAll(dir); err != nil {
		h.log.Warn("could not remove an agent's home", "error", err)
	}
}

// unlock makes a directory and those beneath it writable, following no link.
func unlock(parent *os.Root, name string) {
	_ = parent.Chmod(name, 0o700)
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(dir, entry.Name())
		}
	}
}
