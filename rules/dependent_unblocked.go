package rules

import "fmt"

func decideUnblocked(t *ticket) Decision {
	if d, ok := t.notAnAgents(); ok {
		return d
	}
	b := t.blockers()
	switch {
	case b.open != "":
		return blocked(b)
	case !b.exist:
		return pass("no blocker", `it has no dependency, and no "Blocked by" or "Depends on" line`)
	}
	if w := t.work(); since(w.started, b.closed) {
		return pass("task started", "a task started at %s, after its last blocker closed", stamp(w.started))
	}
	// An issue that was assigned a moment ago deserves its grace too, however old the close.
	return t.restart(latest(b.closed, t.issue.Updated), t.redispatch("unblocked:"+stamp(b.closed),
		fmt.Sprintf("its last blocker closed at %s, and no task has started since", stamp(b.closed))))
}
