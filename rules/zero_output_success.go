package rules

import (
	"slices"

	"minh/config"
	"minh/forge"
)

func zeroOutputCandidates(l *look) []int {
	return l.openIssues(l.lastTaskIs(func(last *Task) bool { return last.Status == Success && since(last.ended(), l.Since) }))
}

func decideZeroOutput(t *ticket) Decision {
	state := t.state()
	last := state.Last
	switch {
	case last == nil:
		return pass("no task", "minh has neither run a fix task for it nor had a report of one")
	case last.Status != Success:
		return pass("no success", "its latest task has the status %s", last.Status)
	case !since(last.ended(), t.Since):
		return pass("too long ago", "its latest task ended at %s, before janitor.lookback", stamp(last.ended()))
	case state.movedOn():
		return pass("started again", "it has had a new task or a fresh start since task %q succeeded", last.ID)
	}
	why := t.bailOut()
	if why == "" {
		return pass("has output", "task %q succeeded and has something to show", last.ID)
	}
	return t.until(last.ended().Add(t.Config.Janitor.Lookback), flag("task:"+last.ID, "bailed out — operator decides: task %q %s", last.ID, why))
}

// movedOn reports whether a new fix task or a fresh start has followed Last.
func (s IssueState) movedOn() bool {
	return s.Active != nil && s.Active.Role == RoleFix || s.Afresh.After(s.Last.ended())
}

// bailOut says how the issue's latest task succeeded without doing the work, or is empty.
func (t *ticket) bailOut() string {
	state := t.state()
	switch last := state.Last; {
	case last == nil || last.Status != Success || state.movedOn():
		return ""
	case last.Turns != nil && *last.Turns == 0:
		return "succeeded in 0 turns"
	case last.CostUSD == nil && last.Runner != string(config.RunnerCommand):
		return "succeeded with no cost reported"
	case !t.hasOutput(last):
		return "succeeded with no MR, close or comment to show"
	}
	return ""
}

func (t *ticket) hasOutput(task *Task) bool {
	if task.Delivered || task.MRURL != "" {
		return true
	}
	start := task.began()
	if task.External && !start.Before(task.ended()) { // first reported once it was over
		start = start.Add(-t.Config.Janitor.DispatchLookback)
	}
	byAgent := func(account string) bool {
		return t.isAgent(account) || sameAccount(account, task.Agent) || !t.knowsAgents() && t.issue.Assignees.Has(account)
	}
	return slices.ContainsFunc(t.mrs(), func(mr forge.MR) bool { return mr.State == forge.MROpen || since(mr.Ended, start) }) ||
		since(t.lastComment(byAgent), start) ||
		t.reopenedSince(start) // so it had been closed
}
