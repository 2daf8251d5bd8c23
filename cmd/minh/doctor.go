package main

import (
	"context"
	"fmt"

	"minh/cmd/minh/internal/doctor"
	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
)

type doctorCmd struct {
	Fix bool `help:"Create the webhook and the labels, and prove that a delivery arrives."`
	output
	remote
}

func (doctorCmd) Help() string {
	return `Checks tokens, scopes, labels, the webhook, agents, the sandbox, NATS and Slack. It spends nothing, and changes nothing without --fix, which is safe to repeat. The exit status is 1 if a check fails.

    minh doctor
    minh doctor --fix`
}

func (c doctorCmd) Run(ctx context.Context, a *app) error {
	cfg, err := a.load()
	if err == nil {
		err = usage(cfg.RequireProjects())
	}
	if err != nil {
		return err
	}
	service, err := c.running(a)
	if err != nil {
		return err
	}
	var checks []doctor.Check
	tally := map[doctor.Outcome]int{}
	doctor.Examine(ctx, doctor.Options{
		Config: a.live, Connect: connect, Fix: c.Fix, Serving: service != nil,
		Status: func(ctx context.Context) (ops.Status, error) {
			s, err := c.status(ctx, a)
			return s.Status, err
		},
		Waiting: a.err.Progress,
		Report: func(check doctor.Check) {
			a.err.Progress("")
			if !c.JSON {
				printCheck(a.out, check, len(checks) == 0 || checks[len(checks)-1].About != check.About)
			}
			checks = append(checks, check)
			tally[check.Outcome]++
		},
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failed := tally[doctor.Fail]
	switch {
	case c.JSON:
		err = a.out.JSON(struct {
			OK     bool           `json:"ok"`
			Checks []doctor.Check `json:"checks"`
		}{failed == 0, checks})
	case failed == 0:
		a.out.Printf("\n%s, with %s.\n", term.Green.Of("Ready"), count(tally[doctor.Warn], "warning"))
	}
	if failed > 0 {
		return fmt.Errorf("%s failed", count(failed, "check"))
	}
	return err
}

func printCheck(out *term.Printer, c doctor.Check, first bool) {
	if first {
		out.Printf("%s\n", term.Bold.Of(c.About))
	}
	style := map[doctor.Outcome]term.Style{doctor.OK: term.Green, doctor.Fixed: term.Green, doctor.Warn: term.Yellow, doctor.Fail: term.Red, doctor.Skip: term.Dim}[c.Outcome]
	// Rows are printed as they come, so the columns have fixed widths.
	outcome, name := fmt.Sprintf("%-5s", c.Outcome), fmt.Sprintf("%-10s", c.Name)
	table := term.Table{Indent: 2}
	table.Row(style.Of(outcome), plain(name), plain(c.Detail))
	if c.Mend != "" {
		table.Row(plain(""), plain(""), term.Cyan.Of("→ "+c.Mend))
	}
	out.Table(table)
}
