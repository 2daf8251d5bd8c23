package tasks

import (
	"testing"
	"time"

	"minh/config"
	"minh/handlers/store"
	"minh/rules"
)

func TestWhichCancelledFixesCostAnAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		strangersText string
		started       time.Time
		want          int
	}{
		"a writer's":                    {"", time.Unix(1, 0), 0},
		"a non-writer's":                {"digest", time.Unix(1, 0), 1},
		"a non-writer's, never started": {"digest", time.Time{}, 0},
	} {
		r := store.Issue{IssueState: rules.IssueState{Text: c.strangersText}}
		done := rules.Task{Role: rules.RoleFix, Status: rules.Cancelled, StartedAt: c.started}
		if apply(&r, done, store.Job{Outcome: &store.Outcome{}}, config.Default().SelfMaintenance); r.Attempts != c.want {
			t.Errorf("%s: %d attempts, want %d", name, r.Attempts, c.want)
		}
	}
}

func TestInterruptionsThatCostMoneyParkAnIssueInTheEnd(t *testing.T) {
	var r store.Issue
	end := func(times int, status rules.Status, usd float64) {
		for range times {
			apply(&r, rules.Task{Role: rules.RoleFix, Status: status, ChargedUSD: usd}, store.Job{Outcome: &store.Outcome{}}, config.Default().SelfMaintenance)
		}
	}
	end(50, rules.Interrupted, 0)
	end(9, rules.Interrupted, 2)
	end(1, rules.Failed, 2)
	if end(9, rules.Interrupted, 2); r.ToPark != "" {
		t.Fatalf("parked too soon: %s", r.ToPark)
	}
	if end(1, rules.Interrupted, 2); r.ToPark == "" {
		t.Error("ten in a row did not park it")
	}
}

func TestARunsTaskThatNeverStartedLeavesTheIssueAsDueAsItWas(t *testing.T) {
	for _, due := range []time.Time{{}, time.Unix(1, 0)} {
		var r store.Issue
		r.Eligible, r.Due = true, due
		apply(&r, rules.Task{Role: rules.RoleFix, Status: rules.Cancelled, Run: "run"}, store.Job{Outcome: &store.Outcome{}}, config.Default().SelfMaintenance)
		if !r.Eligible || r.Due != due {
			t.Errorf("due at %v: got %+v", due, r)
		}
	}
}
