package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"minh/config"
)

// Protected returns the first protected path that a change touches, as either end of a rename. It
// matches in any case, as some file systems do.
func Protected(in Input, files []FileChange) (name string, found bool) {
	var globs []string
	for _, glob := range in.settings().ProtectedPaths {
		globs = append(globs, strings.ToLower(glob))
	}
	for _, f := range files {
		for _, name := range []string{f.Path, f.OldPath} {
			if matches(globs, strings.ToLower(name)) {
				return name, true
			}
		}
	}
	return "", false
}

func matches(globs []string, name string) bool {
	return name != "" && slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// unfitForGate says why only a person can judge a change, or is empty.
func (in Input) unfitForGate(files []FileChange) string {
	if len(files) == 0 {
		return "it changes nothing"
	}
	if name, found := Protected(in, files); found {
		return fmt.Sprintf("it changes %q, which is under protected_paths", name)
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

// Overlap reports whether two changes could conflict. Only git can say whether they do.
func Overlap(ours, theirs []FileChange) bool {
	return reaches(ours, theirs) || reaches(theirs, ours)
}

// reaches reports whether one of others is at or below a path that changes claim. Moving a file claims
// its folder, since git takes that for the folder's move.
func reaches(changes, others []FileChange) bool {
	claimed := map[string]bool{}
	for _, f := range changes {
		claimed[f.Path] = true
		if f.OldPath != "" {
			claimed[f.OldPath] = true
		}
		if f.OldPath != "" && path.Dir(f.OldPath) != path.Dir(f.Path) {
			claimed[path.Dir(f.OldPath)] = true
		}
	}
	for _, f := range others {
		for _, name := range []string{f.Path, f.OldPath} {
			for ; name != "" && name != "."; name = path.Dir(name) {
				if claimed[name] {
					return true
				}
			}
		}
	}
	return false
}

// untested returns a source file that changed while no test gained a line, or is empty.
func untested(s config.SelfMaintenance, files []FileChange) string {
	if slices.ContainsFunc(files, func(f FileChange) bool { return f.Added > 0 && !f.Deleted && matches(s.TestPaths, f.Path) }) {
		return ""
	}
	for _, f := range files {
		for _, name := range []string{f.Path, f.OldPath} {
			if matches(s.SourcePaths, name) && !matches(s.TestPaths, name) {
				return name
			}
		}
	}
	return ""
}
