// Package ops is what an operator can ask of minh. The running service, the HTTP client and a
// store opened by a command all answer it, so the API, the commands and Slack share one behaviour.
package ops

import (
	"context"
	"errors"

	"minh/rules"
)

// Errors that name the caller's part in a failure. Their wrapped text is fit to show.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("not possible now")
)

// Operator is every question and order. A target is written as in the commands: a reference or a URL.
type Operator interface {
	Status(ctx context.Context) (Status, error)
	// History and Tasks are newest first.
	History(ctx context.Context, q HistoryQuery) ([]Entry, error)
	Tasks(ctx context.Context, q TaskQuery) ([]rules.Task, error)
	Task(ctx context.Context, id string) (rules.Task, error)
	Logs(ctx context.Context, task string) (Logs, error)
	ReportTask(ctx context.Context, r TaskReport) (rules.Task, error)
	Explain(ctx context.Context, target string) (Explanation, error)
	// Sweep runs one pass of the janitor. Failed reads are in the report's Errors.
	Sweep(ctx context.Context, r SweepRequest) (SweepReport, error)

	// Preview lists what a run of these targets, or of every project, would do.
	Preview(ctx context.Context, targets []string) (Preview, error)
	// StartRun returns as soon as the run is stored.
	StartRun(ctx context.Context, r RunRequest) (Run, error)
	Run(ctx context.Context, id string) (Run, error)

	Pause(ctx context.Context, by string) error
	Resume(ctx context.Context, by string) error
	// Cancel and Retry return a sentence that says what they did.
	Cancel(ctx context.Context, target, by string) (string, error)
	Retry(ctx context.Context, target, by string) (string, error)
}

// refusal keeps the sentinel out of the text that people read.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// Refuse returns an error that is kind, and that reads as text alone.
func Refuse(kind error, text string) error { return refusal{kind, text} }
