package bus

import "time"

// A consumer is in a flood past floodTotal hints in about a second. Each group with more than
// floodShare of them then rests before each batch, so that its hints pile up and share one call.
// Quiet groups are served at once, as ever.
const floodTotal, floodShare = 100, 4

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
