package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"minh/cmd/minh/internal/term"
	"minh/config"
	"minh/handlers/ops"
)

type sweepCmd struct {
	Projects []string    `arg:"" optional:"" sep:"none" name:"project" help:"Paths or URLs; all configured projects if there are none."`
	Mode     config.Mode `enum:"dry-run,auto-heal" default:"dry-run" placeholder:"MODE" help:"dry-run, or auto-heal to act on what is found."`
	output
	remote
}

func (sweepCmd) Help() string {
	return `A URL needs no configuration, only an access token in MINH_TOKEN. The exit status is 1 if anything could not be read.

    MINH_TOKEN=... minh sweep https://code.example.com/acme/api
    minh sweep acme/api --mode auto-heal
    minh sweep --json | jq -r '.findings[].url'`
}

func (c sweepCmd) Run(ctx context.Context, a *app) error {
	report, err := c.sweep(ctx, a)
	a.err.Progress("")
	if err != nil {
		return err
	}
	if c.JSON {
		report.Findings = orEmpty(report.Findings)
		err = a.out.JSON(report)
	} else {
		printSweep(a.out, report)
	}
	if len(report.Errors) > 0 {
		return errors.New(strings.Join(report.Errors, "\n"))
	}
	return err
}

func (c sweepCmd) sweep(ctx context.Context, a *app) (ops.SweepReport, error) {
	request := ops.SweepRequest{Projects: c.Projects, Mode: c.Mode, Progress: func(p ops.SweepProgress) {
		a.err.Progress(fmt.Sprintf("Sweeping %s (%d/%d) %s", p.Repo, p.Done, p.Total, p.Rule))
	}}
	switch addresses, err := c.unconfigured(ctx, a); {
	case err != nil:
		return ops.SweepReport{}, err
	case addresses != nil:
		return sweepAddresses(ctx, a, addresses, request)
	}
	noProject := usageError("no project is configured: give a project's whole URL, from https:// on, with an access token in MINH_TOKEN, or see minh init --help")
	return askOr(ctx, a, c.remote, noProject, func(op ops.Operator) (ops.SweepReport, error) { return op.Sweep(ctx, request) })
}

func printSweep(out *term.Printer, r ops.SweepReport) {
	writes := 0
	for _, f := range r.Findings {
		action := string(f.Action)
		if f.DryRun && f.Action.Writes() {
			action = "would " + action
			writes++
		}
		out.Printf("%s  %s  %s", term.Bold.Of(f.Repo+f.Target), actionStyle(f.Action).Of(action), f.Rule)
		if f.Suppressed {
			out.Printf("  %s", term.Dim.Of(heldBack(f)))
		}
		out.Printf("\n")
		out.Paragraph(2, plain(f.Details))
		out.Printf("  %s\n\n", term.Dim.Of(f.URL))
	}

	failed := len(r.Errors) > 0
	if failed && !slices.ContainsFunc(r.Rules, func(t ops.RuleTally) bool { return t.Examined > 0 }) {
		return // a table of zeros would read as a clean bill of health
	}
	var table term.Table
	table.Header("RULE", "EXAMINED", "FIRED", "PASSED OVER")
	for _, t := range r.Rules {
		table.Row(plain(t.Rule), plain(strconv.Itoa(t.Examined)), plain(strconv.Itoa(t.Fired)), plain(passedOver(t)))
	}
	out.Table(table)
	out.Printf("\n")
	for _, note := range r.Notes {
		out.Paragraph(0, term.Dim.Of("Note: "+note))
		out.Printf("\n")
	}

	result := term.Bold.Of(count(len(r.Findings), "finding"))
	switch {
	case failed:
		result = term.Red.Of("Incomplete, after " + count(len(r.Errors), "error"))
	case len(r.Findings) == 0:
		result = term.Green.Of("Nothing found")
	}
	out.Printf("%s (%s, %s, %s).\n", result, r.Mode, count(r.ForgeReads, "forge read"), count(r.ForgeWrites, "write"))
	if r.Mode == config.DryRun && writes > 0 {
		out.Printf("Nothing was changed. To act on %d of them, add --mode auto-heal.\n", writes)
	}
}

func heldBack(f ops.Entry) string {
	if f.DryRun && f.Rail == "window" {
		return "(seen before)"
	}
	return "(held back: " + f.Rail + ")"
}

// passedOver is the number, then each reason with the commonest first.
func passedOver(t ops.RuleTally) string {
	reasons := slices.SortedFunc(maps.Keys(t.PassedOver), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.PassedOver[b], t.PassedOver[a]), cmp.Compare(a, b))
	})
	total := 0
	for i, reason := range reasons {
		total += t.PassedOver[reason]
		reasons[i] = fmt.Sprintf("%s (%d)", reason, t.PassedOver[reason])
	}
	switch len(reasons) {
	case 0:
		return "0"
	case 1:
		return fmt.Sprintf("%d: %s", total, slices.Collect(maps.Keys(t.PassedOver))[0])
	}
	return fmt.Sprintf("%d: %s", total, strings.Join(reasons, ", "))
}
