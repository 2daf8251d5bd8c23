package prompt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"minh/forge"
	"minh/handlers/agent/docs"
	"minh/rules"
)

const (
	maxTemplate = 64 << 10
	maxRendered = 256 << 10
)

// CheckTemplate reports what would keep an operator's template from working.
//
// The file is a Go text/template, and takes the place of the built-in workflow. The ground rules, the
// issue, its comments, the guides and any trouble to mend are in the prompt regardless. It may use .Repo,
// .Number, .URL, .Role (fix or rework), .Docs and .CommentOnly; .Title and .Body, which come fenced as
// data; and {{template "workflow" .}} to keep the built-in steps.
func CheckTemplate(path string) error {
	// A mistake in a branch shows only when the branch is taken.
	for _, d := range []Data{{}, {Docs: true}, {CommentOnly: true}} {
		d.Repo, d.Issue, d.Template = "group/project", forge.Issue{Number: 1}, path
		if _, err := Fix(d); err != nil {
			return err
		}
		if _, err := Rework(d, Trouble{Kind: rules.ReworkCI}); err != nil {
			return err
		}
	}
	return nil
}

func renderCustom(builtin *template.Template, path string, v view) (string, error) {
	source, err := readTemplate(path)
	if err != nil {
		return "", err
	}
	set, err := builtin.Clone() // so that it cannot redefine the ground rules
	if err != nil {
		return "", err
	}
	if set, err = set.New(path).Parse(source); err != nil {
		return "", err
	}
	var out boundedText
	err = set.Execute(&out, v)
	return strings.TrimSpace(out.text.String()), err
}

func readTemplate(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path) // the operator's own links are followed
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer root.Close()
	source, err := docs.ReadText(root, filepath.Base(path), 3*maxTemplate) // room for CRLF
	switch {
	case err != nil:
		return "", err
	case len(source) > maxTemplate:
		return "", fmt.Errorf("the file has more than %d KiB", maxTemplate>>10)
	case strings.TrimSpace(source) == "":
		return "", errors.New("the file is empty")
	}
	return source, nil
}

type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxRendered {
		return 0, fmt.Errorf("it gives more than %d KiB", maxRendered>>10)
	}
	return b.text.Write(p)
}
