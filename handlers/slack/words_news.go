package slack

import (
	"fmt"
	"strconv"
	"strings"

	"minh/handlers/ops"
	"minh/rules"
)

func (w words) result(t rules.Task) string {
	var head string
	switch {
	case t.Status == rules.Cancelled:
		head = "🛑 Self-maintenance was cancelled on"
	case t.Status == rules.Interrupted:
		head = "⚠️ Self-maintenance was interrupted on"
	case t.Status != rules.Success && t.Role == rules.RoleRework:
		head = "❌ Self-maintenance failed to rework"
	case t.Status != rules.Success:
		head = "❌ Self-maintenance failed on"
	case t.Role == rules.RoleRework:
		head = "🔧 Self-maintenance reworked"
	case t.MRURL != "":
		head = "✅ Self-maintenance fixed"
	case t.Delivered:
		head = "✅ Self-maintenance answered"
	default:
		head = "⚠️ Self-maintenance has nothing to show for"
	}
	text := fmt.Sprintf("%s issue #%d: %s", head, t.Issue, w.short(t.IssueTitle))
	if t.MRURL != "" {
		text += w.field("MR: ", t.MRURL)
	} else {
		text += w.field("", t.URL) + w.field("Summary: ", t.Summary)
	}
	turns, cost := "unknown", "unknown"
	if t.Turns != nil {
		turns = strconv.Itoa(*t.Turns)
	}
	if t.CostUSD != nil {
		cost = fmt.Sprintf("$%.4f", *t.CostUSD)
	} else if t.ChargedUSD > 0 {
		cost = fmt.Sprintf("unknown (charged $%.4f)", t.ChargedUSD)
	}
	text += w.field("Reason: ", t.Error) + fmt.Sprintf("\nTurns: %s | Time: %.0fs | Cost: %s", turns, t.Elapsed, cost)
	return text + w.field("Follow-ups: ", strings.Join(t.FollowUps, " "))
}

// review says nothing of a parked issue, because a notice does.
func (w words) review(e ops.ReviewEvent) string {
	var head string
	switch e.Outcome {
	case rules.Merge:
		head = "🚀 Auto-merged — Reviewer: "
	case rules.Reject:
		head = "👎 Rejected — "
	case rules.Leave:
		head = "👀 Left for a person — "
	case rules.Rework:
		head = "🔧 Needs rework — "
	default:
		return ""
	}
	return fmt.Sprintf("%s%s\nIssue #%d: %s%s", head, w.long(e.Reason), e.Issue, w.short(e.Title), w.field("MR: ", e.URL))
}

func (w words) run(e ops.RunEvent) string {
	r := e.Run
	switch {
	case e.Change == ops.RunStarted:
		text := fmt.Sprintf("▶️ Self-maintenance started on %d issue(s), with a budget of $%.2f.", r.Total, r.BudgetUSD)
		if r.Thread.TS == "" {
			text += w.field("Asked for by: ", r.By)
		}
		return text
	case e.Change == ops.RunSkipped && e.Item != nil:
		return "⏭️ Skipped " + w.name(e.Item.Subject) + " " + w.short(e.Item.Title) + " — " + w.long(e.Item.Reason)
	case e.Change == ops.RunSpent:
		return fmt.Sprintf("💸 The budget is spent ($%.2f of $%.2f), so the remaining issues are skipped.", r.CostUSD, r.BudgetUSD)
	case e.Change == ops.RunFinished:
		return fmt.Sprintf("🏁 Self-maintenance finished: %d succeeded, %d failed, %d skipped\nSuccess rate: %.0f%% | Cost: $%.4f",
			r.SuccessCount, r.FailureCount, r.SkippedCount, r.SuccessRate, r.CostUSD)
	}
	return ""
}

func (w words) notice(e ops.Notice) string {
	head := "ℹ️ Notice"
	switch e.Kind {
	case ops.NoticeParked:
		head = "🅿️ Parked"
	case ops.NoticeOutage:
		head = "🔌 The model is unavailable, so tasks wait"
	case ops.NoticeRecovered:
		head = "🔌 The model is back"
	case ops.NoticeDailyLimit:
		head = "💸 A daily limit is reached"
	case ops.NoticePaused:
		head = "⏸️ minh is paused"
	case ops.NoticeResumed:
		head = "▶️ minh has resumed"
	}
	var link string
	if e.Subject != nil {
		head, link = head+" "+w.name(*e.Subject), w.field("", e.Subject.URL)
	}
	if e.Details != "" {
		head += " — " + w.long(e.Details)
	}
	return head + link
}

func (w words) flag(e ops.Entry) string {
	return "🧹 Janitor flagged " + w.name(e.Subject) + " (`" + w.short(e.Rule) + "`) — " + w.long(e.Details) + w.field("", e.URL)
}
