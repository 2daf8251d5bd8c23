package main

import (
	"context"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
	"minh/rules"
)

// target is the argument of the commands about one issue or MR.
type target struct {
	Target string `arg:"" help:"acme/api#42, acme/api!7 or a URL; with one project, 42 is enough."`
}

type explainCmd struct {
	target
	output
	remote
}

func (explainCmd) Help() string {
	return `Dispatch, the gate and each janitor rule answer, from the code that decides. Nothing is changed.

    minh explain acme/api#42
    minh explain https://gitlab.com/acme/api/-/merge_requests/7`
}

func (c explainCmd) Run(ctx context.Context, a *app) error {
	e, err := ask(ctx, a, c.remote, func(op ops.Operator) (ops.Explanation, error) { return op.Explain(ctx, c.Target) })
	if err != nil {
		return err
	}
	if c.JSON {
		return a.out.JSON(e)
	}
	a.out.Printf("%s  %s\n%s\n\n", term.Bold.Of(e.Repo+e.Target), e.Title, term.Dim.Of(e.URL))
	var table term.Table
	table.Header("BY", "ON", "ANSWER", "WHY")
	for _, o := range e.Opinions {
		reason := o.Reason
		if !o.Again.IsZero() {
			reason += " (next look in " + span(max(time.Until(o.Again), time.Second)) + ")"
		}
		style := actionStyle(rules.Action(o.Answer))
		if style == term.Dim && o.Answer != "pass" {
			style = term.Plain
		}
		table.Row(plain(o.By), plain(o.Target), style.Of(o.Answer), plain(reason))
	}
	a.out.Table(table)
	return nil
}
