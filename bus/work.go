package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	workMaxAge   = 48 * time.Hour
	workMaxBytes = 512 << 20

	hintSubject   = "minh.work.all"    // for every consumer
	directSubject = "minh.work.for."   // followed by the one consumer that it is for
	timerSubject  = "minh.work.timer." // followed by an id; fires on a direct subject
	probeSubject  = "minh.work.probe"  // for nobody

	maxAckPending = 1 << 16
)

func (b *Bus) openWork(ctx context.Context) (err error) {
	// Retention is by limits: under interest a schedule never fires, and each message costs a second sync.
	b.work, err = b.openStream(ctx, jetstream.StreamConfig{
		Name:              "MINH_WORK",
		Subjects:          []string{"minh.work.>"},
		MaxAge:            workMaxAge,
		MaxBytes:          workMaxBytes,
		AllowMsgSchedules: true,
		AllowRollup:       true,
	}, false)
	b.hints = &committer{bus: b, subject: hintSubject}
	return err
}

// Publish tells every consumer to look at keys of a group, and returns once that is on disk.
// With no keys it does nothing.
func (b *Bus) Publish(ctx context.Context, group string, keys ...string) error {
	if err := b.hints.commit(ctx, part{group: group, keys: keys}); err != nil {
		return fmt.Errorf("store the event: %w", err)
	}
	return nil
}

// Ready returns nil if a delivery could be stored now. It finds out by storing a few bytes, unless
// a write has succeeded within the last second.
func (b *Bus) Ready(ctx context.Context) error {
	if b.life.Err() != nil {
		return ErrClosed
	}
	if err := b.storeFault(); err != nil {
		return err
	}
	if !b.link.conn.IsConnected() {
		return errAway
	}
	if b.hints.healthy() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	_, err := b.work.publish(ctx, &nats.Msg{Subject: probeSubject})
	b.hints.record(err)
	if err != nil {
		return fmt.Errorf("NATS cannot store events: %w", err)
	}
	return nil
}

// Seen is the highest sequence of the work stream that this process has written or received.
// It never goes backwards. Sequences are large numbers, and good only for comparing.
func (b *Bus) Seen() uint64 { return b.work.highest.Load() }

// Declare creates durable consumers. A new one starts with all that the stream still holds.
func (b *Bus) Declare(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, err := b.declare(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bus) declare(ctx context.Context, name string) (jetstream.Consumer, error) {
	return b.work.durable(ctx, jetstream.ConsumerConfig{
		Durable:        name,
		FilterSubjects: []string{hintSubject, directSubject + name},
		MaxAckPending:  maxAckPending,
	})
}

// ConsumerStat is the state of one consumer, over all replicas.
type ConsumerStat struct {
	Name    string
	Lag     uint64 // messages not yet acknowledged; schedules count once they are due
	Dropped uint64 // keys given up on after repeated failures
}

// Consumers lists the work stream's consumers by name.
func (b *Bus) Consumers(ctx context.Context) ([]ConsumerStat, error) {
	var stats []ConsumerStat
	err := b.work.do(ctx, func(ctx context.Context, h jetstream.Stream) error {
		stats = nil
		list := h.ListConsumers(ctx)
		for info := range list.Info() {
			stats = append(stats, ConsumerStat{Name: info.Name, Lag: info.NumPending + uint64(info.NumAckPending)})
		}
		return list.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("list the consumers: %w", err)
	}
	for i := range stats {
		if stats[i].Dropped, _, err = b.dropped.Get(ctx, stats[i].Name); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(stats, func(a, b ConsumerStat) int { return strings.Compare(a.Name, b.Name) })
	return stats, nil
}
