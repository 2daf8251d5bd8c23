package bus

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// shortWait is the longest wait that a consumer sits out itself. The server's timer is up to a
	// quarter of a second late.
	shortWait     = time.Second
	maxRemembered = 1 << 16
)

// Schedule hands keys to one consumer at a time, or soon after it, however far off that is.
// A key that this process has already scheduled for the same time is skipped.
func (b *Bus) Schedule(ctx context.Context, consumer, group string, at time.Time, keys ...string) error {
	if err := checkName(consumer); err != nil {
		return err
	}
	slot := scheduleSlot{stream: b.work.created.Load(), consumer: consumer, group: group, at: at.UnixMicro()}
	p := part{group: group, keys: b.pending.missing(slot, keys)}
	if err := p.check(); err != nil {
		return err
	}
	if err := b.schedule(ctx, consumer, at, p); err != nil {
		return fmt.Errorf("schedule work for %s: %w", consumer, err)
	}
	b.pending.remember(slot, p.keys)
	return nil
}

// schedule stores parts with their due time. A consumer that gets them early holds them or
// schedules them again, which covers short waits, waits past the stream's age limit, and a server
// whose clock is ahead.
func (b *Bus) schedule(ctx context.Context, consumer string, due time.Time, parts ...part) error {
	for _, data := range encodeWork(due, parts) {
		msg := &nats.Msg{Subject: directSubject + consumer, Data: data}
		if wait := time.Until(due); wait > shortWait {
			// The client's option for this drops the fraction of a second.
			wake := time.Now().Add(min(wait, b.timing.hop)).UTC().Format(time.RFC3339Nano)
			msg.Header = nats.Header{jetstream.ScheduleHeader: {"@at " + wake}, jetstream.ScheduleTargetHeader: {msg.Subject}}
			// Firing purges the subject, and would take with it a second schedule written there.
			msg.Subject = timerSubject + rand.Text()
		}
		if _, err := b.work.publish(ctx, msg); err != nil {
			return err
		}
	}
	return nil
}

type scheduleSlot struct {
	stream          int64 // schedules are lost with their stream
	consumer, group string
	at              int64
}

type scheduledKey struct {
	scheduleSlot
	key string
}

// pendingSchedules remembers what is stored and not yet due. Forgetting costs only a duplicate.
type pendingSchedules struct {
	mu      sync.Mutex
	keys    map[scheduledKey]struct{}
	pruneAt int
}

func (p *pendingSchedules) missing(slot scheduleSlot, keys []string) []string {
	if slot.at <= time.Now().UnixMicro() {
		return keys
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		_, pending := p.keys[scheduledKey{slot, key}]
		return pending
	})
}

func (p *pendingSchedules) remember(slot scheduleSlot, keys []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range keys {
		if len(p.keys) >= p.pruneAt {
			p.prune()
		}
		p.keys[scheduledKey{slot, key}] = struct{}{}
	}
}

func (p *pendingSchedules) prune() {
	now := time.Now().UnixMicro()
	maps.DeleteFunc(p.keys, func(k scheduledKey, _ struct{}) bool { return k.at <= now })
	if p.keys == nil || len(p.keys) >= maxRemembered {
		p.keys = map[scheduledKey]struct{}{}
	}
	p.pruneAt = max(2*len(p.keys), 1024)
}
