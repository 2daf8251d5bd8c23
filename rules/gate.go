package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"minh/config"
	"minh/forge"
)

// Gate judges one of minh's own MRs at its present head.
func Gate(ctx context.Context, in Input, git Git, mr int) (GateDecision, error) {
	return judge(ctx, in, func(l *look) GateDecision {
		found, open := l.openMR(mr)
		if !open {
			return GateDecision{Outcome: Ignore, Reason: "the MR is merged, closed or gone"}
		}
		g := &gate{look: l, rules: in.settings(), mr: found}
		n, own := OwnIssue(in, found)
		if !own {
			return g.answer(Ignore, "minh did not open this MR, and the gate is only for its own")
		}
		if g.issue, open = l.openIssue(n); !open {
			g.issue = forge.Issue{Number: n}
		}
		return g.admit(git, open)
	})
}

// HandsOff says why minh must not push to its own open MR, or is empty.
func HandsOff(ctx context.Context, in Input, mr forge.MR) (string, error) {
	return judge(ctx, in, func(l *look) string {
		n, _ := OwnIssue(in, mr)
		issue, open := l.openIssue(n)
		return (&gate{look: l, rules: in.settings(), mr: mr, issue: issue, record: l.record(n)}).handsOff(open)
	})
}

// Reworker is the agent that made an issue's MR or, failing that, one that could have.
func Reworker(in Input, issue forge.Issue, state IssueState) (config.Agent, bool) {
	able := func(a config.Agent) bool { return a.Output != config.OutputComment }
	if last := state.Last; last != nil && !last.External {
		if agent, ok := in.findAgent(func(a config.Agent) bool { return a.Name == last.Agent && able(a) }); ok {
			return agent, true
		}
	}
	if agent, _, ok := Route(in, issue); ok && able(agent) {
		return agent, true
	}
	return in.findAgent(func(a config.Agent) bool { return a.IsDefault() && able(a) })
}

// gate is what is known of one MR as it goes through the steps.
type gate struct {
	*look
	rules config.SelfMaintenance
	mr    forge.MR
	issue forge.Issue
	// record is the issue's, and state its part about this MR.
	record IssueState
	state  GateState
	// The writers' standing verdicts.
	approver string
	requests []forge.Review
}

// admit is the steps that the gate and rework both obey.
func (g *gate) admit(git Git, issueOpen bool) GateDecision {
	if !g.rules.Enabled {
		return g.answer(Ignore, "self_maintenance.enabled is off")
	}
	if g.record = g.look.record(g.issue.Number); g.record.Gate.MR == g.mr.Number {
		g.state = g.record.Gate
	}
	if task := g.record.Active; task != nil && !g.reopened() {
		return g.answer(Wait, "a %s task is %s, and the gate goes on when it ends", task.Role, task.Status)
	}
	if why := g.handsOff(issueOpen); why != "" {
		return g.leave("%s", why)
	}
	diff := readOf(g.look, "the diff", git.Inspect, g.mr)
	if errors.Is(g.err, forge.ErrHeadMoved) {
		g.err = nil
		return g.astray()
	}
	if diff.Foreign {
		return g.leave("it has a commit that minh did not make, so minh neither changes nor merges it")
	}
	for _, r := range g.reviews(g.mr) {
		switch {
		case !g.isWriter(r.Author):
		case r.Approved:
			g.approver = r.Author
		default:
			g.requests = append(g.requests, r)
		}
	}
	return g.weigh(diff)
}

// astray waits for the forge to catch up with a push. That takes a moment, or never happens.
func (g *gate) astray() GateDecision {
	var waited time.Duration
	if g.state.Head == g.mr.Head && !g.state.Astray.IsZero() {
		waited = g.Now.Sub(g.state.Astray)
	}
	d := g.leave("its branch is gone or no longer at %s, and the forge has not noticed; pushing the branch again may mend that", short(g.mr.Head))
	if waited < g.rules.CIPollTimeout {
		d = g.answer(Wait, "the branch has moved on from %s, and the gate starts again on its new head", short(g.mr.Head))
		d.Again = g.Now.Add(pollDelay(waited, g.rules.CIPollInterval))
	}
	d.Astray = true
	return d
}

func (g *gate) reopened() bool { return g.mr.Number <= g.record.SettledMR }

func (g *gate) handsOff(issueOpen bool) string {
	if g.reopened() {
		return "it was closed and has been reopened, so it is a person's to merge, or to close again"
	}
	if g.mr.Draft {
		return "the MR is a draft, and minh keeps off it until it is marked ready"
	}
	if label, ok := g.mr.Labels.Find(append([]string{LabelParked}, g.rules.ExcludedLabels...)...); ok {
		return fmt.Sprintf("the MR is excluded until its label %q is removed", label)
	}
	if !issueOpen {
		return "the issue is closed; reopen it, or merge or close the MR"
	}
	if why := g.withdrawal(g.issue); why != "" {
		return why
	}
	if !g.isWriter(g.issue.Author) {
		return "the issue's author is not a writer, so a person must review and merge what came of it"
	}
	return ""
}

