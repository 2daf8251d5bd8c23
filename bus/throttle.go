package bus

import (
	"hash/maphash"
	"sync"
	"time"
)

const maxThrottled = 4096

// Throttle lets each key through once a minute, to keep a repeated error from filling the log.
type Throttle struct {
	seed maphash.Seed

	mu    sync.Mutex
	held  map[uint64]struct{}
	queue []throttled // oldest first
}

type throttled struct {
	key uint64
	at  time.Time
}

// NewThrottle returns a Throttle that is safe for concurrent use.
func NewThrottle() *Throttle {
	return &Throttle{seed: maphash.MakeSeed(), held: map[uint64]struct{}{}}
}

// Allow reports whether key has not been let through in the last minute.
// At most 4,096 keys pass in any minute, which bounds both memory and the log.
func (t *Throttle) Allow(key string) bool {
	hash := maphash.String(t.seed, key)
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for len(t.queue) > 0 && now.Sub(t.queue[0].at) >= time.Minute {
		delete(t.held, t.queue[0].key)
		t.queue = t.queue[1:]
	}
	if _, held := t.held[hash]; held || len(t.queue) == maxThrottled {
		return false
	}
	t.held[hash] = struct{}{}
	t.queue = append(t.queue, throttled{hash, now})
	return true
}
