package ops

import (
	"time"

	"minh/config"
	"minh/rules"
)

// The sizes of a page of history or tasks.
const (
	DefaultLimit = 100
	MaxLimit     = 10_000
)

// HistoryQuery filters the janitor's history. A zero field matches everything.
type HistoryQuery struct {
	Rule   string
	Action rules.Action
	Repo   string
	Target string // 42, #42, !7 or acme/api#42
	Since  time.Time
	DryRun *bool
	Before uint64
	Limit  int
}

// TaskQuery filters task records. A zero field matches everything.
type TaskQuery struct {
	Status rules.Status
	Role   rules.Role
	Repo   string
	Target string // as in HistoryQuery; an issue also matches the tasks on its MR
	Run    string
	Before string // a task's id
	Limit  int
}

// TaskReport is another system's word on one of its tasks.
type TaskReport struct {
	ID         string       `json:"id"`
	Forge      string       `json:"forge,omitempty"`
	Repo       string       `json:"repo"`
	Target     string       `json:"target"`
	Agent      string       `json:"agent"`
	Status     rules.Status `json:"status"`
	Turns      *int         `json:"turns"`
	CostUSD    *float64     `json:"cost_usd"`
	MRURL      string       `json:"mr_url,omitempty"`
	StartedAt  time.Time    `json:"started_at,omitzero"`
	FinishedAt time.Time    `json:"finished_at,omitzero"`
}

// Logs is a task's output, redacted and bounded.
type Logs struct {
	Transcript string `json:"transcript"`
	Stderr     string `json:"stderr"`
}

// Explanation is what each part of minh makes of a target now.
type Explanation struct {
	Subject
	Title    string    `json:"title"`
	Opinions []Opinion `json:"opinions"`
}

// Opinion is the answer of dispatch, the gate or one rule.
type Opinion struct {
	By     string    `json:"by"`     // "dispatch", "gate" or a rule's name
	Target string    `json:"target"` // the one asked about, or its MR or issue
	Answer string    `json:"answer"` // a word or two, such as "eligible", "close" or "pass"
	Reason string    `json:"reason"`
	Again  time.Time `json:"again,omitzero"`
}

// SweepRequest asks for one pass of the janitor.
type SweepRequest struct {
	Projects []string    `json:"projects,omitempty"` // paths or URLs; none is all
	Mode     config.Mode `json:"mode,omitempty"`     // dry-run unless set
	// Progress, if set, is told of each project and rule as its turn comes.
	Progress func(SweepProgress) `json:"-"`
}

// SweepProgress is how far a sweep has come, in rules run on projects.
type SweepProgress struct {
	Repo  string `json:"repo"`
	Rule  string `json:"rule"`
	Done  int    `json:"done"`
	Total int    `json:"total"`
}

// SweepReport is the result of one pass.
type SweepReport struct {
	Mode        config.Mode `json:"mode"`
	Findings    []Entry     `json:"findings"`
	Rules       []RuleTally `json:"rules"`
	ForgeReads  int         `json:"forge_reads"`
	ForgeWrites int         `json:"forge_writes"`
	// Notes say what the janitor could not see or do, such as the rules that missing task reports blind.
	Notes  []string `json:"notes,omitempty"`
	Errors []string `json:"errors,omitempty"`
}

// RuleTally is what one rule did in a sweep.
type RuleTally struct {
	Rule       string         `json:"rule"`
	Examined   int            `json:"examined"`
	Fired      int            `json:"fired"`
	PassedOver map[string]int `json:"passed_over"` // by reason
}
