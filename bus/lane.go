package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	maxTries = 6
	// foldAt is how many small messages may wait on one group before they are rewritten as one.
	foldAt = 512
)

// Retry is a handler's error when only some keys need another try. With no keys, all of them do.
type Retry struct {
	Keys []string
	Err  error
}

func (r *Retry) Error() string { return fmt.Sprintf("%d to retry: %v", len(r.Keys), r.Err) }

func (r *Retry) Unwrap() error { return r.Err }

// lane is one group's waiting work. It exists for as long as a worker is serving the group.
type lane struct {
	small, large pile // from messages with fewer than foldAt keys, and from the rest
	resting      bool
}

// pile is the keys of some messages, each once.
type pile struct {
	keys  []string
	tries map[string]int
	from  []*delivery
}

func (p *pile) add(key string, tries int) {
	n, known := p.tries[key]
	if !known {
		if p.keys = append(p.keys, key); p.tries == nil {
			p.tries = map[string]int{}
		}
	}
	// A fresh hint earns its key a full set of tries.
	if !known || tries < n {
		p.tries[key] = tries
	}
}

// take empties the lane.
func (l *lane) take() pile {
	all := l.large
	for _, key := range l.small.keys {
		all.add(key, l.small.tries[key])
	}
	all.from = append(all.from, l.small.from...)
	*l = lane{}
	return all
}

func (c *consumer) enqueue(ctx context.Context, d *delivery, parts []part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inflow.add(parts)
	for _, p := range parts {
		l := c.lanes[p.group]
		if l == nil {
			l = &lane{}
			c.lanes[p.group] = l
			c.workers.Go(func() { c.serve(ctx, p.group, l) })
		}
		onto := &l.small
		if len(p.keys) >= foldAt {
			onto = &l.large
		}
		for _, key := range p.keys {
			onto.add(key, p.tries)
		}
		onto.from = append(onto.from, d)
		if len(l.small.from) >= foldAt && !l.resting {
			small := l.small
			l.small = pile{}
			c.workers.Go(func() { c.fold(ctx, p.group, small) })
		}
	}
}

// fold rewrites the keys that wait behind a slow handler as one message for this consumer, and
// lets the originals go. Otherwise a hanging group would use up MaxAckPending and stall the rest.
func (c *consumer) fold(ctx context.Context, group string, waiting pile) {
	parts := make([]part, len(waiting.keys))
	for i, key := range waiting.keys {
		parts[i] = part{group: group, tries: waiting.tries[key], keys: waiting.keys[i : i+1]}
	}
	err := c.direct.commit(ctx, parts...)
	for _, d := range waiting.from {
		c.finish(ctx, d, err)
	}
}

func (c *consumer) serve(ctx context.Context, group string, l *lane) {
	for more := true; more && ctx.Err() == nil; {
		c.mu.Lock()
		rest, period := c.inflow.floods(group), c.inflow.period(c.bus.timing.rest)
		l.resting = rest
		c.mu.Unlock()
		if rest && !sleep(ctx, untilTurn(group, period)) {
			return
		}
		select {
		case c.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		waiting := l.take()
		c.mu.Unlock()
		if rest {
			sleep(ctx, gather)
		}

		err := c.handle(ctx, group, waiting)
		<-c.slots
		for _, d := range waiting.from {
			c.finish(ctx, d, err)
		}

		c.mu.Lock()
		if more = len(l.small.from)+len(l.large.from) > 0; !more {
			delete(c.lanes, group)
		}
		c.mu.Unlock()
	}
}

// handle returns nil once the pile's messages are no longer needed.
func (c *consumer) handle(ctx context.Context, group string, waiting pile) error {
	batch := Batch{Group: group, Keys: waiting.keys}
	for _, d := range waiting.from {
		batch.Seq = max(batch.Seq, d.seq)
	}
	if len(batch.Keys) == 0 {
		return nil
	}
	err := guard(func() error { return c.handler(ctx, batch) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		return nil
	}
	if c.bus.throttle.Allow("failed " + c.name + " " + group) {
		c.bus.log.Warn("a handler failed", "consumer", c.name, "group", group, "error", err)
	}
	if err = c.retry(ctx, group, failedKeys(waiting.tries, err)); err != nil {
		c.bus.warn("a retry could not be stored, so its message will come again", err, "consumer", c.name)
	}
	return err
}

// failedKeys sorts the keys that err is about by how often they have failed before.
func failedKeys(tries map[string]int, err error) (failed [maxTries + 1][]string) {
	retry, some := errors.AsType[*Retry](err)
	if !some || len(retry.Keys) == 0 {
		for key, n := range tries {
			failed[n] = append(failed[n], key)
		}
		return failed
	}
	// A key from outside the batch takes the batch's count, so that no chain of retries is endless.
	most := 0
	for _, n := range tries {
		most = max(most, n)
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(retry.Keys))) {
		n, known := tries[key]
		if !known {
			n = most
		}
		failed[n] = append(failed[n], key)
	}
	return failed
}

func (c *consumer) retry(ctx context.Context, group string, failed [maxTries + 1][]string) error {
	var dropped uint64
	for n, keys := range failed {
		if n+1 >= maxTries {
			dropped += uint64(len(keys))
			continue
		}
		due := time.Now().Add(c.bus.timing.backoff << n)
		if err := c.bus.schedule(ctx, c.name, due, part{group: group, tries: n + 1, keys: keys}); err != nil {
			return err
		}
	}
	if dropped == 0 {
		return nil
	}
	if c.bus.throttle.Allow("dropped " + c.name + " " + group) {
		c.bus.log.Error("dropped work that kept failing", "consumer", c.name, "group", group, "keys", dropped)
	}
	_, err := c.bus.dropped.Update(ctx, c.name, func(n *uint64) error {
		*n += dropped
		return nil
	})
	return err
}
