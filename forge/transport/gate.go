package transport

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// gate admits the requests to one forge.
type gate struct {
	slots chan struct{}

	mu    sync.Mutex
	lanes map[string]chan struct{}
	until time.Time // the forge asked for no requests before this
}

func newGate() *gate {
	return &gate{slots: make(chan struct{}, perForge), lanes: map[string]chan struct{}{}}
}

// pass runs send once there is room and the forge wants requests.
func (g *gate) pass(ctx context.Context, send func() error) error {
	// The lane comes first, so that a project's queue holds none of the forge's slots.
	for _, slots := range []chan struct{}{g.lane(laneOf(ctx)), g.slots} {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return fmt.Errorf("waiting behind other requests: %w", context.Cause(ctx))
		}
	}
	for wait := g.held(); wait > 0; wait = g.held() {
		if !worthWaiting(ctx, wait) {
			return fmt.Errorf("%w for another %s", ErrHeld, wait.Round(time.Second))
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
	return send()
}

func (g *gate) lane(name string) chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes[name] == nil {
		g.lanes[name] = make(chan struct{}, perLane)
	}
	return g.lanes[name]
}

func (g *gate) hold(d time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if until := time.Now().Add(d); until.After(g.until) {
		g.until = until
	}
}

func (g *gate) held() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.until)
}

func worthWaiting(ctx context.Context, wait time.Duration) bool {
	deadline, _ := ctx.Deadline()
	return wait <= shortWait && wait < time.Until(deadline)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
