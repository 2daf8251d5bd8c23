package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"minh/bus"
	"minh/config"
	"minh/forge"
	"minh/handlers/store"
)

// Examiner is dispatch, the gate or a janitor rule: something that looks at one target at a time.
type Examiner interface {
	Name() string
	Kind() forge.Kind
	// On reports whether the configuration has it switched on.
	On(cfg *config.Config) bool
	// Candidates numbers the targets of a sweep.
	Candidates(ctx context.Context, p *Project, look Look) ([]int, error)
	// Examine does whatever a target needs, and returns when to look again without an event, or zero.
	// An error has the target tried again soon.
	Examine(ctx context.Context, p *Project, look Look, n int) (again time.Time, err error)
}

// BaseWatcher is an Examiner to which a push to the branch that MRs target can matter.
type BaseWatcher interface {
	// Pushed numbers the MRs that a push to these branches may have changed.
	Pushed(ctx context.Context, p *Project, look Look, branches []string) ([]int, error)
}

const (
	// busyWait is how soon to come back to an issue whose lease was held.
	busyWait = 2 * time.Second
	// slowLane ends the name of a project's second group on the bus. Sweeps, waits and whatever else
	// comes in bulk go there, so that they keep no event waiting.
	slowLane = " later"
)

// Consume feeds an examiner from its durable consumer until ctx ends. Work under way then gets
// until finish ends, so that shutting down cuts no write in half.
func (r *Registry) Consume(ctx, finish context.Context, e Examiner) error {
	c := &consumer{Examiner: e, registry: r, wakes: map[store.Ref]time.Time{}}
	return r.Store.Bus.Consume(ctx, e.Name(), func(ctx context.Context, b bus.Batch) error { return c.handle(finish, ctx, b) })
}

type consumer struct {
	Examiner
	registry *Registry

	mu    sync.Mutex
	wakes map[store.Ref]time.Time // the next scheduled look at each target
}

// handle treats an event, a wait that is over and a sweep alike: each only says which targets to examine.
func (c *consumer) handle(ctx, next context.Context, b bus.Batch) error {
	group, slow := strings.CutSuffix(b.Group, slowLane)
	p, ok := c.registry.Get(store.ParseProject(group))
	if !ok {
		return nil
	}
	h := parseHints(b.Keys)
	h.slow = slow
	var err error
	if c.On(p.Config.Get()) {
		err = c.examine(ctx, next, p, h, b.Seq)
	}
	if len(h.sweeps) > 0 && next.Err() == nil {
		err = errors.Join(err, p.endSweep(ctx, h.sweeps, c.Name(), err))
	}
	return err
}

func (c *consumer) examine(ctx, next context.Context, p *Project, h hints, seq uint64) error {
	look, numbers, err := c.targets(ctx, p, h, seq)
	if err != nil {
		return c.sweepSoon(ctx, p, err)
	}
	var failed []forge.Target
	var failure error
	var timeouts int
	again := map[int]time.Time{}
	for _, n := range numbers {
		// A long sweep heeds the kill switch, and the clock.
		if look.Config, look.Now = p.Config.Get(), time.Now(); !c.On(look.Config) {
			break
		}
		if next.Err() != nil {
			return next.Err()
		}
		t := forge.Target{Kind: c.Kind(), Number: n}
		at, err := c.Examine(ctx, p, look, n)
		if timeouts++; !Unreachable(err) {
			timeouts = 0
		}
		switch {
		case errors.Is(err, ErrBusy):
			again[n] = time.Now().Add(busyWait)
		case errors.Is(err, store.ErrPaused): // resume starts a sweep
		case timeouts > 1: // one alone may be that target's own trouble, and must not starve those after it
			return c.sweepSoon(ctx, p, err)
		case err != nil:
			failed, failure = append(failed, t), cmp.Or(failure, fmt.Errorf("%s%s: %w", p.Path, p.Dialect.Short(t), err))
		case !at.IsZero():
			again[n] = at
		}
	}
	if err := c.schedule(ctx, p, again); err != nil || failure == nil {
		return err
	}
	if len(h.sweeps) > 0 {
		return failure
	}
	return &bus.Retry{Keys: keysOf(failed), Err: failure}
}

// sweepSoon follows a failure of the whole project, whose keys the bus will drop if it lasts. It is the
// latest sweep again, so that max_actions_per_sweep stays as it is, and at a round time, so that the bus
// makes one of many. It returns the failure.
func (c *consumer) sweepSoon(ctx context.Context, p *Project, failure error) error {
	sweep, err := p.Store.Sweep(ctx, p.Project)
	if err == nil {
		err = p.Store.Bus.Schedule(ctx, c.Name(), p.String()+slowLane, time.Now().Truncate(p.Recheck).Add(p.Recheck), sweepKey+sweep.ID)
	}
	return errors.Join(failure, err)
}

// Unreachable reports whether an error would only be met again, and as slowly, by the next target.
func Unreachable(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

func (c *consumer) targets(ctx context.Context, p *Project, h hints, seq uint64) (look Look, numbers []int, err error) {
	changed := h.targets
	if h.slow && p.Store.Bus.Embedded() {
		changed = nil // a wait tells of no change, unless its event went to another replica
	}
	reader := p.View.At(seq, changed)
	if len(h.sweeps) > 0 {
		if look, err = p.sweepLook(ctx, reader); err == nil {
			numbers, err = c.Candidates(ctx, p, look)
		}
	} else {
		look, err = p.Look(ctx, reader)
	}
	if err != nil {
		return look, nil, err
	}

	var named []int
	if c.Kind() == forge.KindIssue {
		named, err = h.issues(ctx, p, look, c.Name())
	} else {
		named, err = h.mrs(ctx, p, look, c.Examiner)
	}
	numbers = append(numbers, named...)
	slices.Sort(numbers)
	return look, slices.Compact(numbers), err
}

// schedule stores the waits, one message for all that end in the same second.
func (c *consumer) schedule(ctx context.Context, p *Project, again map[int]time.Time) error {
	now := time.Now()
	// The next sweep sees to later ones.
	horizon := now.Add(p.Config.Get().Janitor.Interval() + time.Minute)
	type wait struct {
		at      time.Time
		targets []forge.Target
	}
	waits := map[int64]wait{}
	c.mu.Lock()
	for n, at := range again {
		// An earlier look is coming, and will ask again. Without this each event would start a poll of its own.
		if pending := c.wakes[p.Ref(n)]; at.Before(horizon) && (pending.Before(now) || at.Before(pending)) {
			w := waits[at.Unix()]
			if at.After(w.at) {
				w.at = at
			}
			w.targets = append(w.targets, forge.Target{Kind: c.Kind(), Number: n})
			waits[at.Unix()] = w
		}
	}
	c.mu.Unlock()

	for _, w := range waits {
		if err := p.Store.Bus.Schedule(ctx, c.Name(), p.String()+slowLane, w.at, keysOf(w.targets)...); err != nil {
			return err
		}
		c.mu.Lock()
		for _, t := range w.targets {
			c.wakes[p.Ref(t.Number)] = w.at
		}
		c.mu.Unlock()
		time.AfterFunc(time.Until(w.at), func() { c.forget(p, w.targets) })
	}
	return nil
}

func (c *consumer) forget(p *Project, targets []forge.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range targets {
		if ref := p.Ref(t.Number); !c.wakes[ref].After(time.Now()) {
			delete(c.wakes, ref)
		}
	}
}
