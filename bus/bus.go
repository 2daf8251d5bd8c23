// Package bus is all of NATS: the work stream and its consumers, tables, windows, leases, logs
// and blobs, on an embedded server or an outside one. Groups and keys are opaque strings.
package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"minh/config"
)

// ErrClosed is the error of a call on a bus that has been closed.
var ErrClosed = errors.New("the bus is closed")

// timing holds the periods that tests shorten.
type timing struct {
	lease   time.Duration // how long a lease outlives its last renewal
	ackWait time.Duration // how long a dead process keeps its messages
	backoff time.Duration // the wait before a first retry
	hop     time.Duration // the longest wait that one scheduled message covers
	rest    time.Duration // the least time between a flooded group's batches
	marker  time.Duration // how long a delete marker or an expired window stays
}

func defaultTiming() timing {
	return timing{lease: 15 * time.Second, ackWait: 10 * time.Second, backoff: time.Second, hop: workMaxAge / 2, rest: 2 * time.Second, marker: time.Minute}
}

// Bus is one process's connection to NATS. It is safe for concurrent use.
type Bus struct {
	log      *slog.Logger
	throttle *Throttle
	timing   timing
	host     string
	replicas int

	server *embedded // nil with an outside server
	link   *link
	js     jetstream.JetStream

	work    *stream
	hints   *committer
	pending pendingSchedules
	dropped *Table[uint64]
	leases  leases

	life  context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup
	close func() error

	mu      sync.Mutex
	buckets map[string]*bucket
}

// Open connects to the server that cfg names, or with no URL starts one in dataDir.
func Open(ctx context.Context, cfg config.NATS, dataDir string, log *slog.Logger) (*Bus, error) {
	return open(ctx, cfg, dataDir, log, defaultTiming())
}

func open(ctx context.Context, cfg config.NATS, dataDir string, log *slog.Logger, t timing) (*Bus, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("read the host name: %w", err)
	}
	b := &Bus{
		log:      log,
		throttle: NewThrottle(),
		timing:   t,
		host:     hostname + "-" + strings.ToLower(rand.Text()[:6]),
		replicas: 1,
		buckets:  map[string]*bucket{},
	}
	b.life, b.end = context.WithCancelCause(context.Background())
	b.close = sync.OnceValue(b.shutDown)
	if err := b.start(ctx, cfg, dataDir); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Bus) start(ctx context.Context, cfg config.NATS, dataDir string) (err error) {
	if cfg.URL == "" {
		if b.server, err = startEmbedded(filepath.Join(dataDir, "nats"), b.warn); err != nil {
			return err
		}
		b.spawn(func() { b.server.supervise(b.life) })
	} else {
		b.replicas = max(cfg.Replicas, 1)
	}
	if b.link, err = b.connect(cfg); err != nil {
		return err
	}
	if b.js, err = jetstream.New(b.link.conn); err != nil {
		return err
	}
	if err = b.openWork(ctx); err != nil {
		return err
	}
	if b.dropped, err = OpenTable[uint64](ctx, b, "bus-dropped", TableOptions{}); err != nil {
		return err
	}
	return b.openLeases(ctx)
}

// Close ends consumers, mirrors and leases, and stops the embedded server. It may be called twice.
func (b *Bus) Close() error { return b.close() }

func (b *Bus) shutDown() error {
	b.mu.Lock()
	b.end(ErrClosed)
	b.mu.Unlock()
	b.tasks.Wait()
	if b.link != nil {
		b.link.close()
	}
	if b.server != nil {
		return b.server.close()
	}
	return nil
}

// Host names this process among replicas.
func (b *Bus) Host() string { return b.host }

// Embedded reports whether the server runs in this process.
func (b *Bus) Embedded() bool { return b.server != nil }

// spawn runs a task that Close waits for. It reports false if the bus is closed.
func (b *Bus) spawn(task func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return false
	}
	b.tasks.Go(task)
	return true
}

// warn logs an error, once a minute for each message.
func (b *Bus) warn(msg string, err error, args ...any) {
	if b.life.Err() == nil && b.throttle.Allow(msg) {
		b.log.Warn(msg, append(args, "error", err)...)
	}
}

// until returns a child of ctx that also ends with other, and for the same cause.
func until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() { stop(); cancel(nil) }
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
