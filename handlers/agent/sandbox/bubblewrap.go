package sandbox

import (
	"maps"
	"slices"
)

// bubblewrapArgs builds an empty root that holds only the view. The launcher is its first process,
// so nothing inside can stop it, and nothing outlives it.
func bubblewrapArgs(v view) []string {
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL",
		"--tmpfs", "/tmp", "--dev", "/dev",
	}
	for _, path := range slices.Sorted(maps.Keys(v.links)) {
		if !within(path, "/dev") && !within(path, "/proc") {
			args = append(args, "--symlink", v.links[path], path)
		}
	}
	for _, g := range v.grants {
		bind := "--ro-bind-try"
		if g.Write {
			bind = "--bind"
		}
		args = append(args, bind, g.Path, g.Path)
	}
	// Root needs no capability to write to /proc/sys, hence read-only.
	return append(args, "--proc", "/proc", "--remount-ro", "/proc", "--remount-ro", "/", "--")
}
