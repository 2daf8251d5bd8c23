package server

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"minh/handlers/ops"
)

// feed fills the ring from the one Follow that all clients share.
type feed struct {
	activity Activity
	log      *slog.Logger
	// retry is the wait after a failure, and check the time between looks for a lost store.
	retry, check time.Duration

	ring    atomic.Pointer[ring] // nil until the store has first answered
	started chan struct{}        // closed after the first try
}

func newFeed(o Options) *feed {
	return &feed{activity: o.Activity, log: o.Log, retry: time.Second, check: 15 * time.Second, started: make(chan struct{})}
}

func (f *feed) run(ctx context.Context) {
	start := sync.OnceFunc(func() { close(f.started) })
	complain := rate.Sometimes{Interval: time.Minute}
	for {
		err := f.align(ctx)
		start()
		if err == nil {
			err = f.follow(f.ring.Load())
		}
		if err != nil && ctx.Err() == nil {
			complain.Do(func() { f.log.Warn("cannot follow the activity stream", "error", err) })
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(f.retry):
		}
	}
}

// align starts a new ring if there is none that continues in the store.
func (f *feed) align(ctx context.Context) error {
	r := f.ring.Load()
	last, err := f.lastEvent(ctx, r)
	if err == nil && (r == nil || r.life.Err() != nil) {
		f.ring.Store(newRing(ctx, last))
	}
	return err
}

// lastEvent asks the store, and ends r if the store's ids have started again.
func (f *feed) lastEvent(ctx context.Context, r *ring) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	var seen uint64
	if r != nil {
		seen = r.newest() // read first, so that only a lost store can be behind it
	}
	last, err := f.activity.LastEvent(ctx)
	if err == nil && last < seen {
		r.end()
	}
	return last, err
}

func (f *feed) follow(r *ring) error {
	ctx, stop := context.WithCancel(r.life)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	// A consumer whose store was replaced may wait in silence for ids that are far away.
	watcher.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(f.check):
				_, _ = f.lastEvent(ctx, r)
			}
		}
	})
	return f.activity.Follow(ctx, r.newest(), func(e ops.Event) error {
		if e.ID > r.newest() {
			r.add(encodeFrame(e))
		}
		return nil
	})
}
