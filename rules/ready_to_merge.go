package rules

import (
	"time"

	"minh/forge"
)

// pollFor is how long after an MR's last change ready_to_merge polls. Then it is left to the sweep.
const pollFor = time.Hour

func readyCandidates(l *look) []int {
	var numbers []int
	for _, mr := range read(l, "the open MRs", l.Forge.OpenMRs) {
		numbers = append(numbers, mr.Number)
	}
	return numbers
}

func decideReady(l *look, mr forge.MR) Decision {
	if mr.Draft {
		return pass("draft", "it is a draft")
	}
	var approver string
	for _, r := range l.reviews(mr) {
		switch {
		case !l.isNamedAgent(r.Author) && !l.isWriter(r.Author):
		case !r.Approved:
			return pass("changes requested", "%s requested changes; their approval, or dismissing the request, changes that", r.Author)
		case r.OfHead && !r.Rerequested:
			approver = r.Author
		}
	}
	if approver == "" {
		return pass("not approved", "no writer or agent has a standing approval of its head, %s", short(mr.Head))
	}
	if ci := l.ci(mr); ci != forge.CIGreen {
		return l.polling(mr, pass("CI not green", "%s approved it, but %s", approver, describeCI(ci, mr)))
	}
	switch readOf(l, "mergeability", l.Forge.Mergeability, mr) {
	case forge.Mergeable:
		return flag("head:"+mr.Head, "ready to merge: %s approved %s, CI is green and nothing conflicts", approver, short(mr.Head))
	case forge.Unchecked:
		return l.polling(mr, pass("not mergeable", "it is approved and green, but the forge is still checking it or has found a conflict"))
	default:
		return pass("not mergeable", "it is approved and green, but the forge will not merge it as it stands")
	}
}

// polling looks again by itself, since neither CI nor mergeability is sure to send an event.
func (l *look) polling(mr forge.MR, d Decision) Decision {
	if age := l.Now.Sub(mr.Updated); age < pollFor {
		d.Again = l.Now.Add(pollDelay(age, l.Config.SelfMaintenance.CIPollInterval))
	}
	return d
}

func describeCI(ci forge.CIState, mr forge.MR) string {
	switch ci {
	case forge.CIRed:
		return "CI failed on " + short(mr.Head)
	case forge.CIPending:
		return "CI has not finished on " + short(mr.Head)
	case forge.CIGreen:
		return "CI is green on " + short(mr.Head)
	default:
		return "no CI check has run on " + short(mr.Head)
	}
}
