package tasks

import (
	"context"
	"time"

	"minh/bus"
	"minh/handlers/ops"
	"minh/handlers/store"
	"minh/rules"
)

const probeEvery = 5 * time.Minute

// holdForOutage stops every role on every replica, with one alert, because the model API failed.
func (w *Worker) holdForOutage(ctx context.Context, met rules.Task, reason string) error {
	var first bool
	c, err := w.Store.UpdateControl(ctx, func(c *store.Control) error {
		if first = c.Outage == nil; !first {
			return bus.Unchanged
		}
		c.Outage, c.NextProbe = &ops.Hold{Since: time.Now().UTC(), Reason: reason}, time.Now().Add(probeEvery)
		if c.OutageAgent = met.Agent; met.Role == rules.RoleReview {
			c.OutageAgent = ""
		}
		return nil
	})
	if err != nil || !first {
		return err
	}
	w.Log.Error("the model API is failing, so no task starts until a probe succeeds or minh resume is given", "reason", reason)
	return w.Store.TellNotice(ctx, "outage "+c.Outage.Since.String(), ops.NoticeOutage, nil, reason)
}

// Probe lifts the hold of a model outage once the API answers again. It runs until ctx ends.
func (w *Worker) Probe(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(5 * time.Second):
		}
		if err := w.probe(ctx); err != nil && ctx.Err() == nil {
			w.Log.Warn("the model API is still failing", "error", err)
		}
	}
}

func (w *Worker) probe(ctx context.Context) error {
	due := func(c store.Control) bool { return c.Outage != nil && c.Paused == nil && time.Now().After(c.NextProbe) }
	if c, err := w.Store.ControlCopy(ctx); err != nil || !due(c) {
		return err
	}
	var mine bool
	c, err := w.Store.UpdateControl(ctx, func(c *store.Control) error {
		if mine = due(*c); !mine {
			return bus.Unchanged
		}
		c.NextProbe = time.Now().Add(probeEvery)
		return nil
	})
	if err != nil || !mine {
		return err
	}
	cfg := w.Config.Get()
	runner := cfg.SelfMaintenance.Reviewer.Runner
	if a, ok := cfg.Agent(c.OutageAgent); ok {
		runner = a.Runner
	}
	if err := w.Host.Probe(ctx, runner); err != nil {
		return err
	}
	if _, err := w.Store.UpdateControl(ctx, func(c *store.Control) error {
		c.Outage, c.OutageAgent, c.NextProbe = nil, "", time.Time{}
		return nil
	}); err != nil {
		return err
	}
	return w.Store.TellNotice(ctx, "", ops.NoticeRecovered, nil, "The model API answers again, and tasks go on.")
}
