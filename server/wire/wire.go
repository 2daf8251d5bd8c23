// Package wire holds the JSON bodies that the server and its client share beyond the types of ops.
package wire

import (
	"errors"
	"net/http"

	"minh/handlers/ops"
)

// NDJSON is the media type with which a sweep streams its progress.
const NDJSON = "application/x-ndjson"

// Problem is the body of every error.
type Problem struct {
	Error  string `json:"error"`
	Status int    `json:"status"`
}

// Hold is the body of pause and resume.
type Hold struct {
	By string `json:"by,omitempty"`
}

// Order is the body of cancel and retry.
type Order struct {
	Target string `json:"target"`
	By     string `json:"by,omitempty"`
}

// Result is a sentence that says what an order did.
type Result struct {
	Message string `json:"message"`
}

// Targets is the body of a preview.
type Targets struct {
	Targets []string `json:"targets,omitempty"`
}

// SweepLine is one line of a streamed sweep. It has one field set; a report or a problem is the last.
type SweepLine struct {
	Progress *ops.SweepProgress `json:"progress,omitempty"`
	Report   *ops.SweepReport   `json:"report,omitempty"`
	Problem  *Problem           `json:"problem,omitempty"`
}

var refusals = map[int]error{
	http.StatusBadRequest: ops.ErrInvalid,
	http.StatusNotFound:   ops.ErrNotFound,
	http.StatusConflict:   ops.ErrConflict,
}

// ProblemOf gives an Operator's error its status.
func ProblemOf(err error) Problem {
	for status, kind := range refusals {
		if errors.Is(err, kind) {
			return Problem{err.Error(), status}
		}
	}
	return Problem{err.Error(), http.StatusInternalServerError}
}

// Err is the inverse of ProblemOf.
func (p Problem) Err() error {
	if kind, ok := refusals[p.Status]; ok {
		return ops.Refuse(kind, p.Error)
	}
	return errors.New(p.Error)
}
