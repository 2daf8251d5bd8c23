package main

import (
	"context"

	"minh/handlers/ops"
)

type retryCmd struct{ targetOrder }

func (retryCmd) Help() string {
	return `The issue is unparked, its attempts are forgotten, and it is due again.

    minh retry acme/api#42`
}

func (c retryCmd) Run(ctx context.Context, a *app) error { return c.give(ctx, a, ops.Operator.Retry) }
