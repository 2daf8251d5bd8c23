// Package tasks runs queued tasks to their end: checkout, agent, push, MR and record.
//
// A task is stored before each step that cannot be taken back, and every step can be repeated, so
// whichever replica next gets the issue's lease carries on from where another stopped.
package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"minh/config"
	"minh/forge"
	"minh/handlers/agent"
	"minh/handlers/agent/checkout"
	"minh/handlers/agent/tools"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Worker runs this replica's share of the tasks.
type Worker struct {
	*project.Registry
	Checkouts *checkout.Store
	Host      *agent.Host
	Version   string
	Health    func(context.Context) (tools.Health, error)

	attempts project.Attempts
	wake     chan struct{}

	mu sync.Mutex
	// notBefore lets a project prepare one task at a time, so that one that hangs cannot fill every slot.
	notBefore map[forge.Project]time.Time
	// timedOut is when preparing an issue's task last did.
	timedOut map[store.Ref]time.Time
	// holds says why queued tasks did not start, when it was not for want of a slot.
	holds []string
}

// wrapUpTime is how long an interrupted task gets to stop its agent and record its cost.
const wrapUpTime = 15 * time.Second

// Run starts tasks until ctx ends. Those under way get until drained ends, and are then interrupted.
func (w *Worker) Run(ctx, drained context.Context) {
	w.wake, w.notBefore, w.timedOut = make(chan struct{}, 1), map[forge.Project]time.Time{}, map[store.Ref]time.Time{}
	w.attempts.Ended = w.poke
	w.Host.Clean()

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(drained, func() { time.AfterFunc(wrapUpTime, end) })()
	defer w.attempts.Wait()
	for ctx.Err() == nil {
		changed := w.Store.Changed()
		if err := w.schedule(ctx, life, drained); err != nil && ctx.Err() == nil {
			w.Warn("cannot start tasks", forge.Project{}, err)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-w.wake:
		case <-time.After(time.Second):
		}
	}
}

func (w *Worker) poke() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// schedule takes up whatever needs no agent, and then starts queued tasks while slots and money last.
func (w *Worker) schedule(ctx, life, drained context.Context) error {
	unfinished, err := w.Store.Unfinished(ctx)
	control, controlErr := w.Store.ControlCopy(ctx)
	if err := cmp.Or(err, controlErr); err != nil {
		return err
	}
	attend := func(p *project.Project, n int, slot *slot) {
		w.attempts.Go(p.Ref(n), func() error {
			defer slot.release()
			err := w.attend(life, drained, p, n, slot)
			slot.prepared(err)
			if err != nil && !errors.Is(err, project.ErrBusy) && !errors.Is(err, store.ErrPaused) {
				w.Warn("a task has to wait", p.Ref(n), err)
			}
			return err
		})
	}

	var queued []store.Ref
	for ref, r := range unfinished {
		switch p, ok := w.Get(ref.Project); {
		case !ok || r.Active == nil || !w.attempts.Ready(ref):
		case r.Active.Status == rules.Running || r.Job.Outcome != nil || unwanted(*r, p.Settings()) != "":
			attend(p, ref.Number, nil)
		default:
			queued = append(queued, ref)
		}
	}
	var holds []string
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.holds = slices.Compact(holds)
	}()
	if len(queued) == 0 || control.Hold() != "" {
		return nil
	}
	w.order(queued, unfinished)
	if w.Checkouts.Full() { // an outside store goes on working
		holds = append(holds, "tasks cannot start: the disk of the data directory is full")
		return nil
	}
	cfg := w.Config.Get()
	admits, err := w.Store.Allowance(ctx, store.Today(), cfg.SelfMaintenance)
	if err != nil {
		return err
	}
	checked := map[string]error{}
	for _, ref := range queued {
		r := unfinished[ref]
		p, ok := w.Get(ref.Project)
		if !ok || !w.mayPrepare(p) {
			continue
		}
		if limit, ok := errors.AsType[*store.Limit](admits(want(*r, cfg.SelfMaintenance))); ok {
			if !limit.Passing {
				holds = append(holds, "tasks wait for the next UTC day: "+limit.Reason)
				if control, err = w.tellLimit(ctx, control, limit); err != nil {
					return err
				}
			}
			continue
		}
		name, runner := runnerOf(cfg, *r.Active)
		if _, ok := checked[name]; !ok && runner.Kind != "" {
			checked[name] = w.Host.Check(ctx, runner)
		}
		if err := checked[name]; err != nil {
			holds = append(holds, fmt.Sprintf("tasks of %s cannot start: %v", name, err))
			w.Warn("tasks of "+name+" cannot start", p, err)
			continue
		}
		slot, err := w.takeSlot(life, ref, cfg.SelfMaintenance.MaxConcurrent)
		if slot == nil {
			return err
		}
		attend(p, ref.Number, slot)
	}
	return nil
}

