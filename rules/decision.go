package rules

import (
	"context"
	"time"

	"minh/config"
	"minh/forge"
)

// Action is what a janitor rule wants done.
type Action string

// The actions. Noop is never decided: it records an action that a fresh read made unnecessary.
const (
	Pass       Action = ""
	Close      Action = "close"
	Rebounce   Action = "bounce"
	Redispatch Action = "redispatch"
	Flag       Action = "flag"
	Noop       Action = "noop"
)

// Writes reports whether the action changes the forge.
func (a Action) Writes() bool { return a == Close || a == Rebounce || a == Redispatch }

// Rule is one janitor rule.
type Rule struct {
	Name string
	Kind forge.Kind
	// Restarts marks the rules that share one window and one count of heals per issue.
	Restarts bool
	// Candidates numbers the targets that a sweep examines. It makes no costly read.
	Candidates func(ctx context.Context, in Input) ([]int, error)
	// Decide judges any target of the rule's kind, candidate or not, open or not.
	Decide func(ctx context.Context, in Input, n int) (Decision, error)
}

// Decision is a janitor rule's answer for one target.
type Decision struct {
	Action Action
	// Reason is one line: why the rule fires, or why not and what would change that.
	Reason string
	// Why is, for a Pass, a few words with no names or numbers, by which a sweep adds targets up.
	Why string
	// Cause identifies what the rule fired on. It stays the same for as long as that lasts.
	Cause string
	// Comment is posted before the action. It is safe to post as it is.
	Comment string
	Bounce  Bounce
	// Again is when time alone could change the answer, or zero.
	Again time.Time
}

// Eligibility is dispatch's answer for one issue.
type Eligibility struct {
	Issue forge.Issue // zero if it is closed or gone
	// Routed means that Agent is the one for the issue, because of Route: a label or an account.
	Routed bool
	Agent  config.Agent
	Route  string
	// Eligible means that a fix task may start. Reason says why, or why not and what would change that.
	Eligible bool
	Reason   string
	// Unsure means that only a blocker which cannot be read stands in the way. That may be a passing fault, and so is no change to the issue.
	Unsure bool
	// Withdrawn means closed, unrouted, excluded, confidential or parked: a task under way is cancelled.
	Withdrawn bool
	// Parked means that the issue has the label.
	Parked bool
	// Park, if set, is why the issue must be parked now. It is then not eligible.
	Park string
	// Text is the value for IssueState.Text: empty for a writer's issue, or one that is not routed.
	Text string
	// SettledMR is the value for IssueState.SettledMR, once Park has been carried out.
	SettledMR int
	// OwnMRs counts the MRs that minh has opened for the issue, in any state.
	OwnMRs int
}

// Outcome is what the gate wants done with an MR.
type Outcome string

// The outcomes.
const (
	Ignore    Outcome = "ignore" // not the gate's business
	Wait      Outcome = "waiting"
	Leave     Outcome = "left" // for a person
	Reject    Outcome = "rejected"
	Rework    Outcome = "rework"
	Park      Outcome = "parked" // rework has reached its cap
	AskReview Outcome = "reviewing"
	Merge     Outcome = "merged"
)

// ReworkKind is what a rework task must mend.
type ReworkKind string

// The kinds of rework.
const (
	ReworkCI       ReworkKind = "ci"
	ReworkChanges  ReworkKind = "changes"
	ReworkConflict ReworkKind = "conflict"
)

// GateDecision is the gate's answer for one MR at one commit.
type GateDecision struct {
	Outcome Outcome
	// Reason says why, and what would change it. It may hold the reviewer's words, so it is not safe to post as it is.
	Reason string
	MR     forge.MR
	Issue  forge.Issue // its Number is set for each of minh's own MRs, even if the issue is closed
	// For Rework: what to mend, the request if there is one, and the entry for GateState.Reworked.
	Rework  ReworkKind
	Request forge.Review
	Cause   string
	// Astray means that git does not find the MR's branch at its head.
	Astray bool
	// Again is when to look again without an event, or zero.
	Again time.Time
}
