package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	logMaxBytes    = 1 << 30
	logDedupWindow = 10 * time.Minute
)

// Log is an append-only record, numbered from 1. Its oldest records go at its age limit or at 1 GiB.
type Log struct {
	stream   *stream
	name     string
	prefix   string
	declared sync.Map // consumer name to the incarnation of the stream that it was last seen on
}

// Record is one entry of a Log.
type Record struct {
	Seq  uint64
	Kind string
	Data []byte
}

// OpenLog opens a log, creating it if need be.
func OpenLog(ctx context.Context, b *Bus, name string, maxAge time.Duration) (*Log, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	prefix := "minh.log." + name + "."
	s, err := b.openStream(ctx, jetstream.StreamConfig{
		Name:       "MINH_LOG_" + name,
		Subjects:   []string{prefix + "*"},
		MaxAge:     maxAge,
		MaxBytes:   logMaxBytes,
		Duplicates: logDedupWindow,
	}, true)
	if err != nil {
		return nil, err
	}
	return &Log{stream: s, name: name, prefix: prefix}, nil
}

// Append stores a record and returns its number. If dedupID is not empty and was used in the last
// ten minutes, it stores nothing and returns the earlier record's number.
func (l *Log) Append(ctx context.Context, kind, dedupID string, data []byte) (uint64, error) {
	if len(kind) > maxPlainToken {
		return 0, fmt.Errorf("append to %s: a kind of %d bytes is over the limit of %d", l.name, len(kind), maxPlainToken)
	}
	msg := versioned(l.prefix+token(kind), data)
	if dedupID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, token(dedupID))
	}
	seq, err := l.stream.publish(ctx, msg)
	if err != nil {
		return 0, fmt.Errorf("append to %s: %w", l.name, err)
	}
	return seq, nil
}

// Last is the number of the newest record that is still kept, or 0.
func (l *Log) Last(ctx context.Context) (uint64, error) { return l.last(ctx, "*") }

// LastOf is the number of the newest record of a kind that is still kept, or 0.
func (l *Log) LastOf(ctx context.Context, kind string) (uint64, error) {
	return l.last(ctx, token(kind))
}

func (l *Log) last(ctx context.Context, filter string) (uint64, error) {
	msg, err := l.stream.last(ctx, l.prefix+filter)
	if err != nil {
		return 0, fmt.Errorf("read the end of %s: %w", l.name, err)
	}
	if msg == nil {
		return 0, nil
	}
	return msg.Sequence, nil
}

func (l *Log) record(msg jetstream.Msg, seq uint64) (Record, error) {
	kind, err := untoken(strings.TrimPrefix(msg.Subject(), l.prefix))
	if err == nil {
		err = checkFormatHeader(msg.Headers())
	}
	if err != nil {
		return Record{}, fmt.Errorf("read record %d of %s: %w", seq, l.name, err)
	}
	return Record{Seq: seq, Kind: kind, Data: msg.Data()}, nil
}

// Follow calls fn, in order, with each record past after that is of one of the kinds, or of any if
// there are none. It returns fn's error, or why ctx ended. An after beyond the end means the end.
func (l *Log) Follow(ctx context.Context, after uint64, kinds []string, fn func(Record) error) error {
	var subjects []string
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		subjects = append(subjects, l.prefix+token(kind))
	}
	b := l.stream.bus
	ctx, cancel := until(ctx, b.life)
	defer cancel()
	var failure error
	var known time.Time // by the server's clock, when the log being read is last known to have existed
	b.keep(ctx, "reading the log "+l.name, func(session context.Context) error {
		info, err := l.stream.info(session)
		if err != nil {
			return err
		}
		if known.IsZero() {
			after = min(after, info.State.LastSeq)
		} else if info.Created.After(known) {
			after = 0 // the log was lost, and all of this one is new
		}
		known = slices.MaxFunc([]time.Time{known, info.Created, info.State.LastTime}, time.Time.Compare)
		return l.stream.tail(session, after, subjects, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			var r Record
			if r, failure = l.record(msg, meta.Sequence.Stream); failure == nil {
				after, failure = r.Seq, fn(r)
			}
			if failure != nil {
				cancel()
			}
			return failure
		})
	})
	if failure != nil {
		return failure
	}
	if b.life.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

// Declare creates a durable consumer of the log, which starts at its present end.
func (l *Log) Declare(ctx context.Context, name string) error {
	_, err := l.declare(ctx, name)
	return err
}

func (l *Log) declare(ctx context.Context, name string) (jetstream.Consumer, error) {
	info, err := l.stream.info(ctx)
	if err != nil {
		return nil, fmt.Errorf("declare the consumer %s: %w", name, err)
	}
	// One record out at a time keeps the order across replicas.
	cfg := jetstream.ConsumerConfig{Durable: name, DeliverPolicy: jetstream.DeliverNewPolicy, MaxAckPending: 1}
	created := info.Created.UnixNano()
	if was, ok := l.declared.Load(name); ok && was != created {
		cfg.DeliverPolicy = jetstream.DeliverAllPolicy // the log was lost, and all of this one is new
	}
	c, err := l.stream.durable(ctx, cfg)
	if err == nil {
		l.declared.Store(name, created)
	}
	return c, err
}

// Consume calls fn with each record, in order and one at a time over all replicas, and repeats a
// call until it succeeds. After a crash the last few may come again. It returns nil when ctx ends.
func (l *Log) Consume(ctx context.Context, name string, fn func(context.Context, Record) error) error {
	if err := checkName(name); err != nil {
		return err
	}
	b := l.stream.bus
	ctx, cancel := until(ctx, b.life)
	defer cancel()
	var doneSeq uint64
	var doneAt time.Time // tells a redelivery from the same number in a new log
	b.keep(ctx, "the consumer "+name, func(session context.Context) error {
		c, err := l.declare(session, name)
		if err != nil {
			return err
		}
		return l.stream.pull(session, c, 1, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			if seq := meta.Sequence.Stream; seq != doneSeq || !meta.Timestamp.Equal(doneAt) {
				if !l.deliver(ctx, name, msg, seq, fn) {
					b.giveBack(msg)
					return ctx.Err()
				}
				doneSeq, doneAt = seq, meta.Timestamp
			}
			// Confirmed even during a shutdown, since a repeat may be a second message to a person.
			confirm, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
			defer cancel()
			return msg.DoubleAck(confirm)
		})
	})
	return context.Cause(b.life)
}

// deliver reports whether fn succeeded before ctx ended.
func (l *Log) deliver(ctx context.Context, name string, msg jetstream.Msg, seq uint64, fn func(context.Context, Record) error) bool {
	b := l.stream.bus
	stop := b.keepInProgress(func() []jetstream.Msg { return []jetstream.Msg{msg} })
	defer stop()
	for pause := b.timing.backoff; ; pause = min(2*pause, time.Minute) {
		r, err := l.record(msg, seq)
		if err == nil {
			err = guard(func() error { return fn(ctx, r) })
		}
		if err == nil {
			return true
		}
		if ctx.Err() == nil {
			b.warn("the consumer "+name+" failed, and will try the record again", err, "record", seq)
		}
		if !sleep(ctx, pause) {
			return false
		}
	}
}
