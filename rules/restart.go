package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"minh/forge"
)

// CauseMaxHeals is the cause of the flag that takes the place of one restart too many.
const CauseMaxHeals = "max-heals"

// leftAlone is the pass-overs of the restarting rules that cost no request in a sweep.
func (t *ticket) leftAlone() (Decision, bool) {
	if label, ok := t.issue.Labels.Find(LabelWontfix, LabelParked); ok {
		return pass("parked or wontfix", "it is not restarted until the label %q is removed", label), true
	}
	state := t.state()
	for _, task := range []*Task{state.Active, state.Last} {
		if task != nil && task.Status.Active() {
			return pass("task under way", "task %q is %s, and nothing is restarted until it ends", task.ID, task.Status), true
		}
	}
	if why := t.heldByDispatch(); why != "" {
		return pass("left to dispatch", "minh runs its agent, and %s", why), true
	}
	if mr, ok := t.mrIn(forge.MROpen); ok {
		return pass("has an MR", "its MR %s is open", t.mrName(mr)), true
	}
	// For an issue of minh's own, dispatch also knows whether it was reopened since.
	if mr, ok := t.mrIn(forge.MRMerged); ok && !t.routed() {
		return pass("has an MR", "its MR %s was merged", t.mrName(mr)), true
	}
	return Decision{}, false
}

// heldByDispatch says why an issue is dispatch's to start or to hold, or is empty.
func (t *ticket) heldByDispatch() string {
	switch s, state := t.settings(), t.state(); {
	case !t.routed():
		return ""
	case !s.Enabled:
		return "self_maintenance.enabled is off"
	case t.Hold != "":
		return "starts no task just now: " + t.Hold
	case !s.AutoDispatch:
		return "self_maintenance.auto_dispatch is off, so only minh run or minh retry starts it"
	case !state.Due.IsZero():
		return "the issue is already due"
	case !state.Eligible:
		return "dispatch starts the issue as soon as it finds it eligible"
	}
	return ""
}

func (t *ticket) routed() bool {
	_, _, ok := Route(t.Input, t.issue)
	return ok
}

// work is when an issue's tasks last started and last succeeded. Either may be zero.
type work struct {
	started, succeeded time.Time
	// wentWell means that the latest task succeeded.
	wentWell bool
}

// work goes by the records or, for an agent that minh neither runs nor hears from, by what the agent
// left on the forge. A success from before a fresh start no longer stands in the way of a restart.
func (t *ticket) work() work {
	state := t.state()
	w := work{started: state.LastStart, succeeded: state.LastSuccess}
	if last := state.Last; last != nil {
		w.started = latest(w.started, last.began())
		if w.wentWell = last.Status == Success; w.wentWell {
			w.succeeded = latest(w.succeeded, last.ended())
		}
	}
	if reported := state.Last != nil && state.Last.External; !reported && !t.routed() {
		seen := t.lastComment(t.isAgent)
		for _, mr := range t.mrs() {
			seen = latest(seen, mr.Created)
		}
		if seen.After(w.started) {
			w = work{started: seen, succeeded: latest(seen, w.succeeded), wentWell: true}
		}
	}
	if state.Afresh.After(w.succeeded) {
		w.succeeded, w.wentWell = time.Time{}, false
	}
	return w
}

// restart puts a restart that a rule wants through the costly pass-overs and the rails.
func (t *ticket) restart(cause time.Time, d Decision) Decision {
	if why := t.bailOut(); why != "" {
		return pass("bailed out", "its last task %s, so it waits for its next task or minh retry", why)
	}
	if b := t.blockers(); b.open != "" {
		return blocked(b)
	}
	if t.routed() {
		if e := t.eligibility(); !e.Eligible {
			return pass("left to dispatch", "minh runs its agent, and dispatch holds the issue: %s", e.Reason)
		}
	}
	if d.Action == Redispatch && len(d.Bounce.Assignees) == 0 {
		return flag(d.Cause, "%s; if %s is an agent, name it in janitor.fleet or under agents, since a person is never unassigned",
			d.Reason, strings.Join(t.issue.Assignees, " or "))
	}
	if heals := t.state().Heals; heals >= t.Config.Janitor.MaxHeals {
		return flag(CauseMaxHeals, "%s, and %s did not help (janitor.max_heals); see to its agent, then use minh retry", d.Reason, count(heals, "restart"))
	}
	return t.afterGrace(cause, d)
}

func assignedCandidates(l *look) []int { return l.openIssues(l.mayBeAgents) }

// notAnAgents is the first pass-over of the two assignee rules, followed by those of leftAlone.
func (t *ticket) notAnAgents() (Decision, bool) {
	switch {
	case len(t.issue.Assignees) == 0:
		return pass("not assigned", "it is not assigned to anybody"), true
	case !t.mayBeAgents(t.issue):
		return pass("assigned to a person", "none of its assignees is in janitor.fleet or under agents"), true
	}
	return t.leftAlone()
}

// redispatch takes off and puts back the issue's agents, and never its people.
func (t *ticket) redispatch(cause, reason string) Decision {
	agents := slices.DeleteFunc(slices.Clone(t.issue.Assignees), func(a string) bool { return !t.isAgent(a) })
	return Decision{Action: Redispatch, Cause: cause, Reason: reason, Bounce: Bounce{Assignees: agents}}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
