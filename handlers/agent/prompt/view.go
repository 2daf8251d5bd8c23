package prompt

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"minh/config"
	"minh/rules"
)

// How much of each kind of text a prompt holds, in bytes.
const (
	maxName     = 1 << 10
	maxBody     = 64 << 10
	maxComment  = 16 << 10
	maxComments = 48 << 10
	maxSetback  = 4 << 10
	maxSetbacks = 5 // a count
	maxLog      = 12 << 10
	maxTrouble  = 64 << 10
)

// view is what a template sees. Each text in it that came from outside is already fenced.
type view struct {
	Role              rules.Role
	Repo, URL         string
	Number            int
	Docs, CommentOnly bool
	Command           bool // the runner reports through a file
	Protected         []string
	MaxDiffLines      int
	Tag               string
	Custom            string

	Title, Body, Labels        string
	Comments, Setbacks, Guides []string
	Kind                       rules.ReworkKind
	Trouble                    []string
	Patch                      string
}

func newView(d Data, role rules.Role) view {
	v := view{
		Role: role, Repo: d.Repo, URL: d.Issue.URL, Number: d.Issue.Number, Docs: d.Docs, CommentOnly: d.CommentOnly,
		Command: d.Runner == config.RunnerCommand, Protected: d.Protected, MaxDiffLines: d.MaxDiffLines,
		Tag: "data-" + strings.ToLower(rand.Text()[:16]),
	}
	body, comments := Excerpt(d.Issue.Body, d.Comments)
	v.Title, v.Body = v.fence("title", head(d.Issue.Title, maxName)), v.fence("description", body)
	if len(d.Issue.Labels) > 0 {
		v.Labels = v.fence("labels", head(strings.Join(d.Issue.Labels, ", "), maxName))
	}
	for _, c := range comments {
		v.Comments = append(v.Comments, v.fence("comment", c.Author+" wrote:\n"+c.Body))
	}
	for _, s := range d.Setbacks[max(0, len(d.Setbacks)-maxSetbacks):] {
		v.Setbacks = append(v.Setbacks, v.fence("earlier attempt", head(s, maxSetback)))
	}
	for _, guide := range guides(d.Dir) {
		v.Guides = append(v.Guides, v.fence("guide", guide))
	}
	return v
}

// fence marks text as data. The tag is drawn at random for each prompt, so no text can hold its end.
func (v view) fence(kind, text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
	return fmt.Sprintf("<%s kind=%q>\n%s\n</%[1]s>", v.Tag, kind, strings.TrimRight(text, "\r\n"))
}

func (v *view) describe(t Trouble) error {
	var parts []string
	switch v.Kind = t.Kind; t.Kind {
	case rules.ReworkCI:
		for _, f := range t.Failures {
			parts = append(parts, head(f.Name, maxName)+"\n"+head(f.Detail, maxName)+"\n"+tail(f.Log, maxLog))
		}
	case rules.ReworkChanges:
		for _, r := range t.Remarks {
			by := t.Reviewer
			if r.Path != "" {
				by += " on " + r.Path
			}
			if r.Line > 0 {
				by += fmt.Sprint(":", r.Line)
			}
			parts = append(parts, head(by, maxName)+" wrote:\n"+head(r.Body, maxComment))
		}
	case rules.ReworkConflict:
		if len(t.Conflicts) > 0 {
			parts = []string{head(strings.Join(t.Conflicts, "\n"), maxComment)}
		}
	default:
		return fmt.Errorf("unknown kind of rework %q", t.Kind)
	}
	room := maxTrouble
	for i, part := range parts {
		part = v.fence(string(t.Kind), part)
		if room -= len(part); room < 0 {
			v.Trouble = append(v.Trouble, fmt.Sprintf("[%d more left out]", len(parts)-i))
			break
		}
		v.Trouble = append(v.Trouble, part)
	}
	return nil
}

// Excerpt cuts an issue's description and comments to what an agent is shown, and says where it cut.
// The latest comments are kept. The list is never nil.
func Excerpt(body string, comments []Comment) (string, []Comment) {
	const overhead = 100 // of a fence
	kept, room := []Comment{}, maxComments
	for i, c := range slices.Backward(comments) {
		c = Comment{head(c.Author, maxName), head(c.Body, maxComment)}
		if room -= len(c.Author) + len(c.Body) + overhead; room < 0 {
			kept = append(kept, Comment{"minh", fmt.Sprintf("[%d earlier comments left out]", i+1)})
			break
		}
		kept = append(kept, c)
	}
	slices.Reverse(kept)
	return head(body, maxBody), kept
}

func head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "\n[the rest is left out]"
}

func tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return "[the start is left out]\n" + strings.ToValidUTF8(text[len(text)-limit:], "")
}
