package rules

import "time"

// Role is what a task is for.
type Role string

// The roles.
const (
	RoleFix    Role = "fix"
	RoleReview Role = "review"
	RoleRework Role = "rework"
)

// Status is where a task is in its life.
type Status string

// The statuses.
const (
	Queued      Status = "queued"
	Running     Status = "running"
	Success     Status = "success"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
	Cancelled   Status = "cancelled"
)

// Active reports whether the task has yet to end.
func (s Status) Active() bool { return s == Queued || s == Running }

// Task is one agent process on one target. This is both its stored and its public form.
type Task struct {
	ID       string `json:"id"`
	Forge    string `json:"forge"`
	Repo     string `json:"repo"`
	Target   string `json:"target"`
	URL      string `json:"url,omitempty"`
	Role     Role   `json:"role"`
	Agent    string `json:"agent"`
	Runner   string `json:"runner,omitempty"`
	External bool   `json:"external,omitempty"` // reported by another system
	Run      string `json:"run,omitempty"`      // the requested run that it belongs to
	Attempt  int    `json:"attempt,omitempty"`
	Host     string `json:"host,omitempty"`

	Status    Status   `json:"status"`
	Success   bool     `json:"success"`
	MRURL     string   `json:"mr_url"`
	Error     string   `json:"error"`
	Summary   string   `json:"summary,omitempty"`
	FollowUps []string `json:"follow_up_issues"` // their URLs
	// Delivered means that minh opened an MR, closed the issue or posted the summary for this task.
	Delivered bool `json:"delivered,omitempty"`

	Issue      int    `json:"issue_iid"`
	IssueTitle string `json:"issue_title"`
	ProjectID  int64  `json:"project_id"`

	Turns   *int     `json:"turns_used"` // nil if not reported
	Elapsed float64  `json:"elapsed_seconds"`
	CostUSD *float64 `json:"cost_usd"` // nil if not reported
	// ChargedUSD is what counted against the limits.
	ChargedUSD float64  `json:"charged_usd"`
	Verdict    *Verdict `json:"review_verdict"`

	QueuedAt   time.Time `json:"queued_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Verdict is the reviewer's word on one commit, and what came of it.
type Verdict struct {
	Approved bool   `json:"approved"`
	Reason   string `json:"reason"`
	Merged   bool   `json:"merged"`
}
