package slack

import (
	"fmt"
	"slices"
	"strings"

	"minh/handlers/ops"
)

func (w words) preview(p ops.Preview) string {
	// As much of a reference is shown as tells the issues apart.
	all := slices.Concat(p.Issues, p.Skipped)
	forges := slices.ContainsFunc(all, func(i ops.RunItem) bool { return i.Forge != all[0].Forge })
	repos := slices.ContainsFunc(all, func(i ops.RunItem) bool { return i.Repo != all[0].Repo })
	name := func(i ops.RunItem) string {
		ref := i.Target
		if forges {
			ref = i.Ref()
		} else if repos {
			ref = i.Repo + i.Target
		}
		return w.short(ref) + " " + w.short(i.Title)
	}

	var skipped string
	if n := len(p.Skipped); n > 0 {
		room := maxText / 3
		if len(p.Issues) == 0 {
			room = maxText - 300
		}
		skipped = fmt.Sprintf("\nSkipped — %d issue(s):", n) + list(n, n, room, "", func(i int) string {
			return name(p.Skipped[i]) + " — " + w.long(p.Skipped[i].Reason)
		})
	}
	n := len(p.Issues)
	if n == 0 {
		return "🔍 Self-Maintenance Preview — no qualifying issues, so there is nothing to run." + skipped
	}
	issues := list(n, n, maxText-300-len(skipped), ", which `yes` runs too (`minh run` lists them all)", func(i int) string {
		if label := p.Issues[i].Label; label != "" {
			return name(p.Issues[i]) + "  (" + w.short(label) + ")"
		}
		return name(p.Issues[i])
	})
	return fmt.Sprintf("🔍 Self-Maintenance Preview — %d qualifying issue(s):%s%s\nBudget: $%.2f | Max turns: %d\nReply `yes` to proceed or `no` to cancel.",
		n, issues, skipped, p.BudgetUSD, p.MaxTurns)
}

func (w words) status(s ops.Status) string {
	var out strings.Builder
	janitor, maintenance := "off", "off"
	if s.JanitorEnabled {
		janitor = w.short(string(s.JanitorMode))
	}
	if s.SelfMaintenance {
		maintenance = "on"
	}
	fmt.Fprintf(&out, "📋 Self-maintenance: %s | Janitor: %s", maintenance, janitor)
	if !s.Ready {
		out.WriteString("\n⚠️ Not ready: deliveries cannot be stored.")
	}
	if s.Paused != nil {
		out.WriteString("\n⏸️ Paused: " + w.short(s.Paused.Reason))
	}
	if s.Outage != nil {
		out.WriteString("\n🔌 The model is unavailable: " + w.short(s.Outage.Reason))
	}
	fmt.Fprintf(&out, "\nTasks: %d running, %d queued | Spent today: $%.2f of $%.2f", s.Running, s.Queued, s.Spend.SpentUSD, s.Spend.LimitUSD)
	if r := s.Run; r != nil {
		fmt.Fprintf(&out, "\nRun: %d of %d issue(s) done, $%.2f of $%.2f", r.SuccessCount+r.FailureCount+r.SkippedCount, r.Total, r.CostUSD, r.BudgetUSD)
	}
	warnings := slices.Clone(s.Warnings)
	for _, p := range s.Projects {
		if p.Error != "" {
			warnings = append(warnings, p.Repo+": "+p.Error)
		}
	}
	if n := len(warnings); n > 0 {
		out.WriteString("\nWarnings:" + list(n, n, maxText/4, "", func(i int) string { return w.long(warnings[i]) }))
	}
	total := max(s.AttentionTotal, len(s.Attention))
	if total == 0 {
		return out.String() + "\nNothing needs a person."
	}
	fmt.Fprintf(&out, "\nNeeds a person — %d:", total)
	shown := slices.DeleteFunc(slices.Clone(s.Attention), func(a ops.Attention) bool { return a.Title == ops.HiddenTitle })
	return out.String() + list(len(shown), total, maxText-100-out.Len(), " on the dashboard", func(i int) string {
		a := shown[i]
		return w.name(a.Subject) + " " + w.short(a.Title) + " — " + w.short(a.Reason) + " " + w.long(a.URL)
	})
}

func (w words) explanation(e ops.Explanation) string {
	if e.Title == ops.HiddenTitle {
		return "That is confidential, so ask `minh explain` or the dashboard."
	}
	head := "🔎 " + w.name(e.Subject) + " " + w.short(e.Title) + w.field("", e.URL)
	return head + list(len(e.Opinions), len(e.Opinions), maxText-100-len(head), ": see `minh explain`", func(i int) string {
		o := e.Opinions[i]
		by := "`" + w.short(o.By) + "`"
		if o.Target != "" && o.Target != e.Target {
			by += " on " + w.short(o.Target)
		}
		line := by + ": " + w.short(o.Answer) + " — " + w.long(o.Reason)
		if !o.Again.IsZero() {
			line += o.Again.UTC().Format(" (looks again at 2006-01-02 15:04 UTC)")
		}
		return line
	})
}
