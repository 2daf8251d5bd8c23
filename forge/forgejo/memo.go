package forgejo

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// memo keeps answers that seldom change. Callers that ask at once share a request; errors are not kept.
type memo[T any] struct {
	flights singleflight.Group
	answers sync.Map // of answer[T]
}

type answer[T any] struct {
	value T
	at    time.Time
}

func (m *memo[T]) get(ctx context.Context, key string, life time.Duration, load func(context.Context) (T, error)) (T, error) {
	flight := m.flights.DoChan(key, func() (any, error) {
		if kept, ok := m.answers.Load(key); ok && time.Since(kept.(answer[T]).at) < life {
			return kept.(answer[T]).value, nil
		}
		value, err := load(context.WithoutCancel(ctx)) // one caller's leaving must not fail the rest
		if err == nil {
			m.answers.Store(key, answer[T]{value, time.Now()})
		}
		return value, err
	})
	select {
	case result := <-flight:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
