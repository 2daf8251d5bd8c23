package review

import (
	"context"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/store"
	"minh/rules"
)

func (m *watched) save(ctx context.Context, change func(*store.Issue) error) error {
	record, err := m.Store.UpdateIssue(ctx, m.Ref(m.issue), change)
	if err == nil {
		m.record = record
	}
	return err
}

func (m *watched) track(ctx context.Context) error {
	if r := m.record; !track(&r, m.mr, time.Now().UTC()) {
		return nil
	}
	return m.save(ctx, func(r *store.Issue) error {
		if !track(r, m.mr, time.Now().UTC()) {
			return bus.Unchanged
		}
		return nil
	})
}

// noteAstray records since when the MR's branch has not been at its head.
func (m *watched) noteAstray(ctx context.Context, astray bool) error {
	if astray != m.record.Gate.Astray.IsZero() || m.record.Gate.MR != m.mr.Number {
		return nil
	}
	return m.save(ctx, func(r *store.Issue) error {
		if r.Gate.Astray = (time.Time{}); astray {
			r.Gate.Astray = time.Now().UTC()
		}
		return nil
	})
}

// track makes a record follow an MR, unless it has a later one, and notes when each head was first seen.
func track(r *store.Issue, mr forge.MR, now time.Time) (changed bool) {
	switch {
	case r.Gate.MR > mr.Number:
		// An older MR that was reopened gets its comment only while no later one is open.
		if r.Watch.MR != 0 {
			return false
		}
	case r.Gate.MR < mr.Number:
		r.Gate = rules.GateState{MR: mr.Number, Head: mr.Head, HeadSeen: now}
	case r.Gate.Head != mr.Head:
		r.Gate.Head, r.Gate.HeadSeen, r.Gate.Astray = mr.Head, now, time.Time{}
		dropIntent(&r.Watch)
	case r.Watch.MR == mr.Number:
		return false
	}
	if r.Touched = true; r.Watch.MR != mr.Number {
		r.Watch = store.Watch{MR: mr.Number}
	}
	return true
}
