package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
	"minh/rules"
)

type tasksCmd struct {
	Status *rules.Status `enum:"queued,running,success,failed,interrupted,cancelled" placeholder:"STATUS" help:"Only queued, running, success, failed, interrupted or cancelled."`
	Role   *rules.Role   `enum:"fix,review,rework" placeholder:"ROLE" help:"Only fix, review or rework."`
	InRun  string        `name:"run" placeholder:"ID" help:"Only the tasks of this requested run."`
	listing
	Before string `placeholder:"ID" help:"Only tasks older than this one."`
	output
	remote
}

func (tasksCmd) Help() string {
	return `minh logs takes an id from the first column.

    minh tasks --status failed
    minh tasks --target acme/api#42 --json`
}

func (c tasksCmd) Run(ctx context.Context, a *app) error {
	if err := c.check(); err != nil {
		return err
	}
	q := ops.TaskQuery{Status: given(c.Status), Role: given(c.Role), Repo: c.Repo, Target: c.Target, Run: c.InRun, Before: c.Before, Limit: c.Limit}
	tasks, err := ask(ctx, a, c.remote, func(op ops.Operator) ([]rules.Task, error) { return op.Tasks(ctx, q) })
	switch {
	case err != nil:
		return err
	case c.JSON:
		return a.out.JSON(orEmpty(tasks))
	case len(tasks) == 0:
		a.out.Printf("No tasks.\n")
		return nil
	}
	var table term.Table
	table.Header("ID", "QUEUED", "TARGET", "ROLE", "AGENT", "STATUS", "TURNS", "TIME", "COST", "RESULT")
	for _, t := range tasks {
		table.Row(term.Dim.Of(t.ID), plain(ago(t.QueuedAt)), plain(t.Repo+t.Target), plain(string(t.Role)), plain(t.Agent),
			statusStyle(t.Status).Of(string(t.Status)), plain(turns(t)), plain(elapsed(t)), plain(cost(t)), plain(result(t)))
	}
	a.out.Table(table)
	c.more(a, len(tasks), tasks[len(tasks)-1].ID)
	return nil
}

const unknown = "-"

func turns(t rules.Task) string {
	if t.Turns == nil {
		return unknown
	}
	return fmt.Sprint(*t.Turns)
}

// cost marks what was charged for want of a reported cost.
func cost(t rules.Task) string {
	switch {
	case t.CostUSD != nil:
		return fmt.Sprintf("$%.4f", *t.CostUSD)
	case t.ChargedUSD > 0:
		return fmt.Sprintf("~$%.4f", t.ChargedUSD)
	}
	return unknown
}

func elapsed(t rules.Task) string {
	switch {
	case t.StartedAt.IsZero():
		return unknown
	case t.Status.Active():
		return span(time.Since(t.StartedAt))
	}
	return span(time.Duration(t.Elapsed * float64(time.Second)))
}

func result(t rules.Task) string {
	if v := t.Verdict; v != nil && t.Role == rules.RoleReview {
		if v.Approved {
			return "approved: " + v.Reason
		}
		return "rejected: " + v.Reason
	}
	return cmp.Or(t.Error, t.MRURL, t.IssueTitle)
}

func statusStyle(s rules.Status) term.Style {
	switch {
	case s == rules.Success:
		return term.Green
	case s == rules.Failed:
		return term.Red
	case s.Active():
		return term.Cyan
	}
	return term.Yellow
}
