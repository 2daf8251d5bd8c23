package project

import (
	"context"
	"slices"
	"time"

	"minh/bus"
	"minh/forge/view"
	"minh/handlers/store"
)

// StartSweep sends the consumers a sweep of the project, unless one started within the last
// minAge and no event has been missed. The record's compare-and-set lets only one replica send it.
func (p *Project) StartSweep(ctx context.Context, consumers []string, minAge time.Duration) (err error) {
	if p.missed.Swap(false) {
		minAge = 0
		defer func() { p.missed.CompareAndSwap(false, err != nil) }()
	}
	due := func(s store.Sweep) bool { return minAge == 0 || time.Since(s.Started).Abs() >= minAge }
	if s, err := p.Store.Sweep(ctx, p.Project); err != nil || !due(s) {
		return err
	}
	id := store.NewID()
	s, err := p.Store.UpdateSweep(ctx, p.Project, func(s *store.Sweep) error {
		if !due(*s) {
			return bus.Unchanged
		}
		s.ID, s.Started, s.Pending = id, time.Now().UTC(), consumers
		s.Writes, s.Capped, s.LastDelivery = 0, false, p.LastDelivery(*s)
		return nil
	})
	if err != nil || s.ID != id {
		return err
	}
	defer p.prune(ctx)
	return p.publish(ctx, p.String()+slowLane, sweepKey+id)
}

// sweepLook is Sweeping, and records the changes that no delivery had announced.
func (p *Project) sweepLook(ctx context.Context, r *view.Reader) (Look, error) {
	look, changes, err := p.Sweeping(ctx, r)
	if err != nil || changes.Count == 0 {
		return look, err
	}
	_, err = p.Store.UpdateSweep(ctx, p.Project, func(s *store.Sweep) error {
		s.Unannounced, s.UnannouncedAt = changes.Count, changes.Latest
		return nil
	})
	return look, err
}

// endSweep records how one consumer's part of a sweep went.
func (p *Project) endSweep(ctx context.Context, ids []string, consumer string, failure error) error {
	control, err := p.Store.ControlCopy(ctx)
	if err != nil {
		return err
	}
	var completed bool
	s, err := p.Store.UpdateSweep(ctx, p.Project, func(s *store.Sweep) error {
		completed = false
		switch {
		case !slices.Contains(ids, s.ID) || !slices.Contains(s.Pending, consumer):
			return bus.Unchanged
		case failure != nil:
			s.Error = p.Config.Redact(failure.Error())
		case len(s.Pending) > 1:
			s.Pending = slices.DeleteFunc(s.Pending, func(name string) bool { return name == consumer })
		default:
			completed = true
			s.Complete(p.Config.Get().Janitor.Lookback, control.Paused != nil)
		}
		return nil
	})
	if failure != nil {
		p.Metrics.SweepFailures.WithLabelValues(p.Forge, p.Path).Inc()
	}
	if completed && err == nil {
		p.Metrics.SweepSeconds.Observe(time.Since(s.Started).Seconds())
	}
	return err
}
