package view

import (
	"context"
	"sync"
	"time"
)

// stamp is when a read started, or the earliest start that a caller will accept.
type stamp struct {
	seq  uint64 // the highest stream sequence that the process had seen
	at   time.Time
	deep bool // it also looks for what moves no timestamp
}

func (s stamp) serves(need stamp) bool {
	return s.seq >= need.seq && !s.at.Before(need.at) && (s.deep || !need.deep)
}

// cell holds the latest read of one thing. Callers that it serves share it, even while it is under way.
type cell[T any] struct {
	mu   sync.Mutex
	last *read[T]
}

type read[T any] struct {
	stamp     stamp
	done      chan struct{}
	value     T
	err       error
	abandoned bool // its caller left, which says nothing about the forge
}

// get returns a read that serves need, and makes one if it must. Reads never overlap, and an error is not kept.
func (c *cell[T]) get(ctx context.Context, v *View, need stamp, load func(context.Context) (T, error)) (T, error) {
	for {
		c.mu.Lock()
		r := c.last
		if r == nil || r.finished() && (r.err != nil || !r.stamp.serves(need)) {
			r = &read[T]{stamp: v.stamp(need.deep), done: make(chan struct{})}
			c.last = r
			c.mu.Unlock()
			r.run(ctx, load)
			return r.value, r.err
		}
		c.mu.Unlock()

		select {
		case <-ctx.Done():
			var none T
			return none, context.Cause(ctx)
		case <-r.done:
		}
		if r.stamp.serves(need) && !r.abandoned {
			return r.value, r.err
		}
	}
}

// offer stores a value that was read some other way, unless there is one.
func (c *cell[T]) offer(s stamp, value T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil {
		c.last = &read[T]{stamp: s, done: make(chan struct{}), value: value}
		close(c.last.done)
	}
}

func (c *cell[T]) empty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last == nil
}

func (r *read[T]) run(ctx context.Context, load func(context.Context) (T, error)) {
	defer close(r.done)
	r.err, r.abandoned = context.Canceled, true // what waiters see if load panics
	r.value, r.err = load(ctx)
	r.abandoned = r.err != nil && ctx.Err() != nil
}

func (r *read[T]) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}
