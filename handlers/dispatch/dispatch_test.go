package dispatch

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"minh/forge"
	"minh/handlers/store"
	"minh/rules"
)

func TestAdvance(t *testing.T) {
	type state = rules.IssueState
	var (
		now, before = time.Unix(2000, 0).UTC(), time.Unix(1000, 0).UTC()
		open        = forge.Issue{Number: 1}
		fix, rework = &rules.Task{Role: rules.RoleFix}, &rules.Task{Role: rules.RoleRework}

		eligible = rules.Eligibility{Issue: open, Routed: true, Eligible: true}
		unrouted = rules.Eligibility{Issue: open, Withdrawn: true, Reason: "unrouted"}
		closed   = rules.Eligibility{Withdrawn: true, Reason: "closed"}
	)
	for name, c := range map[string]struct {
		from state
		seen rules.Eligibility
		want store.Issue
	}{
		"turning eligible makes it due":   {state{}, eligible, store.Issue{IssueState: state{Eligible: true, Due: now}}},
		"staying eligible does not":       {state{Eligible: true, Attempts: 1}, eligible, store.Issue{IssueState: state{Eligible: true, Attempts: 1}}},
		"unrouting ends a retry":          {state{Eligible: true, Due: before, Asked: true}, unrouted, store.Issue{}},
		"unrouting cancels a fix":         {state{Active: fix}, unrouted, store.Issue{IssueState: state{Active: fix}, Job: store.Job{Cancel: "unrouted"}}},
		"unrouting leaves a rework":       {state{Active: rework}, unrouted, store.Issue{IssueState: state{Active: rework}}},
		"closing cancels a rework":        {state{Active: rework}, closed, store.Issue{IssueState: state{Active: rework}, Job: store.Job{Cancel: "closed"}}},
		"closing does not unpark":         {state{Parked: true, Attempts: 3}, closed, store.Issue{IssueState: state{Parked: true, Attempts: 3}}},
		"closing keeps a stranger's text": {state{Text: "a"}, closed, store.Issue{IssueState: state{Text: "a"}}},
		"unrouting forgets it":            {state{Text: "a"}, unrouted, store.Issue{}},
		"removing the label starts anew":  {state{Parked: true, Attempts: 3}, eligible, store.Issue{IssueState: state{Afresh: now, Gate: rules.GateState{HeadSeen: now}}, Touched: true}},
		"a stranger's first text is kept": {state{Text: "a"}, rules.Eligibility{Issue: open, Text: "b", Park: "edited"}, store.Issue{IssueState: state{Text: "a"}, ToPark: "edited"}},
	} {
		if diff := cmp.Diff(c.want, advance(store.Issue{IssueState: c.from}, c.seen, now)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestACancelOutlastsAnUnparkingThatWasSeenLate(t *testing.T) {
	r := store.Issue{IssueState: rules.IssueState{Parked: true}, ToPark: "cancelled by olive"}
	if got := advance(r, rules.Eligibility{Issue: forge.Issue{Number: 1}, Routed: true, Eligible: true}, time.Now()); !cmp.Equal(r, got) {
		t.Errorf("(-want +got):\n%s", cmp.Diff(r, got))
	}
}

func TestAStrangersTextIsNeverObsolete(t *testing.T) {
	for text, want := range map[string]bool{"": true, "a": false} {
		if got := obsolete(store.Issue{IssueState: rules.IssueState{Text: text}}, time.Now()); got != want {
			t.Errorf("with the text %q: got %v", text, got)
		}
	}
}
