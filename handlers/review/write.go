package review

import (
	"context"
	"sync"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// needsWrite reports whether the forge lacks something that a decision about an MR calls for.
func needsWrite(r store.Issue, mr int, d rules.GateDecision) bool {
	switch {
	case r.Watch.MR != mr || r.Active != nil || r.ToPark != "":
		return false
	case d.Outcome == rules.Merge || d.Outcome == rules.Reject || d.Outcome == rules.Park:
		return true
	case stated(r.Watch) == rules.Park && d.Issue.Labels.Has(rules.LabelParked): // one escalation is enough
		return false
	case d.Outcome == rules.Leave || d.Outcome == rules.Rework || r.Watch.Told != "":
		return r.Watch.Told != told(d) || r.Watch.Closing != ""
	default: // no comment is needed, unless it is to take back a rejection that was begun
		return r.Watch.Closing == rules.Reject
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
	if d, err = m.lastLook(leased, look); err != nil {
		return d, err
	}
	switch {
	case d.MR.Number == 0: // it has ended
		mr, _, err := look.Reader.MR(leased, m.mr.Number)
		if err != nil {
			return d, err
		}
		m.mr.State, m.mr.Head = mr.State, mr.Head
		return d, m.wrapUp(leased, &pen)
	case d.MR.Head != m.mr.Head && m.listed:
		return d, errListedHead
	case d.MR.Head != m.mr.Head || look.Config != m.Config.Get():
		return rules.GateDecision{Outcome: rules.Wait, Again: time.Now().Add(time.Second)}, nil
	case !needsWrite(m.record, m.mr.Number, d):
	case d.Outcome == rules.Merge:
		d.Again, err = m.merge(leased, pen, d)
	case d.Outcome == rules.Reject:
		err = m.reject(leased, pen, d)
	case d.Outcome == rules.Park:
		err = m.park(leased, pen, d)
	default:
		err = m.tell(leased, pen, d)
	}
	return d, err
}

// lastLook is the gate on a fresh read. The gate asks for one thing after another, so all that it is
// likely to want is asked for at once: that is quicker, and leaves less time for any of it to change.
func (m *watched) lastLook(ctx context.Context, look project.Look) (rules.GateDecision, error) {
	var ahead sync.WaitGroup
	defer ahead.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	expected := sync.OnceValues(func() (rules.Diff, error) { return m.measure(ctx, m.mr) })
	// The reader keeps each answer for the gate, which meets any error itself.
	ahead.Go(func() { _, _ = expected() })
	ahead.Go(func() { _, _, _ = look.Reader.OpenIssue(ctx, m.issue) })
	if mr, open, err := look.Reader.OpenMR(ctx, m.mr.Number); err != nil {
		return rules.GateDecision{}, err
	} else if open {
		ahead.Go(func() { _, _ = look.Reader.Reviews(ctx, mr) })
		ahead.Go(func() { _, _ = look.Reader.CI(ctx, mr) })
	}
	git := func(ctx context.Context, mr forge.MR) (rules.Diff, error) {
		if mr.Head == m.mr.Head && mr.Base == m.mr.Base {
			return expected()
		}
		return m.measure(ctx, mr)
	}
	return rules.Gate(ctx, look.With(m.issue, m.record.IssueState).Input, inspector(git), m.mr.Number)
}

func (m *watched) park(ctx context.Context, pen project.Pen, d rules.GateDecision) error {
	if m.record.Watch.Told != told(d) {
		if err := m.tell(ctx, pen, d); err != nil {
			return err
		}
	}
	if err := m.save(ctx, func(r *store.Issue) error {
		r.ToPark = d.Reason
		return nil
	}); err != nil {
		return err
	}
	return m.Hint(ctx, forge.IssueTarget(m.issue))
}

// intend stores that the MR is about to be merged or closed, so that its end is known for minh's doing after a crash.
func (m *watched) intend(ctx context.Context, outcome rules.Outcome, reason string) error {
	return m.save(ctx, func(r *store.Issue) error {
		w := &r.Watch
		if w.Closing == outcome && w.Reason == reason {
			return bus.Unchanged
		}
		w.Closing, w.Reason, w.Since, w.Refusals = outcome, reason, time.Now().UTC(), store.Refusals{}
		if outcome == rules.Reject {
			r.AddSetback("Its merge request was rejected: " + reason)
		}
		return nil
	})
}

// dropIntent keeps a person's later merge or close from being taken for minh's.
func dropIntent(w *store.Watch) {
	w.Closing, w.Reason, w.Since, w.Refusals, w.EndTold = "", "", time.Time{}, store.Refusals{}, false
}

func (m *watched) reject(ctx context.Context, pen project.Pen, d rules.GateDecision) error {
	if err := m.intend(ctx, rules.Reject, d.Reason); err != nil {
		return err
	}
	if err := pen.Say(ctx, m.target(), rules.MarkerRejected, comment(rules.Reject, d.Reason, d.MR.Head), marker); err != nil {
		return err
	}
	if err := pen.Close(ctx, m.target()); err != nil {
		return err
	}
	m.mr.State = forge.MRClosed
	return m.wrapUp(ctx, &pen)
}