// order puts work on an open MR first, since it is nearer to done, and then the oldest issue. One that has
// timed out goes to the back, or it would take each of its project's turns.
func (w *Worker) order(queued []store.Ref, records map[store.Ref]*store.Issue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.timedOut, func(ref store.Ref, _ time.Time) bool { return records[ref] == nil })
	slices.SortFunc(queued, func(a, b store.Ref) int {
		x, y := records[a].Job, records[b].Job
		return cmp.Or(w.timedOut[a].Compare(w.timedOut[b]), cmp.Compare(min(y.MR, 1), min(x.MR, 1)), x.Age.Compare(y.Age), cmp.Compare(a.Number, b.Number))
	})
}

// runnerOf returns a task's runner, which is zero if its agent is no longer configured.
func runnerOf(cfg *config.Config, t rules.Task) (name string, _ config.Runner) {
	if t.Role == rules.RoleReview {
		return "the reviewer", cfg.SelfMaintenance.Reviewer.Runner
	}
	a, _ := cfg.Agent(t.Agent)
	return "agent " + t.Agent, a.Runner
}

// unwanted says why a queued task is not to start at all, or is empty.
func unwanted(r store.Issue, s config.SelfMaintenance) string {
	switch {
	case r.Job.Cancel != "":
		return r.Job.Cancel
	case !s.Enabled:
		return "self_maintenance.enabled is off"
	case !s.AutoDispatch && r.Active.Role == rules.RoleFix && r.Active.Run == "" && !r.Asked:
		return "self_maintenance.auto_dispatch is off"
	}
	return ""
}

// want is what a task asks of the day's limits.
func want(r store.Issue, s config.SelfMaintenance) store.Want {
	const reviewShare = 4
	w := store.Want{Task: r.Active.ID, USD: s.MaxBudgetUSD}
	switch {
	case r.Active.Role == rules.RoleReview:
		w.USD /= reviewShare
	case r.Active.Role == rules.RoleFix && r.Active.Run != "":
		w.USD = r.Job.Budget
	case r.Active.Role == rules.RoleFix:
		w.Run = true
	}
	w.USD = store.Round(min(w.USD, s.MaxDailyUSD))
	return w
}

// tellLimit tells operators of a daily limit once a day.
func (w *Worker) tellLimit(ctx context.Context, c store.Control, limit *store.Limit) (store.Control, error) {
	today := store.Today()
	if c.LimitTold == today {
		return c, nil
	}
	if err := w.Store.TellNotice(ctx, "limit "+today, ops.NoticeDailyLimit, nil, limit.Reason+". Work goes on the next UTC day."); err != nil {
		return c, err
	}
	w.Log.Warn("tasks wait for the next UTC day", "reason", limit.Reason)
	return w.Store.UpdateControl(ctx, func(c *store.Control) error {
		c.LimitTold = today
		return nil
	})
}

// Warnings says why tasks are waiting.
func (w *Worker) Warnings() []string {
	w.mu.Lock()
	warnings := slices.Clone(w.holds)
	w.mu.Unlock()
	failures := w.attempts.Failures()
	const shown = 5
	for i, ref := range slices.SortedFunc(maps.Keys(failures), func(a, b store.Ref) int { return cmp.Compare(a.String(), b.String()) }) {
		if i < shown {
			warnings = append(warnings, fmt.Sprintf("the task on %s waits: %v", ref, failures[ref]))
		}
	}
	return warnings
}
