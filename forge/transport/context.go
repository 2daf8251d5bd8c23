package transport

import (
	"context"
	"slices"
	"sync/atomic"
)

type (
	laneKey     struct{}
	countersKey struct{}
)

// WithLane names the queue that requests wait in. Adapters give each project its own, so that one
// that hangs takes only its share of the forge.
func WithLane(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, laneKey{}, name)
}

func laneOf(ctx context.Context) string {
	name, _ := ctx.Value(laneKey{}).(string)
	return name
}

// Counter counts requests as they are sent, repeats included.
type Counter struct {
	Reads, Writes atomic.Int64
}

// WithCounter counts the requests made under the context, as do the counters that it already has.
func WithCounter(ctx context.Context, c *Counter) context.Context {
	return context.WithValue(ctx, countersKey{}, append(slices.Clip(countersOf(ctx)), c))
}

func countersOf(ctx context.Context) []*Counter {
	counters, _ := ctx.Value(countersKey{}).([]*Counter)
	return counters
}

func count(ctx context.Context, read bool) {
	for _, c := range countersOf(ctx) {
		if read {
			c.Reads.Add(1)
		} else {
			c.Writes.Add(1)
		}
	}
}
