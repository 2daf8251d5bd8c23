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
