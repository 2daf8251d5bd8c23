package main

import (
	"context"

	"minh/handlers/ops"
)

type pauseCmd struct {
	output
	remote
}

func (pauseCmd) Help() string {
	return "The pause holds on all replicas and across restarts. A bounce that has begun finishes, and finished work is kept for minh resume."
}

func (c pauseCmd) Run(ctx context.Context, a *app) error {
	return c.order(ctx, a, c.remote, ops.Operator.Pause, "Paused. No task starts and nothing is written to a forge until minh resume.")
}

type resumeCmd struct {
	output
	remote
}

func (c resumeCmd) Run(ctx context.Context, a *app) error {
	return c.order(ctx, a, c.remote, ops.Operator.Resume, "Resumed.")
}

func (o output) order(ctx context.Context, a *app, r remote, give func(ops.Operator, context.Context, string) error, done string) error {
	message, err := askOr(ctx, a, r, errNoService, func(op ops.Operator) (string, error) {
		if !isRunning(op) && a.live.Get().NATS.URL == "" {
			// Somebody who meant to stop a service must learn that this reached none.
			done += " No service is running on " + a.live.Get().DataDir + "; this holds for the next one."
		}
		return done, give(op, ctx, operatorName())
	})
	if err != nil {
		return err
	}
	return o.say(a, message)
}

// say prints the outcome of an order.
func (o output) say(a *app, message string) error {
	if o.JSON {
		return a.out.JSON(struct {
			Message string `json:"message"`
		}{message})
	}
	a.out.Printf("%s\n", message)
	return nil
}
