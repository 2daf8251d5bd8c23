package rules

import (
	"context"
	"fmt"
	"time"

	"minh/forge"
)

// The names of the janitor's rules.
const (
	ClosesKeywordDrift      = "closes_keyword_drift"
	DesignApprovedNotClosed = "design_approved_not_closed"
	LabelDispatchMiss       = "label_dispatch_miss"
	DependentUnblocked      = "dependent_unblocked"
	ZeroOutputSuccess       = "zero_output_success"
	StaleIdleAssigned       = "stale_idle_assigned"
	ReadyToMerge            = "ready_to_merge"
)

// Janitor returns the rules.
func Janitor() []Rule {
	return []Rule{
		issueRule(ClosesKeywordDrift, driftCandidates, decideDrift),
		issueRule(DesignApprovedNotClosed, storyCandidates, decideStory),
		restarting(issueRule(LabelDispatchMiss, labelCandidates, decideLabel)),
		restarting(issueRule(DependentUnblocked, assignedCandidates, decideUnblocked)),
		issueRule(ZeroOutputSuccess, zeroOutputCandidates, decideZeroOutput),
		restarting(issueRule(StaleIdleAssigned, idleCandidates, decideIdle)),
		mrRule(ReadyToMerge, readyCandidates, decideReady),
	}
}

// Names returns the names of the rules, in the same order.
func Names() []string {
	var names []string
	for _, r := range Janitor() {
		names = append(names, r.Name)
	}
	return names
}

func issueRule(name string, candidates func(*look) []int, decide func(*ticket) Decision) Rule {
	return newRule(name, forge.KindIssue, candidates, func(l *look, n int) Decision {
		switch issue, open := l.openIssue(n); {
		case !open:
			return pass("not open", "the issue is closed or gone")
		case issue.Labels.Has(LabelIgnore):
			return exempt()
		default:
			return decide(l.ticket(issue))
		}
	})
}

func mrRule(name string, candidates func(*look) []int, decide func(*look, forge.MR) Decision) Rule {
	return newRule(name, forge.KindMR, candidates, func(l *look, n int) Decision {
		switch mr, open := l.openMR(n); {
		case !open:
			return pass("not open", "the MR is merged, closed or gone")
		case mr.Labels.Has(LabelIgnore):
			return exempt()
		default:
			return decide(l, mr)
		}
	})
}

func newRule(name string, kind forge.Kind, candidates func(*look) []int, decide func(*look, int) Decision) Rule {
	return Rule{
		Name: name,
		Kind: kind,
		Candidates: func(ctx context.Context, in Input) ([]int, error) {
			return judge(ctx, in, candidates)
		},
		Decide: func(ctx context.Context, in Input, n int) (Decision, error) {
			return judge(ctx, in, func(l *look) Decision { return decide(l, n) })
		},
	}
}

func restarting(r Rule) Rule {
	r.Restarts = true
	return r
}

func pass(why, format string, args ...any) Decision {
	return Decision{Why: why, Reason: fmt.Sprintf(format, args...)}
}

func flag(cause, format string, args ...any) Decision {
	return Decision{Action: Flag, Cause: cause, Reason: fmt.Sprintf(format, args...)}
}

func exempt() Decision {
	return pass("exempt", "it is exempt until the label %s is removed", LabelIgnore)
}

// until says when time alone could change d. A time that has gone by changes nothing more.
func (l *look) until(at time.Time, d Decision) Decision {
	if at.After(l.Now) {
		d.Again = at
	}
	return d
}

// afterGrace holds a write back until the forge and the agents have had time to react by themselves.
func (l *look) afterGrace(cause time.Time, d Decision) Decision {
	due := cause.Add(l.Config.Janitor.Grace)
	if !d.Action.Writes() || !due.After(l.Now) {
		return d
	}
	return l.until(due, pass("within grace", "%s; the %s waits for janitor.grace, until %s", d.Reason, d.Action, stamp(due)))
}
