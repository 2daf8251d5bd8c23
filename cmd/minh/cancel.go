package main

import (
	"context"

	"minh/handlers/ops"
)

// targetOrder is the arguments of cancel and retry.
type targetOrder struct {
	target
	output
	remote
}

func (c targetOrder) give(ctx context.Context, a *app, order func(op ops.Operator, ctx context.Context, target, by string) (string, error)) error {
	service, err := c.service(a)
	if err != nil {
		return err
	}
	message, err := order(service, ctx, c.Target, operatorName())
	if err != nil {
		return err
	}
	return c.say(a, message)
}

type cancelCmd struct{ targetOrder }

func (cancelCmd) Help() string {
	return `The issue gets the label minh:parked, and is left alone until that is removed or minh retry is given. The target "run" ends the requested run instead: it starts no more tasks, and parks nothing.

    minh cancel acme/api#42
    minh cancel run`
}

func (c cancelCmd) Run(ctx context.Context, a *app) error { return c.give(ctx, a, ops.Operator.Cancel) }
