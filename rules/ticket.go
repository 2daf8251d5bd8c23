package rules

import (
	"slices"
	"strings"
	"sync"
	"time"

	"minh/forge"
)

// ticket is one open issue and what can be read about it. Each read is made when a rule first gets
// far enough to ask, and at most once.
type ticket struct {
	*look
	issue forge.Issue

	state        func() IssueState
	mrs          func() []forge.MR // the issue's MRs in any state, in rising order of number
	blockers     func() blockers
	comments     func() []forge.Comment
	reopenings   func() []forge.Change
	labelChanges func() []forge.Change
}

func (l *look) ticket(issue forge.Issue) *ticket {
	t, n := &ticket{look: l, issue: issue}, issue.Number
	t.state = sync.OnceValue(func() IssueState { return l.record(n) })
	t.mrs = sync.OnceValue(t.readMRs)
	t.blockers = sync.OnceValue(t.readBlockers)
	t.comments = sync.OnceValue(func() []forge.Comment {
		if issue.Comments == 0 {
			return nil
		}
		return readOf(l, "the comments", l.Forge.Comments, forge.IssueTarget(n))
	})
	t.reopenings = sync.OnceValue(func() []forge.Change { return readOf(l, "the reopenings", l.Forge.Reopenings, n) })
	t.labelChanges = sync.OnceValue(func() []forge.Change { return readOf(l, "the label changes", l.Forge.LabelChanges, n) })
	return t
}

func (t *ticket) readMRs() []forge.MR {
	var mrs []forge.MR
	for _, mr := range readOf(t.look, "the issue's MRs", t.Forge.MRsMentioning, t.issue) {
		if n, ok := branchIssue(mr); ok && n == t.issue.Number || t.isWriter(mr.Author) && t.closes(mr, t.issue.Number) {
			mrs = append(mrs, mr)
		}
	}
	slices.SortFunc(mrs, func(a, b forge.MR) int { return a.Number - b.Number })
	return mrs
}

// mrIn returns the issue's MR in a state. Of several, it is the one that ended last.
func (t *ticket) mrIn(state forge.MRState) (found forge.MR, ok bool) {
	for _, mr := range t.mrs() {
		if mr.State == state && (!ok || mr.Ended.After(found.Ended)) {
			found, ok = mr, true
		}
	}
	return found, ok
}

func (t *ticket) reopenedSince(start time.Time) bool {
	return slices.ContainsFunc(t.reopenings(), func(c forge.Change) bool { return since(c.At, start) })
}

// lastChange returns when a label was last put on or taken off, or zero.
func (t *ticket) lastChange(kind forge.ChangeKind, label string) (at time.Time) {
	for _, c := range t.labelChanges() {
		if c.Kind == kind && strings.EqualFold(c.Label, label) {
			at = latest(at, c.At)
		}
	}
	return at
}

// lastComment returns when one of some accounts last commented, or zero. minh's notes are not their work.
func (t *ticket) lastComment(by func(account string) bool) (at time.Time) {
	for _, c := range t.comments() {
		if by(c.Author) && !forge.HasMarker(c.Body) {
			at = latest(at, c.Created)
		}
	}
	return at
}
