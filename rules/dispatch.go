package rules

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"minh/forge"
)

// Dispatch judges whether a fix task may start on an issue. Whether minh is starting tasks at all
// (self_maintenance.enabled, auto_dispatch, Input.Hold) is for the caller to say.
func Dispatch(ctx context.Context, in Input, issue int) (Eligibility, error) {
	return judge(ctx, in, func(l *look) Eligibility {
		found, open := l.openIssue(issue)
		if !open {
			return Eligibility{Withdrawn: true, Reason: "the issue is closed or gone", SettledMR: l.record(issue).SettledMR}
		}
		return l.ticket(found).eligibility()
	})
}

func (t *ticket) eligibility() Eligibility {
	state := t.state()
	e := Eligibility{Issue: t.issue, Parked: t.issue.Labels.Has(LabelParked), SettledMR: state.SettledMR}
	if e.Agent, e.Route, e.Routed = Route(t.Input, t.issue); !e.Routed {
		e.Withdrawn, e.Reason = true, t.whyNotRouted(t.issue)
		return e
	}
	if !t.isWriter(t.issue.Author) {
		e.Text = digest(t.issue)
	}
	e.Reason = t.withdrawal(t.issue)
	if e.Withdrawn = e.Reason != ""; e.Parked {
		return e
	}
	if state.Parked { // the label has just been removed, which starts afresh
		state.Text, state.Attempts = "", 0
	}

	// Only the latest of minh's MRs matters: any earlier close was dealt with before it was opened.
	var own forge.MR
	for _, mr := range t.mrs() {
		if n, ok := OwnIssue(t.Input, mr); ok && n == t.issue.Number {
			own = mr
			e.OwnMRs++
		}
	}
	if own.State == forge.MRClosed {
		e.SettledMR = max(e.SettledMR, own.Number)
	}
	switch {
	case e.SettledMR > state.SettledMR && t.turnedDown(own):
		return e.parking("a person closed minh's MR %s without merging it", t.mrName(own))
	case e.Text != "" && state.Text != "" && e.Text != state.Text:
		return e.parking("its author is not a writer, and its title or description changed after it was routed")
	case e.Withdrawn:
		return e
	}
	if e.Reason = t.obstacle(); e.Reason != "" {
		return e
	}
	if b := t.blockers(); b.open != "" {
		e.Reason, e.Unsure = blocked(b).Reason, b.unreadable
		return e
	}
	// A non-writer can make their issue eligible again at will, so for them even a success is an attempt.
	again := e.Text != "" && !state.Eligible && state.Active == nil
	if state.Attempts >= t.settings().MaxAttempts && (again || state.fellShort(own)) {
		return e.parking("%s did not fix it (self_maintenance.max_attempts)", count(state.Attempts, "attempt"))
	}
	e.Eligible, e.Reason = true, fmt.Sprintf("%q routes it to the agent %s, and nothing stands in its way", e.Route, e.Agent.Name)
	return e
}

func (e Eligibility) parking(format string, args ...any) Eligibility {
	e.Park = fmt.Sprintf(format, args...)
	e.Reason = e.Park + "; it is for a person, until minh retry"
	return e
}

// withdrawal says why minh must keep off an open issue altogether, or is empty.
func (in Input) withdrawal(issue forge.Issue) string {
	if issue.Labels.Has(LabelParked) {
		return "the issue is parked; remove the label " + LabelParked + " or use minh retry"
	}
	if issue.Confidential {
		return "the issue is confidential, and no agent may read it while it is"
	}
	if label, ok := issue.Labels.Find(in.settings().ExcludedLabels...); ok {
		return fmt.Sprintf("the issue is excluded until its label %q is removed", label)
	}
	return ""
}

// obstacle says what a routed issue is waiting for, blockers apart, or is empty.
func (t *ticket) obstacle() string {
	if n, limit := utf8.RuneCountInString(cleanText(t.issue.Body)), t.settings().MaxDescription; n > limit {
		return fmt.Sprintf("its description has %d characters; shorten it to %d, or raise self_maintenance.max_description", n, limit)
	}
	if mr, ok := t.mrIn(forge.MROpen); ok {
		return fmt.Sprintf("its MR %s is open; no other is started unless that one is closed", t.mrName(mr))
	}
	if mr, ok := t.mrIn(forge.MRMerged); ok && !t.reopenedSince(mr.Ended) {
		return fmt.Sprintf("its MR %s was merged; if work remains, close the issue and reopen it", t.mrName(mr))
	}
	return ""
}

// turnedDown reports whether a person closed minh's MR, and nobody has asked for another since.
// It can tell from the forge alone, so losing the store neither unparks an issue nor parks it again.
func (t *ticket) turnedDown(mr forge.MR) bool {
	if since(t.state().Afresh, mr.Ended) {
		return false
	}
	rejection := func(c forge.Comment) bool { return t.isOwn(c.Author) && forge.IsMarked(c.Body, MarkerRejected) }
	return !slices.ContainsFunc(readOf(t.look, "the MR's comments", t.Forge.Comments, forge.MRTarget(mr.Number)), rejection) &&
		!since(t.lastChange(forge.Unlabelled, LabelParked), mr.Ended) &&
		!t.reopenedSince(mr.Ended)
}

// fellShort reports whether the latest attempt failed or was cancelled, or made the MR own and that was closed.
func (s IssueState) fellShort(own forge.MR) bool {
	switch {
	case s.Active != nil:
		return false
	case s.Last != nil && (s.Last.Status == Failed || s.Last.Status == Cancelled):
		return true
	default:
		return own.State == forge.MRClosed && (s.Last == nil || s.Last.MRURL != "")
	}
}

func digest(issue forge.Issue) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(cleanText(issue.Title)+"\x00"+cleanText(issue.Body))))
}

// cleanText makes a text the same whether a browser or the API saved it.
func cleanText(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "\r\n", "\n")) }
