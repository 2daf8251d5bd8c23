package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

var errNoAgent = errors.New("the agent that made it is no longer configured, and there is no default agent")

const (
	// marker is on the MR's one comment, until a rejection takes it over.
	marker = "gate"
	// mergePatience is how long a forge may say that it is still checking before that counts as a refusal.
	mergePatience = 2 * time.Minute
)

// told is the digest of what an MR's comment says of a decision. Waiting reads the same whatever it is for.
func told(d rules.GateDecision) string {
	switch d.Outcome {
	case rules.Ignore, rules.Wait, rules.AskReview:
		return "going on"
	}
	return project.Digest(string(d.Outcome), d.MR.Head, d.Reason)
}

// needsWrite reports whether the forge lacks something that a decision calls for.
func (m *watched) needsWrite(d rules.GateDecision) bool {
	switch said := m.record.Watch.Told; {
	case m.record.Watch.MR != m.mr.Number: // an older MR that somebody reopened
		return false
	case d.Outcome == rules.Merge || d.Outcome == rules.Reject:
		return true
	case d.Outcome == rules.Park:
		return m.record.ToPark == ""
	case d.Outcome == rules.Leave || d.Outcome == rules.Rework:
		return said != told(d)
	default: // needs no comment, but one that is there must stay true
		return said != "" && said != told(d)
	}
}

// write decides again, under the lease and on a fresh read, and carries that decision out.
func (m *watched) write(ctx context.Context) (d rules.GateDecision, _ error) {
	if err := m.Store.MayWrite(ctx); err != nil {
		return d, err
	}
	pen, leased, err := m.PenSoon(ctx, m.issue)
	if err != nil {
		return d, err
	}
	defer pen.Release()
	if m.record, err = m.Store.Issue(leased, m.Ref(m.issue)); err != nil {
		return d, err
	}
	look, err := m.Fresh(leased)
	if err != nil {
		return d, err
	}
	if d, err = rules.Gate(leased, look.With(m.issue, m.record.IssueState).Input, m.gate.Git(m.Project), m.mr.Number); err != nil {
		return d, err
	}
	if d.MR.Head != m.mr.Head || look.Config != m.Config.Get() || m.record.ToPark != "" {
		return rules.GateDecision{Outcome: rules.Wait, Again: time.Now().Add(time.Second)}, nil
	}
	if m.record.Active != nil || !m.needsWrite(d) {
		return d, nil
	}

	switch d.Outcome {
	case rules.Merge:
		d.Again, err = m.merge(leased, pen, d)
	case rules.Reject:
		err = m.reject(leased, pen, d)
	case rules.Park:
		err = cmp.Or(m.tell(leased, pen, d), m.save(leased, func(r *store.Issue) error {
			r.ToPark = cmp.Or(r.ToPark, d.Reason)
			return nil
		}), m.Hint(ctx, forge.IssueTarget(m.issue)))
	default:
		err = m.tell(leased, pen, d)
	}
	return d, err
}

// tell keeps the MR's comment current, and announces the outcome.
func (m *watched) tell(ctx context.Context, pen project.Pen, d rules.GateDecision) error {
	if err := pen.Say(ctx, m.target(), marker, comment(d.Outcome, d.Reason, d.MR.Head), rules.MarkerRejected); err != nil {
		return err
	}
	if d.Outcome != rules.Ignore {
		if err := m.announce(ctx, d.Outcome, d.Reason, project.Title(d.Issue)); err != nil {
			return err
		}
	}
	return m.save(ctx, func(r *store.Issue) error {
		r.Watch.Told = told(d)
		return nil
	})
}

func (m *watched) announce(ctx context.Context, outcome rules.Outcome, reason, title string) error {
	on := m.Subject(m.target())
	m.Metrics.GateOutcomes.WithLabelValues(string(outcome)).Inc()
	m.Log.Info("review gate", "outcome", string(outcome), "repo", m.Path, "target", on.Target, "reason", reason)
	return m.Store.TellReview(ctx, project.Digest(on.URL, m.mr.Head, string(outcome), reason, m.record.Watch.Told), ops.ReviewEvent{
		Subject: on, Issue: m.issue, Title: title, Commit: m.mr.Head, Outcome: outcome, Reason: reason, Run: m.run(),
	})
}

// intend stores that the MR is about to be merged or closed, so that its end is known for minh's doing after a crash.
func (m *watched) intend(ctx context.Context, d rules.GateDecision, reason string) error {
	return m.save(ctx, func(r *store.Issue) error {
		if r.Watch.Closing == d.Outcome && r.Watch.Reason == reason {
			return bus.Unchanged
		}
		r.Watch.Closing, r.Watch.Reason, r.Watch.Since = d.Outcome, reason, time.Now().UTC()
		if d.Outcome == rules.Reject {
			r.AddSetback("Its merge request was rejected: " + reason)
		}
		return nil
	})
}

func (m *watched) reject(ctx context.Context, pen project.Pen, d rules.GateDecision) error {
	if err := m.intend(ctx, d, d.Reason); err != nil {
		return err
	}
	if err := pen.Say(ctx, m.target(), rules.MarkerRejected, comment(d.Outcome, d.Reason, d.MR.Head), marker); err != nil {
		return err
	}
	if err := pen.Close(ctx, m.target()); err != nil {
		return err
	}
	m.mr.State = forge.MRClosed
	return m.wrapUp(ctx, pen)
}

