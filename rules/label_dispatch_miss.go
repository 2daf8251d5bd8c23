package rules

import (
	"fmt"
	"slices"
	"time"

	"minh/config"
	"minh/forge"
)

func labelCandidates(l *look) []int {
	return l.openIssues(func(issue forge.Issue) bool { return slices.ContainsFunc(issue.Labels, l.isRoutingLabel) })
}

func (in Input) isRoutingLabel(label string) bool {
	_, ok := in.findAgent(func(a config.Agent) bool { return forge.Names(a.Labels).Has(label) })
	return ok || forge.Names(in.Config.Janitor.RoutingLabels).Has(label)
}

func decideLabel(t *ticket) Decision {
	if !slices.ContainsFunc(t.issue.Labels, t.isRoutingLabel) {
		return pass("no routing label", "it has no label from janitor.routing_labels or from an agent's labels")
	}
	if d, ok := t.leftAlone(); ok {
		return d
	}
	w, lookback := t.work(), t.Config.Janitor.DispatchLookback
	if due := w.started.Add(lookback); due.After(t.Now) {
		return t.until(due, pass("recent task", "a task started at %s, within janitor.dispatch_lookback (%s)", stamp(w.started), span(lookback)))
	}
	// This spares reading the history. The margin is for GitLab, which dates one change a minute at most.
	if w.succeeded.After(t.issue.Updated.Add(time.Minute)) {
		return pass("task succeeded", "a task succeeded at %s, after the issue last changed", stamp(w.succeeded))
	}
	label, put := t.newestRoutingLabel()
	if since(w.succeeded, put) {
		return pass("task succeeded", "a task succeeded at %s, after the label %q was put on", stamp(w.succeeded), label)
	}
	return t.restart(put, Decision{
		Action: Rebounce,
		Cause:  "labelled:" + stamp(put),
		Reason: fmt.Sprintf("it has had the label %q since %s, but no task has succeeded since or started in the last %s", label, stamp(put), span(lookback)),
		Bounce: Bounce{Label: label},
	})
}

// newestRoutingLabel returns the one that was put on last, which says whose turn it is.
func (t *ticket) newestRoutingLabel() (label string, put time.Time) {
	for _, name := range t.issue.Labels {
		if !t.isRoutingLabel(name) {
			continue
		}
		if at := latest(t.issue.Created, t.lastChange(forge.Labelled, name)); label == "" || at.After(put) {
			label, put = name, at
		}
	}
	return label, put
}
