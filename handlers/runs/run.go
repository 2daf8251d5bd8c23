package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"minh/bus"
	"minh/config"
	"minh/handlers/ops"
	"minh/handlers/store"
)

// maxItems keeps a run's record well within one message.
const maxItems = 500

// StartRun stores a run and makes it the one under way. Drive does the work.
func (r Runs) StartRun(ctx context.Context, req ops.RunRequest) (ops.Run, error) {
	if len(req.Targets) > maxItems {
		return ops.Run{}, ops.Refuse(ops.ErrInvalid, fmt.Sprintf("a run takes at most %d issues", maxItems))
	}
	// One at a time, so that a request which loses a race uses up none of the day's runs.
	lease, err := r.Store.Bus.Acquire(ctx, "start of a run")
	if held, ok := errors.AsType[*bus.Held](err); ok {
		err = ops.Refuse(ops.ErrConflict, fmt.Sprintf("another run is starting on %s: one runs at a time", held.Host))
	}
	if err != nil {
		return ops.Run{}, err
	}
	defer lease.Release()
	ctx = lease.Context()

	control, err := r.Store.Control(ctx)
	if err = cmp.Or(err, r.free(ctx, control)); err != nil {
		return ops.Run{}, err
	}
	found, err := r.candidates(ctx, req.Targets)
	if err != nil {
		return ops.Run{}, err
	}
	s := r.Config.Get().SelfMaintenance
	run := ops.Run{
		ID: store.NewID(), By: cmp.Or(req.By, "the API"), Host: r.Store.Bus.Host(), Thread: req.Thread,
		BudgetUSD: s.MaxBudgetUSD, StartedAt: time.Now().UTC(),
	}
	items, _ := choose(found, s.MaxIssues)
	if len(items) > 0 {
		if err := r.count(ctx, s); err != nil {
			return run, err
		}
	}
	if len(req.Targets) > 0 {
		items = found // each is judged in its turn, so that whoever named it hears why it was skipped
	}
	for _, item := range items {
		item.Status, item.Reason, item.Title = ops.ItemPending, "", fmt.Sprintf("%.120s", item.Title)
		run.Items = append(run.Items, item)
	}
	if run.Total = len(run.Items); run.Total == 0 {
		return run, ops.Refuse(ops.ErrConflict, "no issue is eligible")
	}
	if _, err := r.Store.UpdateRun(ctx, run.ID, func(stored *store.Run) error {
		stored.Run = run
		return nil
	}); err != nil {
		return run, err
	}
	_, err = r.Store.UpdateControl(ctx, func(c *store.Control) error {
		err := r.free(ctx, *c)
		c.Run = run.ID
		return err
	})
	return run, err
}

// count takes one of the day's runs.
func (r Runs) count(ctx context.Context, s config.SelfMaintenance) error {
	err := r.Store.Reserve(ctx, store.Today(), store.Want{Run: true}, s)
	if limit, ok := errors.AsType[*store.Limit](err); ok {
		return ops.Refuse(ops.ErrConflict, limit.Reason)
	}
	return err
}

// free returns nil if a run may start.
func (r Runs) free(ctx context.Context, c store.Control) error {
	if hold := c.Hold(); hold != "" {
		return ops.Refuse(ops.ErrConflict, "no run can start, because "+hold+": run minh resume first")
	}
	if c.Run == "" {
		return nil
	}
	run, found, err := r.Store.Run(ctx, c.Run)
	if err != nil || !found || !run.FinishedAt.IsZero() {
		return err
	}
	return ops.Refuse(ops.ErrConflict, fmt.Sprintf("run %s, asked for by %s, is under way on %s: one runs at a time", run.ID, run.By, run.Host))
}

// Run reads a run.
func (r Runs) Run(ctx context.Context, id string) (ops.Run, error) {
	run, found, err := r.Store.Run(ctx, id)
	if err == nil && !found {
		err = ops.Refuse(ops.ErrNotFound, "there is no run "+strconv.Quote(id))
	}
	return run.Run, err
}