func (m *watched) merge(ctx context.Context, pen project.Pen, d rules.GateDecision) (again time.Time, _ error) {
	if err := m.intend(ctx, d, m.record.Gate.Reviews[d.MR.Head].Reason); err != nil {
		return again, err
	}
	err := pen.Write(ctx, func(w forge.Writer) error { return w.Merge(ctx, m.mr.Number, d.MR.Head) })
	waited := time.Since(m.record.Watch.Since)
	// Forges deny for a moment too, and a recorded refusal is final.
	passing := errors.Is(err, forge.ErrNotReady) && waited < mergePatience || errors.Is(err, forge.ErrDenied) && waited < 3*time.Second
	switch {
	case err == nil:
		m.mr.State = forge.MRMerged
		return again, m.wrapUp(ctx, pen)
	case passing || errors.Is(err, forge.ErrHeadMoved):
		return time.Now().Add(max(waited/4, 500*time.Millisecond)), nil
	case !errors.Is(err, forge.ErrNotReady) && !errors.Is(err, forge.ErrDenied) && !errors.Is(err, forge.ErrRefused):
		return again, err
	}
	return time.Now(), m.save(ctx, func(r *store.Issue) error {
		if review, ok := r.Gate.Reviews[d.MR.Head]; ok {
			review.Refusal = m.Config.Redact(err.Error())
			r.Gate.Reviews[d.MR.Head] = review
		}
		r.Watch.Closing, r.Watch.Reason, r.Watch.Since = "", "", time.Time{}
		return nil
	})
}

// wrapUpLocked is wrapUp for an MR that was found already ended.
func (m *watched) wrapUpLocked(ctx context.Context) error {
	if m.record.Watch.MR != m.mr.Number {
		return m.Store.Notes(Name, m.Project.Project).Clear(ctx, m.mr.Number)
	}
	pen, ctx, err := m.PenSoon(ctx, m.issue)
	if err != nil {
		return err
	}
	defer pen.Release()
	if m.record, err = m.Store.Issue(ctx, m.Ref(m.issue)); err != nil || m.record.Watch.MR != m.mr.Number {
		return err
	}
	return m.wrapUp(ctx, pen)
}

// wrapUp records the end of an MR, and if that was the gate's doing says so. It can be repeated.
func (m *watched) wrapUp(ctx context.Context, pen project.Pen) error {
	w, url := m.record.Watch, m.Subject(m.target()).URL
	merged := w.Closing == rules.Merge && m.mr.State == forge.MRMerged
	if merged || w.Closing == rules.Reject && m.mr.State == forge.MRClosed {
		issue, err := m.Repo.Issue(ctx, m.issue)
		if err != nil && !errors.Is(err, forge.ErrNotFound) {
			return err
		}
		status := fmt.Sprintf("↩️ The gate rejected %s, and minh will try again with its reason while attempts are left.\n\n%s", url, project.Quote(w.Reason))
		if merged {
			status = "🚀 minh merged " + url + "."
			err = cmp.Or(m.noteMerged(ctx), pen.Say(ctx, m.target(), marker, comment(rules.Merge, w.Reason, m.mr.Head)))
		}
		if err == nil && !issue.Labels.Has(rules.LabelParked) {
			err = pen.SetStatus(ctx, m.issue, status)
		}
		if err != nil && !errors.Is(err, forge.ErrNotFound) {
			return err
		}
		if err := m.announce(ctx, w.Closing, w.Reason, project.Title(issue)); err != nil {
			return err
		}
	}
	if err := m.Store.Notes(Name, m.Project.Project).Clear(ctx, m.mr.Number); err != nil {
		return err
	}
	if err := m.save(ctx, func(r *store.Issue) error {
		if r.Watch.MR == m.mr.Number {
			r.Watch = store.Watch{}
		}
		return nil
	}); err != nil {
		return err
	}
	return m.Hint(ctx, forge.IssueTarget(m.issue), m.target())
}

func (m *watched) noteMerged(ctx context.Context) error {
	ids := []string{m.record.Watch.ReviewTask}
	if last := m.record.Last; last != nil && !last.External {
		ids = append(ids, last.ID)
	}
	return m.Store.NoteVerdict(ctx, rules.Verdict{Approved: true, Reason: m.record.Watch.Reason, Merged: true}, ids...)
}

// note lists an MR as needing a person for as long as it is left for one. A parked issue is listed already.
func (m *watched) note(ctx context.Context, d rules.GateDecision) error {
	notes := m.Store.Notes(Name, m.Project.Project)
	if d.Outcome != rules.Leave || d.Issue.Labels.Has(rules.LabelParked) {
		return notes.Clear(ctx, m.mr.Number)
	}
	title := d.MR.Title
	if d.Issue.Confidential {
		title = project.Title(d.Issue)
	}
	_, err := notes.Raise(ctx, m.mr.Number, ops.Attention{Kind: ops.AttentionLeft, Subject: m.Subject(m.target()), Title: title, Reason: d.Reason}, d.MR.Head)
	return err
}

// comment is what the MR is told of an outcome.
func comment(outcome rules.Outcome, reason, head string) string {
	var lead string
	switch outcome {
	case rules.Leave:
		lead = "🙋 minh has left this for a person"
	case rules.Reject:
		lead = "↩️ minh has rejected this and closes it"
	case rules.Rework:
		lead = "🔧 minh is reworking this"
	case rules.Park:
		lead = "🅿️ minh has stopped reworking this, and parks its issue"
	case rules.Merge:
		lead = "🚀 minh merged this, with green CI and its reviewer's approval"
	case rules.Ignore:
		lead = "minh has no more to do here"
	default:
		return "⏳ minh is taking this through its gate again."
	}
	return fmt.Sprintf("%s (at %.12s):\n\n%s", lead, head, project.Quote(reason))
}
