package main

import (
	"context"
	"fmt"
	"strings"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
)

// shownAttention keeps health and spend on the same screen as the newest of what needs a person.
const shownAttention = 10

type statusCmd struct {
	All bool `help:"List all that needs a person, not only the newest ten."`
	output
	remote
}

// statusReport is a status, and whether a running service gave it.
type statusReport struct {
	ops.Status
	Serving bool `json:"service_running"`
}

func (r remote) status(ctx context.Context, a *app) (statusReport, error) {
	return askOr(ctx, a, r, errNoService, func(op ops.Operator) (statusReport, error) {
		status, err := op.Status(ctx)
		return statusReport{status, isRunning(op)}, err
	})
}

func (c statusCmd) Run(ctx context.Context, a *app) error {
	s, err := c.status(ctx, a)
	if err != nil {
		return err
	}
	if c.JSON {
		return a.out.JSON(s)
	}
	c.printAttention(a.out, s.Status)
	a.out.Printf("\n")
	a.out.Table(overview(s))
	if len(s.Projects) > 0 {
		a.out.Printf("\n")
		a.out.Table(projectHealth(s.Projects))
	}
	if len(s.Warnings) > 0 {
		a.out.Printf("\n")
	}
	for _, warning := range s.Warnings {
		a.out.Paragraph(0, term.Yellow.Of("Warning: "+warning))
	}
	return nil
}

func (c statusCmd) printAttention(out *term.Printer, s ops.Status) {
	if s.AttentionTotal == 0 {
		out.Printf("Nothing is waiting for a person.\n")
		return
	}
	out.Printf("%s\n", term.Bold.Of(fmt.Sprintf("Needs a person (%d)", s.AttentionTotal)))
	shown := s.Attention
	if !c.All {
		shown = shown[:min(len(shown), shownAttention)]
	}
	for _, item := range shown {
		out.Printf("\n  %s  %s  %s  %s\n", term.Bold.Of(item.Repo+item.Target), attentionKind(item), item.Title, term.Dim.Of(ago(item.Since)))
		out.Paragraph(4, plain(item.Reason))
		out.Printf("    %s\n", term.Dim.Of(item.URL))
	}
	switch rest := s.AttentionTotal - len(shown); {
	case rest > 0 && c.All:
		out.Printf("\n  and %d older\n", rest)
	case rest > 0:
		out.Printf("\n  and %d older: minh status --all\n", rest)
	}
}

func attentionKind(item ops.Attention) term.Span {
	switch item.Kind {
	case ops.AttentionReady:
		return term.Green.Of("ready to merge")
	case ops.AttentionFinding:
		return term.Cyan.Of("would " + string(item.Action))
	case ops.AttentionLeft:
		return term.Yellow.Of("left for a person")
	}
	return term.Yellow.Of(strings.ReplaceAll(string(item.Kind), "_", " "))
}

func overview(s statusReport) (t term.Table) {
	row := func(name string, value term.Span) { t.Row(term.Bold.Of(name), value) }
	switch where := fmt.Sprintf("on %s, version %s", s.Host, s.Version); {
	case !s.Serving:
		row("Service", term.Yellow.Of("not running: this is what the store last held"))
	case s.Ready:
		row("Service", term.Green.Of("ready "+where))
	default:
		row("Service", term.Red.Of("cannot store deliveries "+where))
	}
	if s.Paused != nil {
		row("Paused", term.Yellow.Of(holdText(s.Paused)))
	}
	if s.Outage != nil {
		row("Model", term.Red.Of(holdText(s.Outage)))
	}
	fired, wouldHave := 0, 0
	for _, r := range s.Rules {
		fired, wouldHave = fired+r.Fired, wouldHave+r.WouldHave
	}
	row("Janitor", plain(fmt.Sprintf("%s; in %d days, %s and %d more in dry-run", janitorMode(s.JanitorEnabled, s.JanitorMode), ops.ChartDays, count(fired, "action"), wouldHave)))
	agents := fmt.Sprintf("%d running, %d queued", s.Running, s.Queued)
	if !s.SelfMaintenance {
		agents += "; self_maintenance is off"
	}
	row("Tasks", plain(agents))
	if r := s.Run; r != nil {
		row("Run", plain(fmt.Sprintf("%s by %s: %d of %d done, $%.2f of $%.2f", r.ID, r.By, r.SuccessCount+r.FailureCount+r.SkippedCount, r.Total, r.CostUSD, r.BudgetUSD)))
	}
	row("Today", plain(spendText(s.Spend)))
	var behind []string
	for _, c := range s.Consumers {
		if c.Lag > 0 {
			behind = append(behind, fmt.Sprintf("%s %d", c.Name, c.Lag))
		}
	}
	if behind != nil {
		row("Backlog", plain(strings.Join(behind, ", ")))
	}
	return t
}

func holdText(h *ops.Hold) string {
	return fmt.Sprintf("%s, %s; minh resume ends it", h.Reason, ago(h.Since))
}

func spendText(s ops.Spend) string {
	text := fmt.Sprintf("$%.2f of $%.2f spent", s.SpentUSD, s.LimitUSD)
	if s.ReservedUSD > 0 {
		text += fmt.Sprintf(", $%.2f reserved", s.ReservedUSD)
	}
	if s.RunLimit > 0 {
		return fmt.Sprintf("%s, %d of %s", text, s.Runs, count(s.RunLimit, "run"))
	}
	return text + ", " + count(s.Runs, "run")
}

func projectHealth(projects []ops.ProjectHealth) (t term.Table) {
	t.Header("PROJECT", "LAST DELIVERY", "LAST GOOD SWEEP", "HEALTH")
	for _, p := range projects {
		health := term.Green.Of("ok")
		switch {
		case p.Error != "":
			health = term.Red.Of(p.Error)
		case p.Unannounced > 0:
			health = term.Yellow.Of(count(p.Unannounced, "change") + " that no delivery announced")
		case p.LastSweep.IsZero():
			health = term.Dim.Of("not swept yet")
		}
		t.Row(plain(p.Forge+":"+p.Repo), plain(ago(p.LastDelivery)), plain(ago(p.LastSweep)), health)
	}
	return t
}
