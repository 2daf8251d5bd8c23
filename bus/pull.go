package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	prefetch  = 256
	heartbeat = 2 * time.Second
)

var errGap = errors.New("a message went missing on its way")

// receiver takes one message. An error ends the pull.
type receiver func(jetstream.Msg, *jetstream.MsgMetadata) error

// keep runs session again each time it fails, until ctx ends or the bus closes. A disconnect ends
// a session, since anything may have happened to the server by the time it is back.
func (b *Bus) keep(ctx context.Context, what string, session func(context.Context) error) {
	for ctx.Err() == nil && b.life.Err() == nil {
		connected, cancel := until(ctx, b.link.current())
		err := session(connected)
		if connected.Err() == nil && b.link.conn.IsConnected() {
			b.warn(what+" was interrupted, and will resume", err)
		}
		cancel()
		sleep(ctx, 100*time.Millisecond)
	}
}

// pull hands a consumer's messages to receive until something fails or ctx ends.
func (s *stream) pull(ctx context.Context, c jetstream.Consumer, ahead int, receive receiver) error {
	messages, err := c.Messages(jetstream.PullMaxMessages(ahead), jetstream.PullHeartbeat(heartbeat))
	if err != nil {
		return err
	}
	defer messages.Stop()
	if c.CachedInfo().Config.AckPolicy != jetstream.AckNonePolicy {
		defer func() { s.bus.giveBack(unread(messages)...) }()
	}
	for ctx.Err() == nil {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		s.note(meta.Sequence.Stream)
		if err := receive(msg, meta); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// unread stops a pull, and returns the messages that it had fetched ahead.
// It does without Drain, whose pooled timers crash any test that uses testing/synctest.
func unread(messages jetstream.MessagesContext) (fetched []jetstream.Msg) {
	for len(fetched) < prefetch {
		msg, err := messages.Next(jetstream.NextMaxWait(10 * time.Millisecond))
		if err != nil {
			break
		}
		fetched = append(fetched, msg)
	}
	messages.Stop()
	return fetched
}

// giveBack has messages delivered again shortly. If it fails, they sit out their AckWait.
func (b *Bus) giveBack(messages ...jetstream.Msg) {
	// Unlike a plain refusal, one with a delay is stored, and so outlives a restart of the server.
	// The delay also gives a stopped pull time to unsubscribe, or it would get them back.
	nak := fmt.Appendf(nil, `-NAK {"delay":%d}`, 100*time.Millisecond)
	for i, msg := range messages {
		if i < len(messages)-1 {
			_ = b.link.conn.Publish(msg.Reply(), nak)
			continue
		}
		// They are dealt with in order, so a reply to the last confirms them all.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		_, _ = b.link.conn.RequestWithContext(ctx, msg.Reply(), nak)
		cancel()
	}
}

// tail hands over the messages past a sequence, in order and with no gap, until something fails.
// The client's ordered consumer is not used because it resumes in silence, even in a new stream.
func (s *stream) tail(ctx context.Context, after uint64, subjects []string, receive receiver) error {
	cfg := jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		FilterSubjects:    subjects,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: 30 * time.Second,
		MemoryStorage:     true,
		Replicas:          1,
	}
	var c jetstream.Consumer
	err := s.do(ctx, func(ctx context.Context, h jetstream.Stream) (err error) {
		cfg.Name = rand.Text() // the last attempt may have been placed on a server that is down
		c, err = h.CreateConsumer(ctx, cfg)
		return err
	})
	if err != nil {
		return err
	}
	// Sent without waiting for a reply: if it is lost, the consumer expires.
	defer s.bus.link.conn.Publish(jetstream.DefaultAPIPrefix+"CONSUMER.DELETE."+s.cfg.Name+"."+cfg.Name, nil) //nolint:errcheck // see above
	var count uint64
	return s.pull(ctx, c, prefetch, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		if count++; meta.Sequence.Consumer != count {
			return errGap
		}
		return receive(msg, meta)
	})
}

// durable returns the consumer that cfg names, creating it if it is missing.
func (s *stream) durable(ctx context.Context, cfg jetstream.ConsumerConfig) (c jetstream.Consumer, err error) {
	if err := checkName(cfg.Durable); err != nil {
		return nil, err
	}
	cfg.AckPolicy, cfg.AckWait = jetstream.AckExplicitPolicy, s.bus.timing.ackWait
	err = s.do(ctx, func(ctx context.Context, h jetstream.Stream) error {
		if c, err = h.Consumer(ctx, cfg.Durable); errors.Is(err, jetstream.ErrConsumerNotFound) {
			c, err = h.CreateConsumer(ctx, cfg)
		}
		if errors.Is(err, jetstream.ErrConsumerExists) {
			c, err = h.Consumer(ctx, cfg.Durable)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("declare the consumer %s: %w", cfg.Durable, err)
	}
	return c, nil
}

// guard turns a panic in call into an error.
func guard(call func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return call()
}
