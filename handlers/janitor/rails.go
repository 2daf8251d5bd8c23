package janitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"minh/bus"
	"minh/handlers/project"
	"minh/handlers/store"
)

// actionTime is how long a window is held for an action under way. If minh dies, the action is tried again then.
const actionTime = 30 * time.Second

// windowKey names the window of a finding. Each mode has its own, and the restarting rules share
// one, which a successful task or a fresh start leaves behind.
func windowKey(ctx context.Context, f finding, look project.Look) (string, error) {
	if !f.rule.Restarts {
		return fmt.Sprint(f.mode, " ", f.rule.Name, " ", f.Ref(f.target.Number)), nil
	}
	state, err := look.Records.Issue(ctx, f.target.Number)
	return fmt.Sprint(f.mode, " restart ", f.Ref(f.target.Number), " ", max(state.LastSuccess.UnixMilli(), state.Afresh.UnixMilli(), 0)), err
}

// windows is the KV windows, with a memory of the used ones: they cannot open early, so a sweep need not ask again.
type windows struct {
	*bus.Windows
	mu     sync.Mutex
	used   map[string]time.Time
	pruned time.Time
}

// check returns a *held unless the window is free.
func (w *windows) check(ctx context.Context, key string) error {
	if err := w.recall(key); err != nil {
		return err
	}
	return w.asRail(key, w.Peek(ctx, key, time.Now()))
}

// use runs act if the window is free, and uses the window up for length unless act fails.
func (w *windows) use(ctx context.Context, key string, length time.Duration, act func() error) error {
	if err := w.recall(key); err != nil {
		return err
	}
	claim, err := w.Take(ctx, key, time.Now(), actionTime)
	if err != nil {
		return w.asRail(key, err)
	}
	if err = act(); err != nil {
		// Failing that, the hold runs out by itself.
		_ = claim.Release(context.WithoutCancel(ctx))
		return err
	}
	until := time.Now().Add(length)
	w.remember(key, until)
	if err := claim.Done(context.WithoutCancel(ctx), until); !errors.Is(err, bus.ErrClaimLost) {
		return err
	}
	return nil // a bounce marks its own window
}

func (w *windows) asRail(key string, err error) error {
	taken, ok := errors.AsType[*bus.Taken](err)
	if !ok {
		return err
	}
	if taken.Done {
		w.remember(key, taken.Until)
	}
	return &held{railWindow, taken.Until}
}

func (w *windows) recall(key string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if until := w.used[key]; time.Now().Before(until) {
		return &held{railWindow, until}
	}
	return nil
}

func (w *windows) remember(key string, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); now.Sub(w.pruned) > time.Hour {
		maps.DeleteFunc(w.used, func(_ string, until time.Time) bool { return until.Before(now) })
		w.pruned = now
	}
	if w.used == nil {
		w.used = map[string]time.Time{}
	}
	w.used[key] = until
}

// writeCap counts live actions against max_actions_per_sweep.
type writeCap interface {
	// spend adds n actions, or returns a *held. A negative n gives them back.
	spend(ctx context.Context, n, limit int) error
}

// sharedCap is a project's count since its latest sweep began, shared by all rules and replicas.
// Actions on events count too, or a bulk edit would get round it.
type sharedCap struct{ *project.Project }

func (c sharedCap) spend(ctx context.Context, n, limit int) error {
	var full bool
	_, err := c.Store.UpdateSweep(ctx, c.Project.Project, func(s *store.Sweep) error {
		if full = n > 0 && s.Writes+n > limit; full {
			s.Capped = true
		} else {
			s.Writes = max(0, s.Writes+n)
		}
		return nil
	})
	if err == nil && full {
		err = &held{rail: railCap}
		c.Warn("the janitor has made max_actions_per_sweep writes; the rest wait for the next sweep", c.Project, err)
	}
	return err
}

// ownCap is the count of one manual sweep.
type ownCap struct{ writes int }

func (c *ownCap) spend(_ context.Context, n, limit int) error {
	if n > 0 && c.writes+n > limit {
		return &held{rail: railCap}
	}
	c.writes += n
	return nil
}
