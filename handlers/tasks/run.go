package tasks

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"minh/handlers/agent"
	"minh/handlers/agent/tools"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// start takes a queued task to its outcome. With neither an outcome nor an error, it stays queued.
func (t *task) start(ctx, drained context.Context, slot *slot) error {
	var background sync.WaitGroup
	defer background.Wait()
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(drained, func() { stop(errors.New("minh shut down while the agent ran")) })()
	background.Go(func() { t.watchForCancel(working, stop) })

	p, err := t.prepare(working)
	if p.tree != nil {
		defer func() {
			if err := p.tree.Remove(); err != nil {
				t.Warn("cannot remove a checkout", t.Ref(t.issue), err)
			}
		}()
	}
	if why, ok := errors.AsType[needless](cmp.Or(context.Cause(working), err)); ok {
		return t.end(ctx, rules.Cancelled, string(why))
	}
	if hopeless(err) {
		return errors.Join(t.save(ctx, func(r *store.Issue) error {
			r.Job = p.job
			return nil
		}), t.end(ctx, rules.Failed, err.Error()))
	}
	if err != nil {
		return err
	}
	if err := t.begin(ctx, p); err != nil {
		return err
	}
	slot.prepared(nil)

	var closeWith atomic.Pointer[string]
	active := *t.record.Active
	announce := sync.OnceFunc(func() { background.Go(func() { t.announce(ctx, active) }) })
	result, err := t.worker.Host.Run(working, agent.Job{
		Role: active.Role, Target: t.Path + active.Target, Runner: p.agent.Runner,
		Dir: p.tree.Dir, ReadPaths: p.tree.ReadPaths, System: p.text.System, Prompt: t.Config.Redact(p.text.User),
		MaxTurns: p.maxTurns, BudgetUSD: t.record.Job.Budget, Timeout: t.Settings().Timeout,
		Tools: tools.Handler(t.tools(p, &closeWith), t.worker.Version), Started: announce,
	})
	if err != nil {
		result = agent.Result{Error: t.Config.Redact(err.Error()), CostUSD: new(0.0)}
	}
	return t.keep(ctx, p, result, context.Cause(working), closeWith.Load())
}

// watchForCancel stops the work when any replica asks for that.
func (t *task) watchForCancel(ctx context.Context, stop context.CancelCauseFunc) {
	records := t.Store.Records(t.Project.Project)
	records.FromCopy = true
	for ctx.Err() == nil {
		changed := t.Store.Changed()
		if r, err := records.Whole(ctx, t.issue); err == nil && r.Active != nil && r.Active.ID == t.id && r.Job.Cancel != "" {
			stop(needless(r.Job.Cancel))
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// begin reserves the money and marks the task as running. If the store cannot say yes to both, no agent starts.
func (t *task) begin(ctx context.Context, p plan) error {
	control, err := t.Store.Control(ctx)
	if err != nil {
		return err
	}
	settings, today := t.Settings(), store.Today()
	w := want(t.record, settings)
	if control.Hold() != "" || unwanted(t.record, settings) != "" {
		return project.ErrBusy
	}
	err = t.Store.Reserve(ctx, today, w, settings)
	if _, limited := errors.AsType[*store.Limit](err); limited {
		return project.ErrBusy
	}
	if err = cmp.Or(err, t.pen.Check(ctx)); err != nil {
		return err
	}
	run := t.record.Active.Run
	return t.save(ctx, func(r *store.Issue) error {
		a := r.Active
		if a.Status != rules.Queued || r.Job.Outcome != nil || r.Job.Cancel != "" || a.Run != run {
			_, err := t.Store.Charge(ctx, today, t.id, 0)
			return cmp.Or(err, project.ErrBusy)
		}
		r.Job = p.job
		r.Job.Budget, r.Job.Day = w.USD, today
		a.Status, a.StartedAt, a.Host = rules.Running, time.Now().UTC(), t.Store.Bus.Host()
		a.Agent, a.Runner, a.IssueTitle, a.ProjectID = p.agent.Name, string(p.agent.Kind), p.issue.Title, p.projectID
		if a.Role == rules.RoleFix {
			a.Attempt, r.LastStart = r.Attempts+1, a.StartedAt
		}
		return nil
	})
}

// announce tells people that the agent has started. It runs beside the agent, and nothing depends on it.
func (t *task) announce(ctx context.Context, active rules.Task) {
	t.Log.Info("task started", "task", t.id, "role", string(active.Role), "repo", t.Path, "target", active.Target, "agent", active.Agent)
	err := t.Store.TellTask(ctx, active)
	if active.Role == rules.RoleFix {
		err = errors.Join(err, t.pen.SetStatus(ctx, t.issue, workingStatus(active, t.Settings())))
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrPaused) {
		t.Warn("cannot say that a task has started", t.Ref(t.issue), err)
	}
}
