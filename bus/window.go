package bus

import (
	"context"
	"errors"
	"time"
)

// maxTTL keeps the server's arithmetic on expiry times from overflowing.
const maxTTL = 100 * 365 * 24 * time.Hour

// ErrClaimLost is Done's error when the hold ran out and the window has been taken again.
var ErrClaimLost = errors.New("the hold on the window ran out")

// Windows lets an action happen once for each key within a period.
type Windows struct{ bucket *bucket }

// Taken is the error for a window that is held, or with Done set, used.
type Taken struct {
	Until time.Time `json:"until"`
	Done  bool      `json:"done,omitempty"`
}

func (t *Taken) Error() string {
	state := "under way"
	if t.Done {
		state = "already done"
	}
	return state + ", and not to be repeated until " + t.Until.UTC().Format(time.RFC3339)
}

// Claim is a hold on one window. It is for one goroutine at a time.
type Claim struct {
	windows *Windows
	key     string
	now     time.Time
	rev     uint64
	done    bool
}

// OpenWindows opens a set of windows, creating it if need be.
func OpenWindows(ctx context.Context, b *Bus, name string) (*Windows, error) {
	k, err := b.openBucket(ctx, "windows-"+name, 0)
	if err != nil {
		return nil, err
	}
	return &Windows{k}, nil
}

// Take holds a window from now for the given time. Of any number of callers one gets it, and the
// others get a *Taken.
func (w *Windows) Take(ctx context.Context, key string, now time.Time, hold time.Duration) (*Claim, error) {
	c := &Claim{windows: w, key: key, now: now}
	err := w.bucket.swap(ctx, key, func(ctx context.Context, e entry) error {
		if err := w.free(e, now); err != nil {
			return err
		}
		c.rev = e.rev
		return c.write(ctx, Taken{Until: now.Add(hold)})
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Peek returns the *Taken that Take would, or nil, and writes nothing.
func (w *Windows) Peek(ctx context.Context, key string, now time.Time) error {
	e, err := w.bucket.get(ctx, key)
	if err != nil {
		return err
	}
	return w.free(e, now)
}

func (w *Windows) free(e entry, now time.Time) error {
	taken, err := decodeValue[Taken](w.bucket, e)
	if err == nil && taken.Until.After(now) {
		return &taken
	}
	return err
}

func (c *Claim) write(ctx context.Context, t Taken) error {
	k := c.windows.bucket
	// The time in the value decides. The TTL only tidies up afterwards.
	ttl := min(max(t.Until.Sub(c.now), 0), maxTTL) + k.bus.timing.marker
	rev, err := putValue(ctx, k, write{key: c.key, expect: &c.rev, ttl: ttl}, t)
	if err == nil {
		c.rev, c.done = rev, t.Done
	}
	return err
}

// Done records that the action happened, and closes the window until the given time.
func (c *Claim) Done(ctx context.Context, until time.Time) error {
	done := Taken{Until: until, Done: true}
	err := c.write(ctx, done)
	if !errors.Is(err, errConflict) {
		return err
	}
	// The action outlasted its hold. That matters only if somebody else has been here since.
	return c.windows.bucket.swap(ctx, c.key, func(ctx context.Context, e entry) error {
		if e.value != nil && e.rev != c.rev {
			return ErrClaimLost
		}
		c.rev = e.rev
		return c.write(ctx, done)
	})
}

// Release opens the window again. After Done, or if another claim has it by now, it does nothing.
func (c *Claim) Release(ctx context.Context) error {
	if c.done {
		return nil
	}
	_, err := c.windows.bucket.put(ctx, write{key: c.key, expect: &c.rev})
	if errors.Is(err, errConflict) {
		return nil
	}
	return err
}
