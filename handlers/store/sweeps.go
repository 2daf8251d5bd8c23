package store

import (
	"context"
	"time"

	"minh/forge"
)

// Sweep is a project's latest sweep, and what outlasts it.
type Sweep struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Pending names the consumers that have yet to get through it without an error.
	Pending []string `json:"pending,omitempty"`
	Error   string   `json:"error,omitempty"`
	// Writes counts the janitor's live actions since it started, those on events too. Capped is
	// whether one had to wait.
	Writes int  `json:"writes,omitempty"`
	Capped bool `json:"capped,omitempty"`

	LastGood time.Time `json:"last_good,omitzero"`
	// Owed is how far back lookback must reach while a pause or the cap holds writes back.
	Owed         time.Time `json:"owed,omitzero"`
	LastDelivery time.Time `json:"last_delivery,omitzero"`
	// Unannounced counts the changes that sweeps found before any delivery told of them, the latest made at UnannouncedAt.
	Unannounced   int       `json:"unannounced,omitempty"`
	UnannouncedAt time.Time `json:"unannounced_at,omitzero"`
	// Reported is when another system last reported a task.
	Reported time.Time `json:"reported,omitzero"`
}

// Since is where a lookback of that length starts: it stretches over all that has not been dealt with.
func (s Sweep) Since(now time.Time, lookback time.Duration) time.Time {
	since := now.Add(-lookback)
	for _, t := range []time.Time{s.LastGood, s.Owed} {
		if !t.IsZero() && t.Before(since) {
			since = t
		}
	}
	return since
}

// Complete records that every consumer has been through the sweep.
func (s *Sweep) Complete(lookback time.Duration, paused bool) {
	if s.Capped || paused {
		s.Owed = s.Since(s.Started, lookback)
	} else {
		s.Owed = time.Time{}
	}
	s.Pending, s.Error, s.LastGood = nil, "", s.Started
}

// Sweep reads this process's copy of a project's sweep record.
func (s *Store) Sweep(ctx context.Context, p forge.Project) (Sweep, error) {
	err := s.sweeps.copy.Loaded(ctx)
	sweep, _ := s.sweeps.copy.Get(p.String())
	return sweep, err
}

// UpdateSweep changes a project's sweep record by compare-and-set.
func (s *Store) UpdateSweep(ctx context.Context, p forge.Project, change func(*Sweep) error) (Sweep, error) {
	return s.sweeps.Update(ctx, p.String(), change)
}
