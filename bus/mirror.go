package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Mirror is a copy of a table in memory. It holds this process's writes as soon as they return,
// and other replicas' a moment later. Callers must not change the values that it gives them.
type Mirror[T any] struct {
	bucket  *bucket
	changed func(key string)
	loaded  chan struct{}

	mu         sync.RWMutex
	rows       map[string]row[T]
	unreadable map[string]error
}

// row is a key's latest revision. A deleted one stays a while, so that news of an older write,
// coming late, cannot bring it back.
type row[T any] struct {
	value T
	live  bool
	rev   uint64
	at    time.Time
}

// Mirror starts a copy that loads in the background and is kept up until the bus closes.
// If changed is not nil it is called after each change, from any goroutine, and must not block.
func (t *Table[T]) Mirror(ctx context.Context, changed func(key string)) (*Mirror[T], error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if changed == nil {
		changed = func(string) {}
	}
	b := t.bucket.bus
	m := &Mirror[T]{
		bucket: t.bucket, changed: changed, loaded: make(chan struct{}),
		rows: map[string]row[T]{}, unreadable: map[string]error{},
	}
	t.bucket.listen(func(e entry) { m.apply(e, nil) })
	if !b.spawn(func() { b.keep(b.life, "the mirror of "+t.bucket.name, m.watch) }) || !b.spawn(m.expire) {
		return nil, ErrClosed
	}
	return m, nil
}

// Loaded waits for the first load. It fails for as long as the table holds a value that cannot be
// read, since the copy is then incomplete.
func (m *Mirror[T]) Loaded(ctx context.Context) error {
	if !m.isLoaded() {
		select {
		case <-m.loaded:
		case <-m.bucket.bus.life.Done():
			return ErrClosed
		case <-ctx.Done():
			return fmt.Errorf("load %s: %w", m.bucket.name, ctx.Err())
		case <-time.After(setupTimeout):
			return fmt.Errorf("load %s: %w", m.bucket.name, context.DeadlineExceeded)
		}
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, err := range m.unreadable {
		return err
	}
	return nil
}

func (m *Mirror[T]) isLoaded() bool {
	select {
	case <-m.loaded:
		return true
	default:
		return false
	}
}

// Get returns a key's value, and whether it has one.
func (m *Mirror[T]) Get(key string) (T, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	r := m.rows[key]
	return r.value, r.live
}

// All ranges, in no order, over the keys that are there when the loop starts. It holds no lock
// while the body runs, and gives each key's latest value.
func (m *Mirror[T]) All() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		m.mu.RLock()
		keys := make([]string, 0, len(m.rows))
		for key := range m.rows {
			keys = append(keys, key)
		}
		m.mu.RUnlock()
		for _, key := range keys {
			if v, ok := m.Get(key); ok && !yield(key, v) {
				return
			}
		}
	}
}

// apply takes in an entry, unless the mirror has a later one. err says why it could not be decoded.
func (m *Mirror[T]) apply(e entry, err error) {
	m.mu.RLock()
	known := e.rev <= m.rows[e.key].rev
	m.mu.RUnlock()
	if known {
		return
	}
	r := row[T]{rev: e.rev, at: e.at}
	if err == nil {
		var v T
		if v, err = decodeValue[T](m.bucket, e); err == nil {
			r.value, r.live = v, e.value != nil
		}
	}
	m.mu.Lock()
	old := m.rows[e.key]
	if e.rev <= old.rev {
		m.mu.Unlock()
		return
	}
	m.rows[e.key] = r
	if delete(m.unreadable, e.key); err != nil {
		m.unreadable[e.key] = err
	}
	m.mu.Unlock()
	if err != nil {
		m.bucket.bus.warn("a stored value cannot be read", err)
	}
	if r.live || old.live {
		m.changed(e.key)
	}
}

// watch loads the whole table and then follows it. Every session starts afresh, because a key may
// have been deleted, and its marker have expired, since the last.
func (m *Mirror[T]) watch(ctx context.Context) error {
	info, err := m.bucket.info(ctx)
	if err != nil {
		return err
	}
	newest, err := m.bucket.last(ctx, m.bucket.prefix+">")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// If the newest entry expires before it is read, nothing will mark the end of the load.
	stalled := time.AfterFunc(callTimeout/2, func() { cancel(errors.New("the load stalled")) })
	defer stalled.Stop()

	found := map[string]bool{} // nil once loaded
	finish := func() {
		stalled.Stop()
		m.drop(func(key string, r row[T]) bool { return !found[key] && r.rev <= info.State.LastSeq })
		if found = nil; !m.isLoaded() {
			close(m.loaded)
		}
	}
	if newest == nil {
		finish()
	}
	return m.bucket.tail(ctx, 0, nil, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		e, err := decodeEntry(msg.Data(), meta.Sequence.Stream, meta.Timestamp)
		m.apply(e, m.bucket.explain("read", e.key, err))
		if found != nil {
			found[e.key] = true
			stalled.Reset(callTimeout / 2)
			if e.rev >= newest.Sequence && meta.NumPending == 0 {
				finish()
			}
		}
		return nil
	})
}

// expire forgets what the server has aged out, which it does not announce.
func (m *Mirror[T]) expire() {
	b, maxAge := m.bucket.bus, m.bucket.cfg.MaxAge
	period := b.timing.marker
	if maxAge > 0 {
		period = min(period, maxAge/10)
	}
	for sleep(b.life, period) {
		now := time.Now()
		m.drop(func(key string, r row[T]) bool {
			age := now.Sub(r.at)
			return maxAge > 0 && age >= maxAge || !r.live && m.unreadable[key] == nil && age >= b.timing.marker
		})
	}
}

func (m *Mirror[T]) drop(gone func(key string, r row[T]) bool) {
	var keys []string
	m.mu.Lock()
	for key, r := range m.rows {
		if gone(key, r) {
			delete(m.rows, key)
			delete(m.unreadable, key)
			if r.live {
				keys = append(keys, key)
			}
		}
	}
	m.mu.Unlock()
	for _, key := range keys {
		m.changed(key)
	}
}
