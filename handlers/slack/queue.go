package slack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"minh/bus"
)

// queue is stored work, shared by all replicas. Each lane is worked in order under a lease, and no
// lane waits for another. A finished key is remembered, so adding it again does nothing.
type queue[T any] struct {
	name   string
	bus    *bus.Bus
	table  *bus.Table[slot[T]]
	mirror *bus.Mirror[slot[T]]
	warn   func(ctx context.Context, what string, err error)
	wake   chan struct{}

	mu      sync.Mutex
	changed map[string]bool            // keys that lanes has yet to take in
	lanes   map[string]map[string]bool // the keys of each lane that has a worker
}

type slot[T any] struct {
	Lane string    `json:"lane,omitempty"`
	At   time.Time `json:"at"`
	Item *T        `json:"item,omitempty"` // nil once finished
}

type job[T any] struct {
	key string
	slot[T]
}

// worker makes some progress on a lane's jobs, oldest first, and returns those that it finished.
type worker[T any] func(ctx context.Context, waiting []job[T]) ([]job[T], error)

func openQueue[T any](ctx context.Context, b *bus.Bus, name string, warn func(context.Context, string, error)) (_ *queue[T], err error) {
	q := &queue[T]{
		name: name, bus: b, warn: warn, wake: make(chan struct{}, 1),
		changed: map[string]bool{}, lanes: map[string]map[string]bool{},
	}
	if q.table, err = bus.OpenTable[slot[T]](ctx, b, name, bus.TableOptions{MaxAge: keep}); err != nil {
		return nil, err
	}
	q.mirror, err = q.table.Mirror(ctx, q.note)
	return q, err
}

func (q *queue[T]) note(key string) {
	q.mu.Lock()
	q.changed[key] = true
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// add returns once s is on disk. It stores nothing if the key is still waiting, or was added within quiet.
func (q *queue[T]) add(ctx context.Context, key string, s slot[T], quiet time.Duration) error {
	_, err := q.table.Update(ctx, key, func(old *slot[T]) error {
		if old.Item != nil || s.At.Sub(old.At) < quiet {
			return bus.Unchanged
		}
		*old = s
		return nil
	})
	return err
}

// run returns when ctx has ended and every worker has returned.
func (q *queue[T]) run(ctx context.Context, work worker[T]) {
	// Until the first load is whole, a lane may lack its oldest jobs.
	if err := q.mirror.Loaded(ctx); err != nil {
		q.warn(ctx, "cannot read all of "+q.name, err)
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.wake:
			for _, lane := range q.newLanes() {
				wg.Go(func() { q.serve(ctx, lane, work) })
			}
		}
	}
}

// newLanes sorts the changed keys into lanes, and returns the lanes that need a worker.
func (q *queue[T]) newLanes() (started []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key := range q.changed {
		s, _ := q.mirror.Get(key)
		if s.Item == nil {
			continue
		}
		if q.lanes[s.Lane] == nil {
			q.lanes[s.Lane] = map[string]bool{}
			started = append(started, s.Lane)
		}
		q.lanes[s.Lane][key] = true
	}
	clear(q.changed)
	return started
}

// waiting lists a lane's jobs, oldest first.
func (q *queue[T]) waiting(lane string) (jobs []job[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key := range q.lanes[lane] {
		if s, _ := q.mirror.Get(key); s.Item != nil {
			jobs = append(jobs, job[T]{key, s})
		} else {
			delete(q.lanes[lane], key)
		}
	}
	slices.SortFunc(jobs, func(a, b job[T]) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.key, b.key)) })
	return jobs
}

// retire forgets a lane if it is empty, and reports whether it did.
func (q *queue[T]) retire(lane string) bool {
	q.waiting(lane)
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lanes[lane]) > 0 {
		return false
	}
	delete(q.lanes, lane)
	return true
}

func (q *queue[T]) serve(ctx context.Context, lane string, work worker[T]) {
	for {
		lease, err := q.bus.Acquire(ctx, q.name+" "+lane)
		if err == nil {
			q.drain(lease.Context(), lane, work)
			lease.Release()
		} else if _, held := errors.AsType[*bus.Held](err); !held {
			q.warn(ctx, "cannot take a turn at "+q.name, err)
		}
		if q.retire(lane) || !sleep(ctx, 100*time.Millisecond) {
			return
		}
	}
}

func (q *queue[T]) drain(ctx context.Context, lane string, work worker[T]) {
	checked := map[string]bool{}
	for pause := firstPause; ctx.Err() == nil; {
		jobs, err := q.unfinished(ctx, lane, checked)
		if err == nil {
			if len(jobs) == 0 {
				return
			}
			jobs, err = work(ctx, jobs)
		}
		if err != nil {
			q.warn(ctx, "work in "+q.name+" failed, and will be tried again", err)
			sleep(ctx, pause)
			pause = longer(pause)
			continue
		}
		pause = firstPause
		for _, j := range jobs {
			q.finish(ctx, j)
		}
	}
}

// unfinished is waiting, with each job checked once against the table: the mirror may not yet know
// what the lease's last holder finished. An update that changes nothing brings it up to date.
func (q *queue[T]) unfinished(ctx context.Context, lane string, checked map[string]bool) ([]job[T], error) {
	var jobs []job[T]
	for _, j := range q.waiting(lane) {
		if !checked[j.key] {
			var err error
			if j.slot, err = q.table.Update(ctx, j.key, func(*slot[T]) error { return bus.Unchanged }); err != nil {
				return nil, err
			}
		}
		if j.Item != nil {
			checked[j.key], jobs = true, append(jobs, j)
		}
	}
	return jobs, nil
}

// finish insists, even once during a shutdown, since a job left waiting would be done a second time.
func (q *queue[T]) finish(ctx context.Context, j job[T]) {
	for pause := firstPause; ; pause = longer(pause) {
		err := q.table.Put(context.WithoutCancel(ctx), j.key, slot[T]{At: j.At})
		if err == nil {
			return
		}
		q.warn(ctx, "cannot record finished work in "+q.name, err)
		if !sleep(ctx, pause) {
			return
		}
	}
}
