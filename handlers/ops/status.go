package ops

import (
	"time"

	"minh/config"
	"minh/rules"
)

// Status is what needs a person, health and spend.
type Status struct {
	Version string `json:"version"`
	Host    string `json:"host"`
	Ready   bool   `json:"ready"`
	// Paused and Outage are nil unless they hold minh back.
	Paused *Hold `json:"paused"`
	Outage *Hold `json:"model_outage"`

	JanitorEnabled  bool        `json:"janitor_enabled"`
	JanitorMode     config.Mode `json:"janitor_mode"`
	SelfMaintenance bool        `json:"self_maintenance"`

	// Attention is newest first and cut to MaxAttention. AttentionTotal counts all of it.
	Attention      []Attention `json:"attention"`
	AttentionTotal int         `json:"attention_total"`
	Running        int         `json:"running"`
	Queued         int         `json:"queued"`
	Run            *Run        `json:"run"` // the requested run under way
	Spend          Spend       `json:"spend"`

	Rules     []RuleCount      `json:"rules"`
	Projects  []ProjectHealth  `json:"projects"`
	Consumers []ConsumerHealth `json:"consumers"`
	// Warnings are sentences: a bad config file, a key that needs a restart, dropped messages, lost webhooks.
	Warnings []string `json:"warnings"`
	// LastEvent is the id from which /events continues this picture.
	LastEvent uint64 `json:"last_event"`
}

// MaxAttention is how many items a Status lists.
const MaxAttention = 500

// Hold is something that stops new tasks.
type Hold struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// AttentionKind sorts what needs a person.
type AttentionKind string

// The kinds.
const (
	AttentionReady   AttentionKind = "ready"
	AttentionBailed  AttentionKind = "bailed_out"
	AttentionFlag    AttentionKind = "flag"
	AttentionParked  AttentionKind = "parked"
	AttentionLeft    AttentionKind = "left"
	AttentionFinding AttentionKind = "finding" // a write that dry-run held back
)

// Attention is one thing that needs a person. It goes once that ends.
type Attention struct {
	Kind AttentionKind `json:"kind"`
	Subject
	Title  string       `json:"title"`
	Rule   string       `json:"rule,omitempty"`
	Action rules.Action `json:"action,omitempty"`
	Reason string       `json:"reason"`
	Since  time.Time    `json:"since"`
}

// Spend is one UTC day's money and runs, beside their limits.
type Spend struct {
	Day         string  `json:"day"`
	SpentUSD    float64 `json:"spent_usd"`
	ReservedUSD float64 `json:"reserved_usd"`
	LimitUSD    float64 `json:"limit_usd"`
	Runs        int     `json:"runs"`
	RunLimit    int     `json:"run_limit"` // 0 is none
}

// ChartDays is how far back a RuleCount looks.
const ChartDays = 7

// RuleCount is how often a rule fired, or would have, in the last ChartDays.
type RuleCount struct {
	Rule      string `json:"rule"`
	Mode      string `json:"mode"` // "off", or a config.Mode
	Fired     int    `json:"fired"`
	WouldHave int    `json:"would_have"`
}

// ProjectHealth is how well minh sees one project.
type ProjectHealth struct {
	Forge        string    `json:"forge"`
	Repo         string    `json:"repo"`
	URL          string    `json:"url"`
	LastDelivery time.Time `json:"last_delivery,omitzero"`
	LastSweep    time.Time `json:"last_good_sweep,omitzero"`
	Error        string    `json:"error,omitempty"` // of the latest sweep
	// Unannounced counts the changes that the latest sweep found and no delivery had told of.
	Unannounced int  `json:"unannounced_changes"`
	HasReports  bool `json:"has_task_reports"`
}

// ConsumerHealth is one consumer's backlog.
type ConsumerHealth struct {
	Name    string `json:"name"`
	Lag     uint64 `json:"lag"`
	Dropped uint64 `json:"dropped"`
}
