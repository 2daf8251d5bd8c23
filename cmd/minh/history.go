package main

import (
	"context"
	"fmt"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/config"
	"minh/handlers/ops"
	"minh/rules"
	"minh/server"
)

// listing is the flags that history and tasks share.
type listing struct {
	Repo   string `placeholder:"PATH" help:"Only this project."`
	Target string `placeholder:"TARGET" help:"Only this issue or merge request: 42, '#42', '!7' or acme/api#42."`
	Limit  int    `short:"n" default:"100" placeholder:"N" help:"How many, newest first: 100 unless given."`
}

func (l listing) check() error {
	if l.Limit < 1 || l.Limit > ops.MaxLimit {
		return usageError(fmt.Sprintf("--limit takes a number from 1 to %d", ops.MaxLimit))
	}
	return nil
}

// more says how to go on from a full page.
func (l listing) more(a *app, listed int, last string) {
	if listed == l.Limit {
		a.err.Printf("There may be older ones: add --before %s\n", last)
	}
}

type historyCmd struct {
	Rule   *string       `enum:"${rules}" placeholder:"RULE" help:"Only this rule."`
	Action *rules.Action `enum:"close,bounce,redispatch,flag,noop" placeholder:"ACTION" help:"Only close, bounce, redispatch, flag or noop."`
	Since  string        `placeholder:"TIME" help:"Only since an RFC 3339 time, or for the last 90m, 24h or 7d."`
	DryRun *bool         `negatable:"" help:"Only what dry-run reported, or only what was done."`
	listing
	Before uint64 `placeholder:"ID" help:"Only entries older than this one."`
	output
	remote
}

func (historyCmd) Help() string {
	return `Entries are kept for 90 days.

    minh history --since 24h --no-dry-run
    minh history --rule stale_idle_assigned --target acme/api#42`
}

func (c historyCmd) Run(ctx context.Context, a *app) error {
	if err := c.check(); err != nil {
		return err
	}
	q := ops.HistoryQuery{Rule: given(c.Rule), Action: given(c.Action), Repo: c.Repo, Target: c.Target, DryRun: c.DryRun, Before: c.Before, Limit: c.Limit}
	if c.Since != "" {
		var err error
		if q.Since, err = server.ParseSince(c.Since, time.Now()); err != nil {
			return usage(fmt.Errorf("--since: %w", err))
		}
	}
	entries, err := ask(ctx, a, c.remote, func(op ops.Operator) ([]ops.Entry, error) { return op.History(ctx, q) })
	switch {
	case err != nil:
		return err
	case c.JSON:
		return a.out.JSON(orEmpty(entries))
	case len(entries) == 0:
		a.out.Printf("No janitor actions.\n")
		return nil
	}
	var table term.Table
	table.Header("ID", "TIME", "TARGET", "RULE", "ACTION", "MODE", "DETAILS")
	for _, e := range entries {
		mode := plain("live")
		if e.DryRun {
			mode = term.Dim.Of(string(config.DryRun))
		}
		table.Row(term.Dim.Of(fmt.Sprint(e.ID)), plain(clock(e.TS)), plain(e.Repo+e.Target), plain(e.Rule), actionStyle(e.Action).Of(string(e.Action)), mode, plain(e.Details))
	}
	a.out.Table(table)
	c.more(a, len(entries), fmt.Sprint(entries[len(entries)-1].ID))
	return nil
}

// given is an optional flag's value, or the zero value.
func given[T any](flag *T) (value T) {
	if flag != nil {
		value = *flag
	}
	return value
}
