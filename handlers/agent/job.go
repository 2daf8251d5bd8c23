// Package agent runs one agent process, contained, and says how it ended.
package agent

import (
	"net/http"
	"time"

	"minh/config"
	"minh/rules"
)

// Job is one agent process to run.
type Job struct {
	Role   rules.Role
	Target string // such as acme/api#42
	Runner config.Runner
	// Dir is the work tree. A reviewer cannot write to it.
	Dir string
	// ReadPaths are readable too, even inside the data directory.
	ReadPaths []string
	// A command runner gets System and Prompt on stdin.
	System, Prompt string
	// MaxTurns and BudgetUSD bind the claude runner, which does not start without a budget.
	MaxTurns  int
	BudgetUSD float64
	Timeout   time.Duration
	// Tools, if set, is an MCP server that the agent reaches with a token of its own.
	Tools http.Handler
	// Started, if set, is called once the process is running.
	Started func()
}

// FollowUp is an issue that the agent suggests.
type FollowUp struct {
	Title string `json:"title"`
	Body  string `json:"body"`
}

// Result is how a job ended. Every string in it is redacted and bounded.
type Result struct {
	// Success, for a reviewer, means that it gave a verdict.
	Success        bool
	Error, Summary string
	FollowUps      []FollowUp
	Verdict        *rules.Verdict
	Turns          *int     // nil if not reported
	CostUSD        *float64 // nil if not reported
	// Outage says why the model API failed, if that was not the doing.
	Outage             string
	Transcript, Stderr string
}
