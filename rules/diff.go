package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"minh/config"
)

// Protected returns the first protected path that a change touches, as either end of a rename. It
// matches in any case, as some file systems do.
func Protected(in Input, files []FileChange) (path string, found bool) {
	var globs []string
	for _, glob := range in.settings().ProtectedPaths {
		globs = append(globs, strings.ToLower(glob))
	}
	for _, f := range files {
		for _, path := range []string{f.Path, f.OldPath} {
			if matches(globs, strings.ToLower(path)) {
				return path, true
			}
		}
	}
	return "", false
}

func matches(globs []string, path string) bool {
	return path != "" && slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
}

// unfitForGate says why only a person can judge a change, or is empty.
func (in Input) unfitForGate(files []FileChange) string {
	if len(files) == 0 {
		return "it changes nothing"
	}
	if path, found := Protected(in, files); found {
		return fmt.Sprintf("it changes %q, which is under protected_paths", path)
	}
	lines := 0
	for _, f := range files {
		if f.Binary {
			return fmt.Sprintf("it changes the binary file %q, which the reviewer cannot read", f.Path)
		}
		lines += f.Added + f.Removed
	}
	if limit := in.settings().MaxDiffLines; lines > limit {
		return fmt.Sprintf("it adds and removes %d lines, more than max_diff_lines (%d)", lines, limit)
	}
	return ""
}

// untested returns a source file that changed while no test gained a line, or is empty.
func untested(s config.SelfMaintenance, files []FileChange) string {
	if slices.ContainsFunc(files, func(f FileChange) bool { return f.Added > 0 && !f.Deleted && matches(s.TestPaths, f.Path) }) {
		return ""
	}
	for _, f := range files {
		for _, path := range []string{f.Path, f.OldPath} {
			if matches(s.SourcePaths, path) && !matches(s.TestPaths, path) {
				return path
			}
		}
	}
	return ""
}
