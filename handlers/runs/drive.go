package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/dispatch"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Drive works on the run under way whenever no other replica does, until ctx ends.
func (r Runs) Drive(ctx context.Context) {
	for ctx.Err() == nil {
		changed := r.Store.Changed()
		if c, err := r.Store.ControlCopy(ctx); err == nil && c.Run != "" {
			if err := r.drive(ctx, c.Run); err != nil {
				changed = nil
				if _, held := errors.AsType[*bus.Held](err); !held && ctx.Err() == nil {
					r.Warn("the requested run has to wait", forge.Project{}, err)
				}
			}
		}
		await(ctx, changed)
	}
}

func await(ctx context.Context, changed <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(2 * time.Second):
	}
}

func (r Runs) drive(ctx context.Context, id string) error {
	lease, err := r.Store.Bus.Acquire(ctx, "run")
	if err != nil {
		return err
	}
	defer lease.Release()
	ctx = lease.Context()

	d := &driver{Runs: r}
	if d.run, _, err = r.Store.Run(ctx, id); err != nil {
		return err
	}
	if d.run.ID != "" && d.run.FinishedAt.IsZero() {
		if err := d.work(ctx); err != nil {
			return err
		}
	}
	if d.run.ID != "" {
		if err := r.Store.TellRun(ctx, ops.RunFinished, d.run.Run, nil); err != nil {
			return err
		}
	}
	_, err = r.Store.UpdateControl(ctx, func(c *store.Control) error {
		if c.Run == id {
			c.Run = ""
		}
		return nil
	})
	return err
}

// driver holds the run's lease. Each of its steps is stored, and can be repeated by the next holder.
type driver struct {
	Runs
	run store.Run
}

func (d *driver) save(ctx context.Context, change func(*store.Run)) error {
	run, err := d.Store.UpdateRun(ctx, d.run.ID, func(r *store.Run) error {
		if r.Next != d.run.Next || r.CostUSD != d.run.CostUSD {
			return errors.New("another replica has taken the run over")
		}
		change(r)
		return nil
	})
	if err == nil {
		d.run = run
	}
	return err
}

func (d *driver) work(ctx context.Context) error {
	if d.run.Next == 0 && d.run.Items[0].Task == "" {
		if err := d.Store.TellRun(ctx, ops.RunStarted, d.run.Run, nil); err != nil {
			return err
		}
	}
	if err := d.save(ctx, func(r *store.Run) { r.Host = d.Store.Bus.Host() }); err != nil {
		return err
	}
	for d.run.Next < len(d.run.Items) {
		changed, before := d.Store.Changed(), d.run.Next
		if err := d.step(ctx); err != nil {
			return err
		}
		if d.run.Next == before {
			await(ctx, changed)
		}
	}
	return d.save(ctx, func(r *store.Run) { r.FinishedAt = time.Now().UTC() })
}

// step moves the current issue on as far as it can go without waiting.
func (d *driver) step(ctx context.Context) error {
	stored, _, err := d.Store.Run(ctx, d.run.ID)
	if err != nil {
		return err
	}
	d.run.Cancel = stored.Cancel
	item := d.run.Items[d.run.Next]
	p, ok := d.Get(forge.Project{Forge: item.Forge, Path: item.Repo})
	if !ok {
		return d.skip(ctx, "its project is no longer configured")
	}
	// In this order: a task is in the table of tasks before it leaves the record.
	record, err := d.Store.Issue(ctx, p.Ref(item.Issue))
	if err != nil {
		return err
	}
	// A task counts as the run's only once it says so, since until then it has a budget of its own.
	if a := record.Active; a != nil && a.ID == item.Task && a.Run == d.run.ID {
		if d.run.Cancel == "" {
			return nil
		}
		return d.withdraw(ctx, d.run)
	}
	if item.Task != "" {
		task, ended, err := d.Store.EndedTask(ctx, item.Task)
		if err != nil {
			return err
		}
		if ended && task.Run == d.run.ID {
			return d.account(ctx, task)
		}
	}

	if d.run.Cancel != "" {
		return d.skipRest(ctx, d.run.Cancel)
	}
	if why := full(d.run.SuccessCount+d.run.FailureCount, p.Settings().MaxIssues); why != "" {
		return d.skip(ctx, why)
	}
	const leastBudget = 0.005
	left := store.Round(d.run.BudgetUSD - d.run.CostUSD)
	if left < leastBudget {
		return d.outOfMoney(ctx)
	}
	if !p.Settings().Enabled {
		return d.skip(ctx, "self_maintenance.enabled was switched off")
	}
	look, err := p.Fresh(ctx)
	if err != nil {
		return err
	}
	e, why, err := judge(ctx, look, item.Issue)
	if err != nil {
		return err
	}
	if why != "" {
		return d.skip(ctx, why)
	}
	return d.queue(ctx, p, record, e, left)
}

