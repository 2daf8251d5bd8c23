package forge

import (
	"fmt"
	"strconv"
	"strings"
)

// Project names a project on a configured forge.
type Project struct {
	Forge string `json:"forge"`
	Path  string `json:"repo"`
}

func (p Project) String() string { return p.Forge + ":" + p.Path }

// Kind tells issues from MRs, which GitLab numbers separately.
type Kind string

// The kinds of target.
const (
	KindIssue Kind = "issue"
	KindMR    Kind = "mr"
)

// Target is an issue or MR within a project.
type Target struct {
	Kind   Kind `json:"kind"`
	Number int  `json:"number"`
}

// IssueTarget names an issue.
func IssueTarget(n int) Target { return Target{KindIssue, n} }

// MRTarget names an MR.
func MRTarget(n int) Target { return Target{KindMR, n} }

// Key is the target's name in the store and on the bus, such as "issue-42".
func (t Target) Key() string { return string(t.Kind) + "-" + strconv.Itoa(t.Number) }

// ParseKey is the reverse of Key.
func ParseKey(key string) (Target, bool) {
	kind, number, _ := strings.Cut(key, "-")
	n, err := strconv.Atoi(number)
	return Target{Kind(kind), n}, err == nil && (Kind(kind) == KindIssue || Kind(kind) == KindMR)
}

// Dialect is how a forge writes references. It needs no request.
type Dialect struct {
	BaseURL   string // no trailing slash
	MRSigil   string // "!" or "#"
	IssuePath string // between a project's URL and an issue's number, such as "/-/issues/"
	MRPath    string
}

// Short is the target as people write it within its project: #42 or !7.
func (d Dialect) Short(t Target) string {
	if t.Kind == KindMR {
		return d.MRSigil + strconv.Itoa(t.Number)
	}
	return "#" + strconv.Itoa(t.Number)
}

// ProjectURL is a project's page.
func (d Dialect) ProjectURL(path string) string { return d.BaseURL + "/" + path }

// URL is a target's page.
func (d Dialect) URL(path string, t Target) string {
	middle := d.IssuePath
	if t.Kind == KindMR {
		middle = d.MRPath
	}
	return fmt.Sprintf("%s%s%d", d.ProjectURL(path), middle, t.Number)
}
