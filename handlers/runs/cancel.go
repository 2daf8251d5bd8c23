package runs

import (
	"cmp"
	"context"
	"fmt"

	"minh/bus"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/store"
	"minh/rules"
)

// Cancel has the run under way skip every issue on which no agent has started.
func (r Runs) Cancel(ctx context.Context, by string) (string, error) {
	none := ops.Refuse(ops.ErrConflict, "no requested run is under way")
	control, err := r.Store.Control(ctx)
	if err != nil || control.Run == "" {
		return "", cmp.Or(err, none)
	}
	run, err := r.Store.UpdateRun(ctx, control.Run, func(run *store.Run) error {
		if run.Next == len(run.Items) {
			return none
		}
		run.Cancel = cmp.Or(run.Cancel, "the run was cancelled by "+by)
		return nil
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Cancelling run %s. A task that has started goes on to its end, and the other issues are skipped.", run.ID), r.withdraw(ctx, run)
}

// withdraw cancels the current task of a cancelled run, if that task has yet to start.
func (r Runs) withdraw(ctx context.Context, run store.Run) error {
	item := run.Items[run.Next]
	p, ok := r.Get(forge.Project{Forge: item.Forge, Path: item.Repo})
	if !ok {
		return nil
	}
	_, err := r.Store.UpdateIssue(ctx, p.Ref(item.Issue), func(issue *store.Issue) error {
		if a := issue.Active; a == nil || a.Run != run.ID || a.Status != rules.Queued || issue.Job.Cancel != "" {
			return bus.Unchanged
		}
		issue.Job.Cancel = run.Cancel
		return nil
	})
	return err
}
