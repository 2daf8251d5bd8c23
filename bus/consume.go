package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	maxRunning   = 512      // handler calls at once, for each consumer
	maxHeldBytes = 16 << 20 // of unacknowledged messages, for each consumer
)

// Batch is all the keys of one group that are waiting for a consumer, each once.
type Batch struct {
	Group string
	Keys  []string
	Seq   uint64 // the highest stream sequence among them; compare it with Seen
}

// Handler does a batch's work. After an error or a panic the keys come again, with backoff, until
// they have failed six times. Then they are dropped, and counted in ConsumerStat.
type Handler func(ctx context.Context, b Batch) error

// consumer is one durable consumer's work in this process.
type consumer struct {
	bus     *Bus
	name    string
	handler Handler
	direct  *committer
	slots   chan struct{}
	room    *semaphore.Weighted
	workers sync.WaitGroup

	mu     sync.Mutex
	inflow inflow
	lanes  map[string]*lane
	held   map[*delivery]struct{}
}

// delivery is a message that has not been acknowledged yet.
type delivery struct {
	msg    jetstream.Msg
	seq    uint64
	open   atomic.Int64 // parts not done
	failed atomic.Bool
}

// Consume runs h on the named durable consumer's work. Groups run concurrently, and this process
// makes one call at a time for each. It returns nil once ctx has ended and all calls have returned;
// work that was waiting or under way then is delivered again.
func (b *Bus) Consume(ctx context.Context, name string, h Handler) error {
	if err := checkName(name); err != nil {
		return err
	}
	ctx, cancel := until(ctx, b.life)
	defer cancel()
	c := &consumer{
		bus: b, name: name, handler: h,
		direct: &committer{bus: b, subject: directSubject + name},
		slots:  make(chan struct{}, maxRunning),
		room:   semaphore.NewWeighted(maxHeldBytes),
		lanes:  map[string]*lane{},
		held:   map[*delivery]struct{}{},
	}
	stop := b.keepInProgress(c.heldMessages)
	b.keep(ctx, "the consumer "+name, func(session context.Context) error {
		durable, err := b.declare(session, name)
		if err != nil {
			return err
		}
		// Declaring may have met a new stream, which holds none of the schedules that Schedule remembers.
		if _, err := b.work.info(session); err != nil {
			return err
		}
		return b.work.pull(session, durable, prefetch, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			return c.receive(ctx, msg, meta.Sequence.Stream)
		})
	})
	c.workers.Wait()
	stop()
	b.giveBack(c.heldMessages()...)
	return context.Cause(b.life)
}

func (c *consumer) receive(ctx context.Context, msg jetstream.Msg, seq uint64) error {
	due, parts, err := decodeWork(msg.Data())
	if err != nil {
		c.bus.warn("a work message cannot be read", err, "consumer", c.name)
		if _, newer := errors.AsType[newerFormat](err); newer {
			return msg.NakWithDelay(c.bus.timing.ackWait) // a newer replica may take it
		}
		return msg.Term()
	}
	if len(parts) == 0 {
		return msg.Ack()
	}
	if err := c.room.Acquire(ctx, weight(msg)); err != nil {
		c.bus.giveBack(msg)
		return err
	}
	d := &delivery{msg: msg, seq: seq}
	d.open.Store(int64(len(parts)))
	c.mu.Lock()
	c.held[d] = struct{}{}
	c.mu.Unlock()
	if time.Until(due) > 0 {
		c.workers.Go(func() { c.postpone(ctx, d, due, parts) })
	} else {
		c.enqueue(ctx, d, parts)
	}
	return nil
}

func weight(msg jetstream.Msg) int64 { return min(int64(len(msg.Data())), maxHeldBytes) }

// postpone deals with a message that has come before its time. It always waits a little, so that a
// server whose clock is ahead cannot make it spin.
func (c *consumer) postpone(ctx context.Context, d *delivery, due time.Time, parts []part) {
	if !sleep(ctx, min(time.Until(due), shortWait)) {
		return
	}
	if time.Until(due) <= 0 {
		c.enqueue(ctx, d, parts)
		return
	}
	err := c.bus.schedule(ctx, c.name, due, parts...)
	for range parts {
		c.finish(ctx, d, err)
	}
}

// finish records that one part of d is done, or with an error that it has to come again.
func (c *consumer) finish(ctx context.Context, d *delivery, err error) {
	if err != nil {
		if ctx.Err() != nil {
			return // Consume gives it back
		}
		d.failed.Store(true)
	}
	if d.open.Add(-1) > 0 {
		return
	}
	c.mu.Lock()
	delete(c.held, d)
	c.mu.Unlock()
	c.room.Release(weight(d.msg))
	// If either is lost, the message comes again after AckWait.
	if d.failed.Load() {
		_ = d.msg.NakWithDelay(c.bus.timing.ackWait)
	} else {
		_ = d.msg.Ack()
	}
}

func (c *consumer) heldMessages() []jetstream.Msg {
	c.mu.Lock()
	held := slices.Collect(maps.Keys(c.held))
	c.mu.Unlock()
	messages := make([]jetstream.Msg, len(held))
	for i, d := range held {
		messages[i] = d.msg
	}
	return messages
}

// keepInProgress holds off the redelivery of messages until stop is called.
func (b *Bus) keepInProgress(messages func() []jetstream.Msg) (stop func()) {
	ctx, cancel := context.WithCancel(b.life)
	var wg sync.WaitGroup
	wg.Go(func() {
		for sleep(ctx, b.timing.ackWait/3) {
			for _, msg := range messages() {
				_ = msg.InProgress() // at worst the message comes twice
			}
		}
	})
	return func() { cancel(); wg.Wait() }
}
