package review

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// marker is on the MR's one comment, until a rejection takes it over.
const marker = "gate"

// told is what an MR's comment says of a decision. Waiting reads the same whatever it is for.
func told(d rules.GateDecision) string {
	if d.Outcome == rules.Wait || d.Outcome == rules.AskReview {
		return string(rules.Wait)
	}
	return string(d.Outcome) + " " + project.Digest(d.MR.Head, d.Reason)
}

// stated is the outcome in an MR's comment, or empty if it has none.
func stated(w store.Watch) rules.Outcome {
	outcome, _, _ := strings.Cut(w.Told, " ")
	return rules.Outcome(outcome)
}

// tell keeps the MR's comment current, and announces the outcome.
func (m *watched) tell(ctx context.Context, pen project.Pen, d rules.GateDecision) error {
	var former []string
	if m.mr.Number > m.record.SettledMR { // a rejection that stopped short of closing; a reopened MR keeps its own
		former = append(former, rules.MarkerRejected)
	}
	if err := pen.Say(ctx, m.target(), marker, comment(d.Outcome, d.Reason, d.MR.Head), former...); err != nil {
		return err
	}
	outcome := d.Outcome
	if outcome == rules.Leave && d.Issue.Labels.Has(rules.LabelParked) { // parking has called for a person already
		outcome = rules.Park
	}
	if outcome != rules.Ignore {
		if err := m.announce(ctx, outcome, d.Reason, project.Title(d.Issue)); err != nil {
			return err
		}
	}
	return m.save(ctx, func(r *store.Issue) error {
		r.Watch.Told, r.Watch.Tellings = told(d), r.Watch.Tellings+1
		dropIntent(&r.Watch)
		return nil
	})
}

// announce makes one event, even if it is repeated after a crash.
func (m *watched) announce(ctx context.Context, outcome rules.Outcome, reason, title string) error {
	on := m.Subject(m.target())
	m.Metrics.GateOutcomes.WithLabelValues(string(outcome)).Inc()
	m.Log.Info("review gate", "outcome", string(outcome), "repo", m.Path, "target", on.Target, "reason", reason)
	once := project.Digest(on.URL, m.mr.Head, string(outcome), reason, strconv.Itoa(m.record.Watch.Tellings))
	return m.Store.TellReview(ctx, once, ops.ReviewEvent{
		Subject: on, Issue: m.issue, Title: title, Commit: m.mr.Head, Outcome: outcome, Reason: reason, Run: m.run(),
	})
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
		lead = "👋 minh has no more to do here"
	default:
		return "⏳ minh is checking this again. This comment will say what came of that."
	}
	return fmt.Sprintf("%s (at %.12s):\n\n%s", lead, head, project.Quote(reason))
}
