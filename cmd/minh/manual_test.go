package main

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"minh/config"
	"minh/rules"
)

var (
	repository = os.DirFS("../..")

	fencedCode   = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode   = regexp.MustCompile("`[^`\n]*`")
	linkTarget   = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// The schema is written by config's tests, which cannot import rules and so have their own list.
func TestManualSchemaHasTheRealRules(t *testing.T) {
	published, err := fs.ReadFile(repository, "docs/minh.schema.json")
	if err != nil || !bytes.Equal(published, config.Schema(rules.Names())) {
		t.Errorf("docs/minh.schema.json is not the schema for %v (%v): mend ruleNames in config's tests, and run go test ./config -run TestManual -update", rules.Names(), err)
	}
}

func TestManualLinksResolve(t *testing.T) {
	top, _ := fs.Glob(repository, "*.md")
	manual, _ := fs.Glob(repository, "docs/*.md")
	if len(top) == 0 || len(manual) == 0 {
		t.Fatal("found no pages")
	}
	for _, page := range append(top, manual...) {
		text, err := withoutCodeBlocks(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range linkTarget.FindAllStringSubmatch(inlineCode.ReplaceAllString(text, ""), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if linked, err := withoutCodeBlocks(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			} else if anchor != "" && !slices.Contains(anchors(linked), anchor) {
				t.Errorf("%s links to %s, and %s has no such heading", page, link[1], target)
			}
		}
	}
}

func withoutCodeBlocks(page string) (string, error) {
	text, err := fs.ReadFile(repository, page)
	return fencedCode.ReplaceAllString(string(text), ""), err
}

// anchors names a page's headings as the forges do.
func anchors(text string) (names []string) {
	for _, h := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return names
}