// weigh takes the steps from Size to CI. Rework comes before whatever only keeps an MR from
// being merged, since it does not depend on auto_merge.
func (g *gate) weigh(diff Diff) GateDecision {
	for _, r := range g.requests {
		if cause := reworkCause(ReworkChanges, r.ID); !slices.Contains(g.state.Reworked, cause) {
			d := g.rework(ReworkChanges, r.ID, r.Author+" requested changes")
			d.Request = r
			return d
		}
	}
	stop := g.barrier(diff)
	if path := untested(g.rules, diff.Files); path != "" && stop == "" && !IsDocs(g.Input, g.issue) {
		d := g.reject(fmt.Sprintf("it changes the source file %q but adds no line to any test (test_paths)", path))
		if d.Outcome == Reject {
			return d
		}
		stop = d.Reason
	}
	if diff.Conflict {
		return g.rework(ReworkConflict, g.mr.Head, fmt.Sprintf("%s conflicts with the target branch", short(g.mr.Head)))
	}
	ci := g.ci(g.mr)
	switch {
	case ci == forge.CIRed:
		return g.rework(ReworkCI, g.mr.Head, describeCI(ci, g.mr))
	case ci != forge.CIGreen:
		return g.awaitCI(ci, stop)
	case stop != "":
		return g.leave("%s", stop)
	}
	return g.conclude()
}

// barrier says why the MR cannot be merged without a person whatever CI says, or is empty.
func (g *gate) barrier(diff Diff) string {
	switch {
	case !g.rules.AutoMerge:
		return "auto_merge is off, so a person merges it"
	case len(g.requests) > 0:
		return fmt.Sprintf("the request for changes from %s was reworked and still stands; it needs their approval, or to be dismissed", g.requests[0].Author)
	case g.mr.Base != g.defaultBranch():
		return "it no longer targets the default branch, so a person must merge it"
	}
	if why := g.unfitForGate(diff.Files); why != "" {
		return why + ", so a person must review it"
	}
	return ""
}

// headSeen is when minh first saw the MR's present head.
func (g *gate) headSeen() time.Time {
	if g.state.Head == g.mr.Head && !g.state.HeadSeen.IsZero() {
		return g.state.HeadSeen
	}
	return g.Now
}

// awaitCI polls even for an MR that will not be merged, so that red CI is reworked.
func (g *gate) awaitCI(ci forge.CIState, stop string) GateDecision {
	seen := g.headSeen()
	left := seen.Add(g.rules.CIPollTimeout).Sub(g.Now)
	var d GateDecision
	switch {
	case stop != "" && (g.rules.AutoMerge || left <= 0):
		d = g.leave("%s", stop)
	case left <= 0:
		d = g.leave("%s after ci_poll_timeout (%s); the gate goes on if it turns green", describeCI(ci, g.mr), span(g.rules.CIPollTimeout))
	default:
		d = g.answer(Wait, "%s yet", describeCI(ci, g.mr))
	}
	if left > 0 {
		d.Again = g.Now.Add(min(left, pollDelay(g.Now.Sub(seen), g.rules.CIPollInterval)))
	}
	return d
}

// conclude is the steps Reviewer and Merge, for a green head that nothing else stops.
func (g *gate) conclude() GateDecision {
	head := short(g.mr.Head)
	switch review, asked := g.state.Reviews[g.mr.Head]; {
	case !asked:
		return g.answer(AskReview, "CI is green on %s, which the reviewer has yet to judge", head)
	case review.Failed:
		return g.leave("the reviewer gave no verdict on %s, so it needs a person's review, or minh retry: %s", head, review.Reason)
	case !review.Approved:
		return g.reject(fmt.Sprintf("the reviewer rejected %s: %s", head, review.Reason))
	case review.Refusal != "":
		return g.leave("the reviewer approved %s, but the forge would not merge it, so it needs a person, or minh retry: %s", head, review.Refusal)
	default:
		return g.answer(Merge, "CI is green on %s, and the reviewer approved it: %s", head, review.Reason)
	}
}

func reworkCause(kind ReworkKind, of string) string { return string(kind) + ":" + of }

// rework asks for one task for each head or request, up to the cap.
func (g *gate) rework(kind ReworkKind, of, problem string) GateDecision {
	cause, done := reworkCause(kind, of), len(g.state.Reworked)
	switch _, staffed := Reworker(g.Input, g.issue, g.record); {
	case !staffed:
		return g.leave("%s, and no agent can rework it: the one that made it is gone from agents, which has no default", problem)
	case slices.Contains(g.state.Reworked, cause):
		return g.leave("%s, and rework did not mend that, so a person must", problem)
	case done >= g.rules.MaxRework:
		return g.answer(Park, "%s, and the MR has had %s, which is all that max_rework allows", problem, count(done, "rework"))
	}
	d := g.answer(Rework, "%s; rework %d of %d is to mend that", problem, done+1, g.rules.MaxRework)
	d.Rework, d.Cause = kind, cause
	return d
}

func (g *gate) reject(why string) GateDecision {
	if g.approver != "" {
		return g.leave("%s approved the MR, so it stays open for a person, though %s", g.approver, why)
	}
	return g.answer(Reject, "%s", why)
}

// leave gives the MR to a person. Without auto_merge it is theirs already, and nothing need be said.
func (g *gate) leave(format string, args ...any) GateDecision {
	if !g.rules.AutoMerge {
		return g.answer(Ignore, format, args...)
	}
	return g.answer(Leave, format, args...)
}

func (g *gate) answer(outcome Outcome, format string, args ...any) GateDecision {
	return GateDecision{Outcome: outcome, Reason: fmt.Sprintf(format, args...), MR: g.mr, Issue: g.issue}
}
