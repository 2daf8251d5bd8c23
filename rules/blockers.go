package rules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/forge"
	"minh/rules/prose"
)

// blockers sums up an issue's native dependencies and those in its description.
type blockers struct {
	// open names a blocker that is open or cannot be read, or is empty if there is none.
	open       string
	unreadable bool // the one that open names
	// With none open: whether there are any, and when the last of them closed.
	exist  bool
	closed time.Time
}

// DependsOn returns the blockers that an issue's description names, or prose.ErrTooBig.
func DependsOn(in Input, issue forge.Issue) ([]prose.Ref, error) {
	refs, err := in.place().Blockers(issue.Body)
	return slices.DeleteFunc(refs, func(r prose.Ref) bool { return r == prose.Ref{Number: issue.Number} }), err
}

// WaitsFor reports whether an issue's description names a blocker in the project at path.
func WaitsFor(in Input, issue forge.Issue, path string, blocker int) bool {
	if !strings.Contains(issue.Body, strconv.Itoa(blocker)) {
		return false
	}
	refs, _ := DependsOn(in, issue) // no close can unblock a description that is too big to read
	if strings.EqualFold(path, in.Project.Path) {
		path = ""
	}
	return slices.Contains(refs, prose.Ref{Path: strings.ToLower(path), Number: blocker})
}

// readBlockers stops at the first that is open, and tries those that cost no request first.
func (t *ticket) readBlockers() blockers {
	refs, err := DependsOn(t.Input, t.issue)
	if err != nil {
		return blockers{open: "a description that is " + err.Error()}
	}
	for _, ref := range refs {
		if ref.Path != "" {
			continue
		}
		if _, open := t.openIssue(ref.Number); open {
			return blockers{open: t.linkName(forge.Link{Number: ref.Number})}
		}
	}
	var b blockers
	add := func(link forge.Link, name string) {
		b.exist, b.closed = true, latest(b.closed, link.Closed)
		if link.Open && b.open == "" {
			b.open, b.unreadable = name, link.Number == 0
		}
	}
	for _, link := range readOf(t.look, "the blockers", t.Forge.Blockers, t.issue.Number) {
		add(link, t.linkName(link))
	}
	for i := 0; i < len(refs) && b.open == ""; i++ {
		named := forge.Link{Path: cmp.Or(refs[i].Path, t.Project.Path), Number: refs[i].Number}
		add(t.lookup(named), t.linkName(named))
	}
	return b
}

func (l *look) lookup(ref forge.Link) forge.Link {
	link := read(l, "a blocker", func(ctx context.Context) (forge.Link, error) { return l.Forge.Lookup(ctx, ref.Path, ref.Number) })
	if link.Number == 0 && l.Dialect.MRSigil == "#" { // issues and MRs share their numbers, so it may be either
		link = read(l, "a blocker", func(ctx context.Context) (forge.Link, error) { return l.Forge.LookupMR(ctx, ref.Path, ref.Number) })
	}
	return link
}

func (in Input) linkName(link forge.Link) string {
	switch {
	case link.Number == 0:
		return "an issue that minh cannot read"
	case strings.EqualFold(link.Path, in.Project.Path):
		link.Path = ""
	}
	return fmt.Sprintf("%s#%d", link.Path, link.Number)
}

func blocked(b blockers) Decision {
	return pass("open blocker", "it is blocked by %s; closing or removing the blocker changes that", b.open)
}
