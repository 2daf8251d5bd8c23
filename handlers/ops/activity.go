package ops

import (
	"time"

	"minh/rules"
)

// EventType is an event's name on /events, and its envelope's type.
type EventType string

// The events of the activity stream. Each one's id is its place in that stream.
const (
	TypeJanitor EventType = "janitor_action"
	TypeTask    EventType = "task"
	TypeReview  EventType = "review"
	TypeRun     EventType = "run"
	TypeNotice  EventType = "notice"
)

// Event is one envelope of the activity stream, encoded, with its id.
type Event struct {
	ID   uint64
	Type EventType
	JSON []byte
}

// HiddenTitle stands in for the title of a confidential issue, or of its MR.
const HiddenTitle = "(confidential)"

// Subject is the issue or MR that something is about.
type Subject struct {
	Forge  string `json:"forge"`
	Repo   string `json:"repo"`
	Target string `json:"target"` // #42 or !7
	URL    string `json:"url"`
}

// Ref is the subject as the commands take it.
func (s Subject) Ref() string { return s.Forge + ":" + s.Repo + s.Target }

// Entry is one janitor action: a history entry, a sweep's finding and a janitor_action envelope.
type Entry struct {
	ID     uint64       `json:"id,omitempty"` // absent from a finding that was suppressed
	Type   EventType    `json:"type"`
	Rule   string       `json:"rule"`
	Action rules.Action `json:"action"`
	Subject
	Details string    `json:"details"`
	DryRun  bool      `json:"dry_run"`
	TS      time.Time `json:"ts"`
	// Confidential marks a flag that must not be passed on to Slack.
	Confidential bool `json:"confidential,omitempty"`
	// Suppressed means that a rail held the action back, and Rail names it.
	Suppressed bool   `json:"suppressed,omitempty"`
	Rail       string `json:"rail,omitempty"`
}

// TaskEvent tells of each change of a task's status.
type TaskEvent struct {
	ID   uint64     `json:"id,omitempty"`
	Type EventType  `json:"type"`
	Task rules.Task `json:"task"`
	TS   time.Time  `json:"ts"`
}

// ReviewEvent tells of each new outcome of the gate.
type ReviewEvent struct {
	ID   uint64    `json:"id,omitempty"`
	Type EventType `json:"type"`
	Subject
	Issue   int           `json:"issue_iid"`
	Title   string        `json:"issue_title"`
	Commit  string        `json:"commit"`
	Outcome rules.Outcome `json:"outcome"`
	Reason  string        `json:"reason"`
	Run     string        `json:"run,omitempty"` // the requested run that made the MR
	TS      time.Time     `json:"ts"`
}

// RunChange is what a RunEvent tells.
type RunChange string

// The changes. RunSkipped is about Item.
const (
	RunStarted  RunChange = "started"
	RunSkipped  RunChange = "skipped"
	RunSpent    RunChange = "budget_spent"
	RunFinished RunChange = "finished"
)

// RunEvent tells of a requested run's progress. Its tasks' results are TaskEvents.
type RunEvent struct {
	ID     uint64    `json:"id,omitempty"`
	Type   EventType `json:"type"`
	Change RunChange `json:"change"`
	Run    Run       `json:"run"` // without its items
	Item   *RunItem  `json:"item,omitempty"`
	TS     time.Time `json:"ts"`
}

// NoticeKind is what a Notice tells.
type NoticeKind string

// The notices. Only NoticeParked has a subject.
const (
	NoticeParked     NoticeKind = "parked"
	NoticeOutage     NoticeKind = "model_outage"
	NoticeRecovered  NoticeKind = "model_recovered"
	NoticeDailyLimit NoticeKind = "daily_limit"
	NoticePaused     NoticeKind = "paused"
	NoticeResumed    NoticeKind = "resumed"
)

// Notice tells operators of something that is not one task's or one run's.
type Notice struct {
	ID      uint64     `json:"id,omitempty"`
	Type    EventType  `json:"type"`
	Kind    NoticeKind `json:"kind"`
	Subject *Subject   `json:"subject,omitempty"`
	Details string     `json:"details"`
	TS      time.Time  `json:"ts"`
}
