package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"minh/bus"
	"minh/forge"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// endedByGate reports whether an MR came to the end that the gate had set out to give it.
func endedByGate(r store.Issue, mr forge.MR) bool {
	w := r.Watch
	return w.MR == mr.Number &&
		(w.Closing == rules.Merge && mr.State == forge.MRMerged && mr.Head == r.Gate.Head || w.Closing == rules.Reject && mr.State == forge.MRClosed)
}

// ended is wrapUp for an MR that was found already merged, closed or gone.
func (m *watched) ended(ctx context.Context) error {
	// Once the next attempt has begun, the issue's lease and its status comment are that attempt's.
	if r := m.record; !endedByGate(r, m.mr) || r.Active != nil || r.LastStart.After(r.Watch.Since) {
		return m.wrapUp(ctx, nil)
	}
	pen, ctx, err := m.PenSoon(ctx, m.issue)
	if err != nil {
		return err
	}
	defer pen.Release()
	if m.record, err = m.Store.Issue(ctx, m.Ref(m.issue)); err != nil {
		return err
	}
	return m.wrapUp(ctx, &pen)
}

// wrapUp records the end of an MR. If that was the gate's doing it says so, and given a pen on the
// forge too. It can be repeated.
func (m *watched) wrapUp(ctx context.Context, pen *project.Pen) error {
	m.diffs.forget(m.mr.Number)
	if err := m.Store.Notes(Name, m.Project.Project).Clear(ctx, m.mr.Number); err != nil || m.record.Watch.MR != m.mr.Number {
		return err
	}
	own := endedByGate(m.record, m.mr)
	if own {
		if err := m.tellEnd(ctx, pen); err != nil {
			return err
		}
	}
	if err := m.save(ctx, func(r *store.Issue) error {
		if r.Watch.MR != m.mr.Number {
			return bus.Unchanged
		}
		if own && r.Watch.Closing == rules.Reject { // from here on, it can only be open because a person wants that
			r.SettledMR = max(r.SettledMR, m.mr.Number)
		}
		r.Watch = store.Watch{}
		return nil
	}); err != nil {
		return err
	}
	return m.Hint(ctx, forge.IssueTarget(m.issue), m.target())
}

func (m *watched) tellEnd(ctx context.Context, pen *project.Pen) error {
	w, url := m.record.Watch, m.Subject(m.target()).URL
	issue, err := m.Repo.Issue(ctx, m.issue)
	if err != nil && !errors.Is(err, forge.ErrNotFound) {
		return err
	}
	status := rejectedStatus(url, w.Reason, m.Settings().AutoDispatch)
	if w.Closing == rules.Merge {
		status = "🚀 minh merged " + url + "."
		if err := m.noteMerged(ctx); err != nil {
			return err
		}
	}
	// First, so that people hear of a merge even if the forge takes no comment.
	if err := m.announceEnd(ctx, issue); err != nil || pen == nil {
		return err
	}
	var onMR, onIssue error
	if w.Closing == rules.Merge {
		onMR = pen.Say(ctx, m.target(), marker, comment(rules.Merge, w.Reason, m.mr.Head), rules.MarkerRejected)
	}
	if issue.Number != 0 && !issue.Labels.Has(rules.LabelParked) {
		onIssue = pen.SetStatus(ctx, m.issue, status)
	}
	return cmp.Or(onMR, onIssue)
}

func (m *watched) announceEnd(ctx context.Context, issue forge.Issue) error {
	w := m.record.Watch
	if w.EndTold {
		return nil
	}
	if err := m.announce(ctx, w.Closing, w.Reason, project.Title(issue)); err != nil {
		return err
	}
	return m.save(ctx, func(r *store.Issue) error {
		if r.Watch.MR != w.MR {
			return bus.Unchanged
		}
		r.Watch.EndTold = true
		return nil
	})
}

// rejectedStatus tells the issue what comes after a rejection.
func rejectedStatus(url, reason string, autoDispatch bool) string {
	next := "minh will try again with its reason while attempts are left"
	if !autoDispatch {
		next = "another attempt waits for `minh retry` or a requested run"
	}
	return fmt.Sprintf("↩️ The gate rejected %s, and %s.\n\n%s", url, next, project.Quote(reason))
}

func (m *watched) noteMerged(ctx context.Context) error {
	ids := []string{m.record.Watch.ReviewTask}
	if last := m.record.Last; last != nil && !last.External {
		ids = append(ids, last.ID)
	}
	return m.Store.NoteVerdict(ctx, rules.Verdict{Approved: true, Reason: m.record.Watch.Reason, Merged: true}, ids...)
}
