package main

import (
	"context"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
)

type logsCmd struct {
	Task string `arg:"" help:"A task's id, from minh tasks."`
	output
	remote
}

func (c logsCmd) Run(ctx context.Context, a *app) error {
	logs, err := ask(ctx, a, c.remote, func(op ops.Operator) (ops.Logs, error) { return op.Logs(ctx, c.Task) })
	switch {
	case err != nil:
		return err
	case c.JSON:
		return a.out.JSON(logs)
	case logs == ops.Logs{}:
		a.err.Printf("The task has no output.\n")
	}
	a.out.Block(logs.Transcript)
	if logs.Stderr != "" {
		a.out.Printf("%s\n", term.Bold.Of("--- stderr ---"))
		a.out.Block(logs.Stderr)
	}
	return nil
}
