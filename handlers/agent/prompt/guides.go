package prompt

import (
	"os"
	"path"
	"slices"
	"strings"

	"minh/handlers/agent/docs"
)

const (
	maxGuide   = 16 << 10
	maxGuides  = 40 << 10
	maxListing = 10000
)

// guides reads what a repository tells agents and contributors, each text under its path.
func guides(dir string) []string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()

	var files []string
	for _, folder := range []string{".", ".github", ".gitlab", ".forgejo", ".gitea", ".claude", "docs"} {
		for _, entry := range docs.List(root, folder, maxListing) {
			if entry.Type().IsRegular() {
				files = append(files, path.Join(folder, entry.Name()))
			}
		}
	}
	var found, seen []string
	room := maxGuides
	for _, name := range []string{
		"AGENTS.md", "CLAUDE.md", "copilot-instructions.md", ".cursorrules",
		"CONTRIBUTING.md", "CONTRIBUTING.rst", "CONTRIBUTING.adoc", "CONTRIBUTING.txt", "CONTRIBUTING", "DEVELOPMENT.md", "HACKING.md",
	} {
		for _, file := range files {
			if room <= 0 || !strings.EqualFold(path.Base(file), name) {
				continue
			}
			text, _ := docs.ReadText(root, file, 3*maxGuide) // a task does not fail for want of a guide
			if text = strings.TrimSpace(text); text != "" && !slices.Contains(seen, text) {
				guide := file + ":\n" + head(text, min(maxGuide, room))
				found, seen, room = append(found, guide), append(seen, text), room-len(guide)
			}
		}
	}
	return found
}
