package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"minh/config"
	"minh/handlers/agent"
	"minh/handlers/agent/checkout"
	"minh/handlers/ops"
	"minh/handlers/store"
	"minh/rules"
)

// keep stores how the agent ended, and its work. stopped is why minh stopped it, if it did.
func (t *task) keep(ctx context.Context, p plan, r agent.Result, stopped error, closeWith *string) error {
	o, bundle := store.Outcome{Status: rules.Failed}, []byte(nil)
	_, cancelled := errors.AsType[needless](stopped)
	switch {
	case cancelled:
		o.Status, r.Error, r.Verdict = rules.Cancelled, stopped.Error(), nil
	case stopped != nil && (!r.Success || ctx.Err() != nil):
		o.Status, r.Error, r.Verdict = rules.Interrupted, stopped.Error(), nil
	case r.Outage != "":
		o.Status, r.Error = rules.Interrupted, "the model API failed: "+r.Outage
	case t.record.Active.Role == rules.RoleReview:
		if r.Verdict != nil {
			o.Status = rules.Success
		}
	default:
		o, bundle = t.collect(ctx, p, &r, closeWith)
	}
	if o.Status == rules.Failed {
		r.Error = cmp.Or(r.Error, "the agent gave up without saying why")
		// A full disk fails an agent too, and is not the issue's doing.
		if t.worker.Checkouts.Full() || t.Store.Bus.Ready(ctx) != nil {
			o, r.Error = store.Outcome{Status: rules.Interrupted}, "the task failed while minh's disk or store did: "+r.Error
		}
	}

	// The cost is worth recording even without the lease. The record takes only one outcome.
	saving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(5*time.Second, cancel) })()
	if err := t.Store.PutLogs(saving, t.id, ops.Logs{Transcript: r.Transcript, Stderr: r.Stderr}); err != nil {
		t.Warn("cannot keep a transcript", t.Ref(t.issue), err)
	}
	return persist(saving, func() error {
		if r.Outage != "" {
			if err := t.worker.holdForOutage(saving, *t.record.Active, r.Outage); err != nil {
				return err
			}
		}
		if bundle != nil {
			if err := t.Store.Bundles().Put(saving, t.id, bundle); err != nil {
				return err
			}
		}
		return t.conclude(saving, o, func(task *rules.Task) {
			task.Error, task.Summary, task.Turns, task.CostUSD, task.Verdict = r.Error, r.Summary, r.Turns, r.CostUSD, r.Verdict
			if cost := cmp.Or(r.CostUSD, p.agent.CostUSD); cost != nil {
				task.ChargedUSD = *cost
			}
		})
	})
}

// persist repeats a write to the store until it works, so that paid-for work outlasts a short outage.
func persist(ctx context.Context, write func() error) error {
	for {
		err := write()
		if err == nil || errors.Is(err, errTakenOver) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Second):
		}
	}
}

// collect turns a fixer's result and working tree into an outcome, with the bundle of any commit.
func (t *task) collect(ctx context.Context, p plan, r *agent.Result, closeWith *string) (o store.Outcome, bundle []byte) {
	const maxFollowUps = 3
	fix := t.record.Active.Role == rules.RoleFix
	if fix {
		for _, f := range r.FollowUps[:min(len(r.FollowUps), maxFollowUps)] {
			o.FollowUps = append(o.FollowUps, store.FollowUp(f))
		}
	}
	fail := func(why string, park bool) (store.Outcome, []byte) {
		if o.Status, r.Error = rules.Failed, t.Config.Redact(why); park || !fix {
			o.Park = r.Error
		}
		return o, nil
	}
	if !r.Success {
		if !fix {
			return fail("rework failed: "+r.Error, true)
		}
		return fail(r.Error, false)
	}
	o.Status, r.Error = rules.Success, ""
	if fix && p.agent.Output == config.OutputComment {
		o.Comment, o.Close = r.Summary != "", closeWith
		return o, nil
	}

	change, err := p.tree.Commit(ctx, p.agent.Name, commitMessage(t.record.Active.Role, p.issue))
	switch {
	case errors.Is(err, checkout.ErrNoChange) && fix:
		o.Close = closeWith
		return o, nil
	case errors.Is(err, checkout.ErrNoChange):
		return fail("rework changed nothing", true)
	case err != nil && ctx.Err() != nil:
		o.Status, r.Error = rules.Interrupted, context.Cause(ctx).Error()
		return o, nil
	case err != nil:
		return fail("its change cannot be committed: "+err.Error(), false)
	}
	in := rules.Input{Config: t.Config.Get(), Project: t.Project.Project}
	if path, found := rules.Protected(in, change.Files); found {
		return fail(fmt.Sprintf("the agent changed the protected path %q, so nothing was pushed", path), true)
	}
	leaks, err := p.tree.Contains(ctx, change, func(text string) bool { return t.Config.Redact(text) != text })
	if leaks {
		return fail("the change holds one of minh's secrets, so nothing was pushed", true)
	}
	if err == nil {
		bundle, err = t.mirror(config.Agent{}).Bundle(ctx, change)
	}
	if err != nil {
		return fail("its change cannot be kept: "+err.Error(), false)
	}
	o.Commit, t.hasCommit = change.Commit, true
	return o, bundle
}