// queue gives the run a task on the current issue: the one that is queued already, or a new one.
func (d *driver) queue(ctx context.Context, p *project.Project, record store.Issue, e rules.Eligibility, left float64) error {
	id := store.NewID()
	if record.Active != nil {
		id = record.Active.ID
	}
	if err := d.save(ctx, func(r *store.Run) { r.Items[r.Next].Task, r.Items[r.Next].Status = id, ops.ItemRunning }); err != nil {
		return err
	}
	if record.Active == nil {
		_, err := dispatch.Queue(ctx, p, e, rules.Task{ID: id, Run: d.run.ID}, left, func(r *store.Issue) bool {
			r.Text = cmp.Or(r.Text, e.Text)
			return true
		})
		return err
	}
	_, err := d.Store.UpdateIssue(ctx, p.Ref(e.Issue.Number), func(r *store.Issue) error {
		if r.Active == nil || r.Active.ID != id || r.Active.Status != rules.Queued {
			return bus.Unchanged
		}
		r.Active.Run, r.Job.Budget = d.run.ID, left
		return nil
	})
	return err
}

// account adds an ended task to the run. An interrupted one leaves its issue to be tried again.
func (d *driver) account(ctx context.Context, task rules.Task) error {
	if task.Status == rules.Cancelled && task.StartedAt.IsZero() {
		return d.skip(ctx, task.Error)
	}
	return d.save(ctx, func(r *store.Run) {
		item := &r.Items[r.Next]
		r.CostUSD = store.Round(r.CostUSD + task.ChargedUSD)
		switch task.Status {
		case rules.Interrupted:
			item.Task, item.Status = "", ops.ItemPending
			return
		case rules.Success:
			item.Status, item.MRURL = ops.ItemSuccess, task.MRURL
			r.SuccessCount++
		default:
			item.Status, item.Reason = ops.ItemFailed, fmt.Sprintf("%.300s", task.Error)
			r.FailureCount++
		}
		r.SuccessRate = math.Round(1000*float64(r.SuccessCount)/float64(r.SuccessCount+r.FailureCount)) / 10
		r.Next++
	})
}

func skipped(r *store.Run, why string) {
	r.Items[r.Next].Status, r.Items[r.Next].Reason = ops.ItemSkipped, fmt.Sprintf("%.300s", why)
	r.SkippedCount++
	r.Next++
}

func (d *driver) skip(ctx context.Context, why string) error {
	item := d.run.Items[d.run.Next]
	item.Status, item.Reason = ops.ItemSkipped, why
	// The issue may have turned confidential since the run began. A forge that will not say must not hold the run up.
	if p, ok := d.Get(forge.Project{Forge: item.Forge, Path: item.Repo}); ok {
		if hidden, err := dispatch.Confidential(ctx, p, item.Issue); hidden || err != nil {
			item.Title = project.Title(forge.Issue{Confidential: true})
		}
	}
	if err := d.Store.TellRun(ctx, ops.RunSkipped, d.run.Run, &item); err != nil {
		return err
	}
	return d.save(ctx, func(r *store.Run) { skipped(r, why) })
}

// outOfMoney skips all the rest, with one event.
func (d *driver) outOfMoney(ctx context.Context) error {
	if err := d.Store.TellRun(ctx, ops.RunSpent, d.run.Run, nil); err != nil {
		return err
	}
	return d.skipRest(ctx, fmt.Sprintf("the run's budget of $%.2f is spent", d.run.BudgetUSD))
}

func (d *driver) skipRest(ctx context.Context, why string) error {
	return d.save(ctx, func(r *store.Run) {
		for r.Next < len(r.Items) {
			skipped(r, why)
		}
	})
}
