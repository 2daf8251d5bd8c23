package store_test

import (
	"testing"
	"time"

	"minh/handlers/store"
)

func TestLookbackCoversWhatWasHeldBack(t *testing.T) {
	const lookback = 24 * time.Hour
	day := func(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }
	var s store.Sweep
	for _, step := range []struct {
		day            int
		capped, paused bool
		want           int
	}{{2, false, false, 1}, {5, true, false, 2}, {6, false, true, 2}, {9, false, false, 8}} {
		s.Started, s.Capped = day(step.day), step.capped
		s.Complete(lookback, step.paused)
		if got := s.Since(s.Started, lookback); !got.Equal(day(step.want)) {
			t.Errorf("after the sweep of day %d it starts at %v, want day %d", step.day, got, step.want)
		}
	}
}
