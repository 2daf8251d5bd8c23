package rules

import "time"

// The labels that minh gives a meaning to.
const (
	LabelParked    = "minh:parked"
	LabelIgnore    = "janitor:ignore"
	LabelGenerated = "self-maintenance-generated"
	LabelWontfix   = "wontfix"
)

// MarkerRejected names the marker on the comment with which the gate closes an MR. It is how a
// rejection is told from a person's close even when the store is lost.
const MarkerRejected = "rejected"

// IssueState is all that minh remembers of one issue. It is one record, so that one
// compare-and-set settles every race about that issue. The zero value is an issue never seen.
type IssueState struct {
	// Eligible is what dispatch last saw. Its turn to true makes the issue due.
	Eligible bool `json:"eligible,omitempty"`
	// Due is when the issue became due. A fix task's end clears it.
	Due time.Time `json:"due,omitzero"`
	// Asked means that retry made it due, so it starts even without auto_dispatch.
	Asked bool `json:"asked,omitempty"`
	// Parked is whether the label was there when dispatch last looked. Its removal starts afresh.
	Parked bool `json:"parked,omitempty"`
	// Afresh is when a person last gave the issue a new start, by retry or by unparking.
	Afresh time.Time `json:"afresh,omitzero"`
	// Text is the digest of a non-writer's title and description as they were when routed.
	Text string `json:"text,omitempty"`

	// Active is minh's queued or running task, in any role, on the issue or its MR.
	Active *Task `json:"active,omitempty"`
	// Last is the latest fix task apart from Active: minh's own once it has ended, or another
	// system's in any status.
	Last *Task `json:"last,omitempty"`
	// LastStart and LastSuccess cover all fix tasks, and so outlast Last.
	LastStart   time.Time `json:"last_start,omitzero"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Attempts counts the fix tasks since the last fresh start, and Setbacks says how they failed.
	Attempts int      `json:"attempts,omitempty"`
	Setbacks []string `json:"setbacks,omitempty"`
	// SettledMR is the highest of minh's own closed MRs whose closing has been dealt with.
	SettledMR int `json:"settled_mr,omitempty"`

	// Heals counts the janitor's restarts since the last success or fresh start.
	Heals int `json:"heals,omitempty"`
	// Bounce is a restart that has begun and must be completed.
	Bounce *Bounce `json:"bounce,omitempty"`

	Gate GateState `json:"gate,omitzero"`
}

// Bounce is the label or the assignees that a restart takes off and puts back.
type Bounce struct {
	Label     string   `json:"label,omitempty"`
	Assignees []string `json:"assignees,omitempty"`
}

// GateState is what the gate remembers of minh's open MR for the issue.
type GateState struct {
	MR int `json:"mr,omitempty"`
	// Head is the commit last seen, and HeadSeen when it first was: the wait for CI starts then.
	Head     string    `json:"head,omitempty"`
	HeadSeen time.Time `json:"head_seen,omitzero"`
	// Astray is since when the MR's branch has been gone or at another commit, while the forge says Head.
	Astray time.Time `json:"astray,omitzero"`
	// Reviews holds the reviewer's one answer for each commit.
	Reviews map[string]Review `json:"reviews,omitempty"`
	// Reworked has the GateDecision.Cause of each rework that was done.
	Reworked []string `json:"reworked,omitempty"`
}

// Review is the end of the reviewer's task on one commit.
type Review struct {
	Verdict
	// Failed means that there is no verdict. Reason says why.
	Failed bool `json:"failed,omitempty"`
	// Refusal is why the forge would not merge the approved commit.
	Refusal string `json:"refusal,omitempty"`
}
