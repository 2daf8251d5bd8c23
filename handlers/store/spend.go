package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"minh/bus"
	"minh/config"
	"minh/handlers/ops"
)

// day is one UTC day's money. Every limit is checked in the compare-and-set that changes it.
type day struct {
	Spent    float64            `json:"spent"`
	Reserved map[string]float64 `json:"reserved,omitempty"` // by task
	Runs     int                `json:"runs"`
}

// Today names the UTC day that limits apply to.
func Today() string { return time.Now().UTC().Format(time.DateOnly) }

// Round rounds away the drift of adding floats.
func Round(usd float64) float64 { return math.Round(usd*1e6) / 1e6 }

// Limit is the error of a start that a daily limit holds back.
type Limit struct {
	Reason string
	// Passing means that it is only other tasks' reservations that are in the way.
	Passing bool
}

func (l *Limit) Error() string { return l.Reason }

// Want is what a start asks of the day.
type Want struct {
	Task string
	USD  float64
	Run  bool // it counts as a run
}

func (d day) reserved() (usd float64) {
	for _, r := range d.Reserved {
		usd += r
	}
	return Round(usd)
}

func (d day) admits(w Want, limits config.SelfMaintenance) error {
	if _, again := d.Reserved[w.Task]; again {
		return nil
	}
	if w.Run && limits.MaxDailyRuns > 0 && d.Runs >= limits.MaxDailyRuns {
		return &Limit{Reason: fmt.Sprintf("today's %d runs (max_daily_runs) are used up", limits.MaxDailyRuns)}
	}
	if w.Task != "" && (w.USD <= 0 || Round(d.Spent+d.reserved()+w.USD) > limits.MaxDailyUSD) {
		return &Limit{
			Reason:  fmt.Sprintf("$%.2f of today's $%.2f (max_daily_usd) is spent, and the next task may cost $%.2f", d.Spent, limits.MaxDailyUSD, w.USD),
			Passing: w.USD > 0 && Round(d.Spent+w.USD) <= limits.MaxDailyUSD,
		}
	}
	return nil
}

// Allowance reads a day once, and returns a function that says whether it would admit a start.
func (s *Store) Allowance(ctx context.Context, date string, limits config.SelfMaintenance) (func(Want) error, error) {
	d, _, err := s.days.Get(ctx, date)
	return func(w Want) error { return d.admits(w, limits) }, err
}

// Reserve sets money aside, or returns a *Limit. Asking twice for one task reserves once.
func (s *Store) Reserve(ctx context.Context, date string, w Want, limits config.SelfMaintenance) error {
	_, err := s.days.Update(ctx, date, func(d *day) error {
		if _, again := d.Reserved[w.Task]; again {
			return bus.Unchanged
		}
		if err := d.admits(w, limits); err != nil {
			return err
		}
		if w.Run {
			d.Runs++
		}
		if w.Task != "" {
			if d.Reserved == nil {
				d.Reserved = map[string]float64{}
			}
			d.Reserved[w.Task] = w.USD
		}
		return nil
	})
	return err
}

// Charge turns a task's reservation into spend, and reports whether it was the call that did so.
func (s *Store) Charge(ctx context.Context, date, task string, usd float64) (charged bool, _ error) {
	_, err := s.days.Update(ctx, date, func(d *day) error {
		if _, charged = d.Reserved[task]; !charged {
			return bus.Unchanged
		}
		delete(d.Reserved, task)
		d.Spent = Round(d.Spent + usd)
		return nil
	})
	return charged && err == nil, err
}

// Spend is a day's money beside its limits.
func (s *Store) Spend(ctx context.Context, date string, limits config.SelfMaintenance) (ops.Spend, error) {
	d, _, err := s.days.Get(ctx, date)
	return ops.Spend{
		Day: date, SpentUSD: d.Spent, ReservedUSD: d.reserved(), LimitUSD: limits.MaxDailyUSD,
		Runs: d.Runs, RunLimit: limits.MaxDailyRuns,
	}, err
}
