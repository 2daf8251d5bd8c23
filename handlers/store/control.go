package store

import (
	"context"
	"errors"
	"time"

	"minh/handlers/ops"
)

const controlKey = "control"

// ErrPaused is the answer to a forge write while minh is paused.
var ErrPaused = errors.New("minh is paused")

// Control is what holds all replicas back, and the one requested run.
type Control struct {
	Paused *ops.Hold `json:"paused,omitempty"`
	Outage *ops.Hold `json:"outage,omitempty"`
	// OutageAgent met the outage, and is the one probed at NextProbe. Empty is the reviewer.
	OutageAgent string    `json:"outage_agent,omitempty"`
	NextProbe   time.Time `json:"next_probe,omitzero"`
	// LimitTold is the last day on which operators were told of a daily limit.
	LimitTold string `json:"limit_told,omitempty"`
	Run       string `json:"run,omitempty"`
}

// Hold says why no task starts, or is empty.
func (c Control) Hold() string {
	switch {
	case c.Paused != nil:
		return "minh is paused"
	case c.Outage != nil:
		return "the model API is failing: " + c.Outage.Reason
	}
	return ""
}

// Control reads the controls from the leader.
func (s *Store) Control(ctx context.Context) (Control, error) {
	c, _, err := s.control.Get(ctx, controlKey)
	return c, err
}

// ControlCopy reads this process's copy of the controls.
func (s *Store) ControlCopy(ctx context.Context) (Control, error) {
	err := s.control.copy.Loaded(ctx)
	c, _ := s.control.copy.Get(controlKey)
	return c, err
}

// UpdateControl changes the controls by compare-and-set.
func (s *Store) UpdateControl(ctx context.Context, change func(*Control) error) (Control, error) {
	return s.control.Update(ctx, controlKey, change)
}

// MayWrite returns nil only if the store says, just now, that minh is not paused.
func (s *Store) MayWrite(ctx context.Context) error {
	c, err := s.Control(ctx)
	if err == nil && c.Paused != nil {
		return ErrPaused
	}
	return err
}

// Run is a requested run, with the count of its issues that have been dealt with.
type Run struct {
	ops.Run
	Next int `json:"next"`
	// Cancel is why it is to start no more tasks.
	Cancel string `json:"cancel,omitempty"`
}

// Run reads a requested run.
func (s *Store) Run(ctx context.Context, id string) (Run, bool, error) { return s.runs.Get(ctx, id) }

// UpdateRun changes a requested run by compare-and-set.
func (s *Store) UpdateRun(ctx context.Context, id string, change func(*Run) error) (Run, error) {
	return s.runs.Update(ctx, id, change)
}
