// Package prompt writes what an agent is told. All that comes from an issue, a log or a diff is bounded,
// and fenced as data.
package prompt

import (
	"embed"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"minh/config"
	"minh/forge"
	"minh/rules"
)

//go:embed templates/*.tmpl
var templates embed.FS

// MaxPatch is the size, in bytes, of the largest diff that a reviewer is asked to judge.
const MaxPatch = 400 << 10

// ErrTooLarge means that a diff is past MaxPatch. It is never cut, since nobody can approve what they have not seen.
var ErrTooLarge = errors.New("the diff is too large to review")

// Comment is what a writer said on an issue.
type Comment struct {
	Author string `json:"author"`
	Body   string `json:"body"`
}

// Data is what every prompt is made from.
type Data struct {
	Repo     string
	Issue    forge.Issue
	Comments []Comment // oldest first
	Setbacks []string  // why earlier attempts failed, oldest first
	// Docs asks for the documentation workflow, and CommentOnly for an answer in place of a change.
	Docs, CommentOnly bool
	// Dir is the checkout, from which the repository's guides are read.
	Dir          string
	Protected    []string
	MaxDiffLines int // zero is no limit
	Runner       config.RunnerKind
	// Template is the operator's file, or empty. See CheckTemplate.
	Template string
}

// Trouble is what a rework task must mend.
type Trouble struct {
	Kind      rules.ReworkKind
	Failures  []forge.Failure
	Reviewer  string
	Remarks   []forge.Remark
	Conflicts []string
}

// Text is a prompt. A runner with no system prompt sends System first.
type Text struct{ System, User string }

// Fix is the prompt for a first or further attempt at an issue.
func Fix(d Data) (Text, error) { return render(newView(d, rules.RoleFix), d.Template) }

// Rework is the prompt for mending an open MR.
func Rework(d Data, t Trouble) (Text, error) {
	d.CommentOnly = false
	v := newView(d, rules.RoleRework)
	if err := v.describe(t); err != nil {
		return Text{}, err
	}
	return render(v, d.Template)
}

// Review is the prompt for judging a patch. No operator's template changes it. It may return ErrTooLarge.
func Review(d Data, patch string) (Text, error) {
	if len(patch) > MaxPatch {
		return Text{}, fmt.Errorf("%w: %d KiB, and the limit is %d", ErrTooLarge, len(patch)>>10, MaxPatch>>10)
	}
	v := newView(d, rules.RoleReview)
	v.Patch = v.fence("diff", patch)
	return render(v, "")
}

func render(v view, custom string) (Text, error) {
	set, err := template.ParseFS(templates, "templates/*.tmpl")
	if err != nil {
		return Text{}, err
	}
	if custom != "" {
		if v.Custom, err = renderCustom(set, custom, v); err != nil {
			return Text{}, fmt.Errorf("prompt template %s: %w", custom, err)
		}
	}
	role := "work"
	if v.Role == rules.RoleReview {
		role = "review"
	}
	var system, user strings.Builder
	if err := errors.Join(set.ExecuteTemplate(&system, role+"-system", v), set.ExecuteTemplate(&user, role+"-user", v)); err != nil {
		return Text{}, err
	}
	return Text{System: system.String(), User: user.String()}, nil
}
