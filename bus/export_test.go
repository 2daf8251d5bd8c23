package bus

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"minh/config"
)

// OpenHasty is Open with periods short enough to wait for in real time.
func OpenHasty(ctx context.Context, cfg config.NATS, dir string, log *slog.Logger, lease time.Duration) (*Bus, error) {
	return open(ctx, cfg, dir, log, timing{
		lease: lease, ackWait: 3 * time.Second, backoff: 10 * time.Millisecond, hop: 2 * time.Second, marker: time.Second,
	})
}

// JetStream lets a test look behind the bus, or break things there.
func (b *Bus) JetStream() jetstream.JetStream { return b.js }

// Freeze stops renewals and the holder's own timer, as in a process that is not running.
func (l *Lease) Freeze() (thaw func()) {
	l.turn <- struct{}{}
	l.expiry.Stop()
	return func() { <-l.turn }
}
