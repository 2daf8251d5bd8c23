package rules

import (
	"slices"
	"strings"
	"time"
)

// soon is the shortest wait before looking again.
const soon = time.Second

// pollDelay is the wait before the next look at something that has already taken so long.
func pollDelay(waited, slowest time.Duration) time.Duration {
	if slowest <= 0 {
		return soon
	}
	return min(max(soon, waited/4), slowest)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// since reports whether something happened at or after start. Forges keep whole seconds, so a tie counts.
func since(happened, start time.Time) bool {
	return !happened.IsZero() && !happened.Before(start.Truncate(time.Second))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// span writes a duration as the configuration does: 2h, not 2h0m0s.
func span(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// began is when a task started, or failing that when minh heard of it.
func (t *Task) began() time.Time {
	if t.StartedAt.IsZero() {
		return t.QueuedAt
	}
	return t.StartedAt
}

// ended is when a task finished, or failing that when it began.
func (t *Task) ended() time.Time { return latest(t.FinishedAt, t.began()) }
