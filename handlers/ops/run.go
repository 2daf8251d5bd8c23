package ops

import "time"

// Preview is what a requested run would do.
type Preview struct {
	Issues []RunItem `json:"issues"`
	// Skipped has the labelled or named issues that would not be worked on, each with its reason.
	Skipped   []RunItem `json:"skipped"`
	BudgetUSD float64   `json:"budget_usd"`
	MaxTurns  int       `json:"max_turns"`
}

// TheRun is the target by which cancel names the requested run that is under way.
const TheRun = "run"

// RunRequest starts a run.
type RunRequest struct {
	// Targets are exactly the issues to work on. None means all that a preview would list.
	Targets []string `json:"targets,omitempty"`
	By      string   `json:"by,omitempty"`
	// Thread is the Slack thread that follows the run.
	Thread Thread `json:"-"`
}

// Thread is a conversation in Slack.
type Thread struct {
	Channel string `json:"channel"`
	TS      string `json:"ts"`
}

// ItemStatus is how far a run has come with one issue.
type ItemStatus string

// The statuses.
const (
	ItemPending ItemStatus = "pending"
	ItemRunning ItemStatus = "running"
	ItemSuccess ItemStatus = "success"
	ItemFailed  ItemStatus = "failed"
	ItemSkipped ItemStatus = "skipped"
)

// RunItem is one issue of a preview or a run.
type RunItem struct {
	Subject
	Issue  int        `json:"issue_iid"`
	Title  string     `json:"title"`
	Label  string     `json:"label,omitempty"` // the label or account that routed it
	Status ItemStatus `json:"status"`
	Reason string     `json:"reason,omitempty"`
	Task   string     `json:"task,omitempty"`
	MRURL  string     `json:"mr_url,omitempty"`
}

// Run is a requested run.
type Run struct {
	ID           string    `json:"id"`
	By           string    `json:"by"`
	Host         string    `json:"host"`
	Thread       Thread    `json:"thread,omitzero"`
	Items        []RunItem `json:"items,omitempty"`
	Total        int       `json:"total"`
	BudgetUSD    float64   `json:"budget_usd"`
	CostUSD      float64   `json:"cost_usd"`
	SuccessCount int       `json:"success_count"`
	FailureCount int       `json:"failure_count"`
	SkippedCount int       `json:"skipped_count"`
	SuccessRate  float64   `json:"success_rate"` // a percentage of the issues that were tried
	StartedAt    time.Time `json:"started_at"`
	FinishedAt   time.Time `json:"finished_at,omitzero"`
}
