package bus

import (
	"hash/crc32"
	"time"
)

// A consumer is in a flood past floodTotal hints in about a second. Each group with more than
// floodShare of them then rests before each batch, so that its hints pile up and share one call.
// Quiet groups are served at once, as ever.
const floodTotal, floodShare = 100, 4

// gather is the pause between taking a flooded group's batch and handling it. Every consumer has taken
// its own by then, so whatever the first of them reads is new enough for them all.
const gather = 100 * time.Millisecond

// untilTurn is the time to a flooded group's next batch. All consumers agree on that moment, and the groups' moments are spread out.
func untilTurn(group string, period time.Duration) time.Duration {
	phase := time.Duration(crc32.ChecksumIEEE([]byte(group))) * time.Millisecond
	return period - (time.Duration(time.Now().UnixNano())+phase)%period
}

// inflow counts recent hints. Each second halves the counts.
type inflow struct {
	total   int
	byGroup map[string]int
	halved  time.Time
}

func (f *inflow) add(parts []part) {
	f.decay()
	// The caps let a flood be forgotten within two seconds of its end.
	f.total = min(f.total+len(parts), 3*floodTotal)
	for _, p := range parts {
		if n := f.byGroup[p.group]; n < 3*floodShare {
			f.byGroup[p.group] = n + 1
		}
	}
}

func (f *inflow) floods(group string) bool {
	f.decay()
	return f.total > floodTotal && f.byGroup[group] > floodShare
}

// period is the time between a flooded group's batches. It grows with the number of groups, so that a wide flood
// makes few more calls than a narrow one. It doubles, so consumers that count differently still share every other turn.
func (f *inflow) period(least time.Duration) time.Duration {
	const groups = 50
	switch n := len(f.byGroup); {
	case n > 2*groups:
		return 4 * least
	case n > groups:
		return 2 * least
	}
	return least
}

func (f *inflow) decay() {
	seconds := time.Since(f.halved) / time.Second
	if seconds == 0 {
		return
	}
	f.total, f.halved = f.total>>seconds, time.Now()
	left := map[string]int{}
	for group, n := range f.byGroup {
		if n >>= seconds; n > 0 {
			left[group] = n
		}
	}
	f.byGroup = left
}
