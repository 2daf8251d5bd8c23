package bus

import (
	"context"
	"time"
)

// Mark records that an action happened, whoever holds its window. It is for one who completes an
// action that another began.
func (w *Windows) Mark(ctx context.Context, key string, until time.Time) error {
	c := &Claim{windows: w, key: key, now: time.Now()}
	return w.bucket.swap(ctx, key, func(ctx context.Context, e entry) error {
		c.rev = e.rev
		return c.write(ctx, Taken{Until: until, Done: true})
	})
}
