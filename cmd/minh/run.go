package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
)

type runCmd struct {
	Targets []string `arg:"" optional:"" sep:"none" name:"target" help:"Issues; all that are eligible if there are none."`
	Yes     bool     `short:"y" xor:"answer" help:"Start without asking."`
	Preview bool     `xor:"answer" help:"Only show what would be done."`
	output
	remote
}

func (runCmd) Help() string {
	return `Shows the issues and the budget, asks, and follows the run to its end. The exit status is 1 if a task failed. Ctrl-C stops the watching, not the run.

    minh run
    minh run --yes acme/api#42 acme/api#58`
}

func (c runCmd) Run(ctx context.Context, a *app) error {
	service, err := c.service(a)
	if err != nil {
		return err
	}
	preview, err := service.Preview(ctx, c.Targets)
	if err != nil {
		return err
	}
	if c.Preview && c.JSON {
		return a.out.JSON(preview)
	}
	out := a.out
	if c.JSON {
		out = a.err
	}
	printPreview(out, preview)
	switch {
	case c.Preview:
		return nil
	case len(preview.Issues) == 0 && len(c.Targets) > 0:
		return errors.New("none of those issues can be worked on")
	case len(preview.Issues) == 0:
		return c.print(a, ops.Run{}) // an empty list would ask for whatever has turned eligible since
	}
	if !c.Yes {
		switch yes, err := confirm(ctx, a.err); {
		case err != nil:
			return err
		case !yes:
			out.Printf("Nothing was started.\n")
			return c.print(a, ops.Run{})
		}
	}

	request := ops.RunRequest{By: operatorName()}
	for _, issue := range preview.Issues {
		request.Targets = append(request.Targets, issue.Ref())
	}
	run, err := service.StartRun(ctx, request)
	if err != nil {
		return err
	}
	out.Printf("\nRun %s started.\n", run.ID)
	w := watcher{service: service, out: out, progress: a.err, told: map[string]ops.ItemStatus{}}
	id := run.ID
	if run, err = w.follow(ctx, id); err != nil {
		a.err.Printf("The run was not stopped. minh tasks --run %s shows it, and minh cancel run ends it.\n", id)
		return err
	}
	out.Printf("\n%s in %s: %d fixed, %d failed, %d skipped (%.0f%% success). Cost: $%.4f of $%.2f.\n", term.Bold.Of("Finished"),
		span(run.FinishedAt.Sub(run.StartedAt)), run.SuccessCount, run.FailureCount, run.SkippedCount, run.SuccessRate, run.CostUSD, run.BudgetUSD)
	if err := c.print(a, run); err != nil || run.FailureCount == 0 {
		return err
	}
	return fmt.Errorf("%s failed", count(run.FailureCount, "task"))
}

func (c runCmd) print(a *app, run ops.Run) error {
	if !c.JSON {
		return nil
	}
	return a.out.JSON(run)
}

func printPreview(out *term.Printer, p ops.Preview) {
	if len(p.Issues) == 0 {
		out.Printf("No qualifying issues.\n")
	} else {
		out.Printf("%s\n", term.Bold.Of(count(len(p.Issues), "qualifying issue")+":"))
	}
	issues, skipped := term.Table{Indent: 2}, term.Table{Indent: 2}
	for _, i := range p.Issues {
		issues.Row(plain(i.Repo+i.Target), term.Dim.Of(i.Label), plain(i.Title))
	}
	for _, i := range p.Skipped {
		skipped.Row(plain(i.Repo+i.Target), term.Dim.Of(i.Reason))
	}
	out.Table(issues)
	if len(p.Skipped) > 0 {
		out.Printf("Skipped:\n")
		out.Table(skipped)
	}
	if len(p.Issues) > 0 {
		out.Printf("Budget: $%.2f | Max turns: %d\n", p.BudgetUSD, p.MaxTurns)
	}
}

// confirm reads an answer, typed or piped.
func confirm(ctx context.Context, out *term.Printer) (yes bool, _ error) {
	interactive := term.IsTerminal(os.Stdin)
	if interactive {
		out.Printf("Proceed? [y/N] ")
	}
	answers := make(chan string, 1)
	go func() {
		lines := bufio.NewScanner(os.Stdin)
		lines.Scan()
		answers <- strings.ToLower(strings.Trim(lines.Text(), " \t\ufeff"))
	}()
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case answer := <-answers:
		if answer == "" && !interactive {
			return false, usageError("there is no terminal to ask on: add --yes to start the run")
		}
		return answer == "y" || answer == "yes", nil
	}
}
