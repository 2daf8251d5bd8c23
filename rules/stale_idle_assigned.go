package rules

import (
	"fmt"
	"time"

	"minh/forge"
)

func idleCandidates(l *look) []int {
	unfinished := l.lastTaskIs(isUnfinishedReport)
	return l.openIssues(func(issue forge.Issue) bool { return l.mayBeAgents(issue) || unfinished(issue) })
}

func isUnfinishedReport(task *Task) bool { return task != nil && task.External && task.Status.Active() }

func decideIdle(t *ticket) Decision {
	state := t.state()
	if isUnfinishedReport(state.Last) {
		return t.overdue(state.Last)
	}
	if d, ok := t.notAnAgents(); ok {
		return d
	}
	active := latest(t.issue.Updated, state.LastStart)
	if state.Last != nil {
		active = latest(active, state.Last.ended())
	}
	if d, ok := t.notIdle(active); ok {
		return d
	}
	if w := t.work(); w.wentWell {
		return pass("task succeeded", "its latest task, or its agent's comment or MR, succeeded at %s; minh retry starts it afresh", stamp(w.succeeded))
	}
	b := t.blockers()
	if b.open != "" {
		return blocked(b)
	}
	active = latest(active, b.closed)
	if d, ok := t.notIdle(active); ok {
		return d
	}
	d := t.redispatch("idle:"+stamp(active), "it has been assigned and idle since "+stamp(active))
	d.Comment = fmt.Sprintf("🧹 janitor: this ticket has been idle-assigned since %s. Re-dispatching.", stamp(active))
	return t.restart(active, d)
}

func (t *ticket) notIdle(active time.Time) (Decision, bool) {
	due := active.Add(t.Config.Janitor.IdleAfter)
	return t.until(due, pass("not idle", "it last had a change, unblocking or task at %s, and is idle from %s (janitor.idle_after)",
		stamp(active), stamp(due))), due.After(t.Now)
}

// overdue flags another system's task that never ended. It may still be working, so it is never restarted.
func (t *ticket) overdue(task *Task) Decision {
	due := task.began().Add(t.Config.Janitor.DispatchLookback)
	if due.After(t.Now) {
		return t.until(due, pass("task under way", "task %q is %s, and is flagged if it has not ended by %s", task.ID, task.Status, stamp(due)))
	}
	return flag("task:"+task.ID, "task %q has been %s since %s, past janitor.dispatch_lookback; see to it in the system that runs it, and report its end",
		task.ID, task.Status, stamp(task.began()))
}
