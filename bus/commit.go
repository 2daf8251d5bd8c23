package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// committer writes to one subject. Calls that arrive during a write share the next message, and
// so the next sync.
type committer struct {
	bus      *Bus
	subject  string
	lastGood atomic.Pointer[time.Time] // nil after a failure

	mu      sync.Mutex
	next    *commit
	writing bool
}

// commit is the calls that wait on one write.
type commit struct {
	deadline time.Time
	parts    []part
	index    map[partID]int
	has      map[keyID]struct{}
	done     chan struct{}
	err      error
}

type partID struct {
	group string
	tries int
}

type keyID struct {
	part int
	key  string
}

func (c *commit) add(p part) {
	id := partID{p.group, p.tries}
	i, ok := c.index[id]
	if !ok {
		i = len(c.parts)
		c.index[id] = i
		c.parts = append(c.parts, part{group: p.group, tries: p.tries})
	}
	for _, key := range p.keys {
		if _, dup := c.has[keyID{i, key}]; !dup {
			c.has[keyID{i, key}] = struct{}{}
			c.parts[i].keys = append(c.parts[i].keys, key)
		}
	}
}

// commit returns once parts are on disk.
func (c *committer) commit(ctx context.Context, parts ...part) error {
	for _, p := range parts {
		if err := p.check(); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	if !c.writing && !c.bus.spawn(c.drain) {
		c.mu.Unlock()
		return ErrClosed
	}
	c.writing = true
	if c.next == nil {
		c.next = &commit{
			deadline: time.Now().Add(callTimeout),
			index:    map[partID]int{},
			has:      map[keyID]struct{}{},
			done:     make(chan struct{}),
		}
	}
	shared := c.next
	for _, p := range parts {
		shared.add(p)
	}
	c.mu.Unlock()

	select {
	case <-shared.done:
		return shared.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *committer) drain() {
	for {
		c.mu.Lock()
		shared := c.next
		c.next, c.writing = nil, shared != nil
		c.mu.Unlock()
		if shared == nil {
			return
		}
		shared.err = c.write(shared)
		close(shared.done)
	}
}

func (c *committer) write(shared *commit) error {
	ctx, cancel := context.WithDeadline(c.bus.life, shared.deadline)
	defer cancel()
	for _, data := range encodeWork(time.Time{}, shared.parts) {
		_, err := c.bus.work.publish(ctx, &nats.Msg{Subject: c.subject, Data: data})
		if c.record(err); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) record(err error) {
	if err != nil {
		c.lastGood.Store(nil)
	} else {
		c.lastGood.Store(new(time.Now()))
	}
}

// healthy reports whether the last write succeeded, and did so within the last second.
func (c *committer) healthy() bool {
	at := c.lastGood.Load()
	return at != nil && time.Since(*at) < time.Second
}
