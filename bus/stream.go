package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	callTimeout    = 12 * time.Second // outlasts an election
	setupTimeout   = 30 * time.Second
	attemptTimeout = 2 * time.Second
	// resendWindow is how long a stream remembers message ids, so that a resend is stored once.
	resendWindow = 30 * time.Second
)

// Error codes of the server that the client has no name for.
const (
	codeNoPeers         jetstream.ErrorCode = 10005
	codeUnavailable     jetstream.ErrorCode = 10008
	codeNotLeader       jetstream.ErrorCode = 10009
	codeStreamOffline   jetstream.ErrorCode = 10118
	codeConsumerOffline jetstream.ErrorCode = 10119
	codeIDInFlight      jetstream.ErrorCode = 10158
	codeWriteInFlight   jetstream.ErrorCode = 10164
)

var (
	errNoLeader = errors.New("the stream has no leader")
	errConflict = errors.New("another writer got there first")
)

// stream is a JetStream stream whose calls have deadlines, ride out elections and reconnects,
// and create it again if it has been deleted.
type stream struct {
	bus *Bus
	cfg jetstream.StreamConfig
	// counted makes sequences start at 1. Other streams start at the time in microseconds, so
	// that one which is created again does not repeat a sequence that any replica remembers.
	counted bool

	handle  atomic.Pointer[jetstream.Stream]
	created atomic.Int64  // tells one incarnation from the next
	highest atomic.Uint64 // the highest sequence written or received
}

func (b *Bus) openStream(ctx context.Context, cfg jetstream.StreamConfig, counted bool) (*stream, error) {
	cfg.Replicas = b.replicas
	cfg.Duplicates = max(cfg.Duplicates, resendWindow)
	if cfg.MaxAge > 0 {
		cfg.Duplicates = min(cfg.Duplicates, cfg.MaxAge)
	}
	s := &stream{bus: b, cfg: cfg, counted: counted}
	err := b.persist(ctx, setupTimeout, func(ctx context.Context) error {
		info, err := s.ensure(ctx)
		if err != nil {
			return err
		}
		if has := info.Config; has.MaxAge != cfg.MaxAge || has.MaxBytes != cfg.MaxBytes || has.Replicas != cfg.Replicas {
			cfg.FirstSeq = has.FirstSeq
			_, err = b.js.UpdateStream(ctx, cfg)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the NATS stream %s: %w", cfg.Name, err)
	}
	return s, nil
}

// ensure creates the stream if it is missing, and returns its state according to its leader.
func (s *stream) ensure(ctx context.Context) (*jetstream.StreamInfo, error) {
	handle, err := s.bus.js.Stream(ctx, s.cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		cfg := s.cfg
		if highest := s.highest.Load(); highest > 0 {
			cfg.FirstSeq = highest + 1
		}
		if !s.counted {
			cfg.FirstSeq = max(cfg.FirstSeq, uint64(time.Now().UnixMicro()))
		}
		handle, err = s.bus.js.CreateStream(ctx, cfg)
	}
	if err != nil {
		return nil, err
	}
	info := handle.CachedInfo()
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return nil, errNoLeader
	}
	s.handle.Store(&handle)
	s.created.Store(info.Created.UnixNano())
	return info, nil
}

// do makes a call that is safe to repeat.
func (s *stream) do(ctx context.Context, call func(context.Context, jetstream.Stream) error) error {
	return s.bus.persist(ctx, callTimeout, func(ctx context.Context) error {
		err := call(ctx, *s.handle.Load())
		if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrNoStreamResponse) {
			if _, failed := s.ensure(ctx); failed != nil {
				return failed
			}
		}
		return err
	})
}

func (s *stream) info(ctx context.Context) (info *jetstream.StreamInfo, err error) {
	err = s.bus.persist(ctx, callTimeout, func(ctx context.Context) error {
		info, err = s.ensure(ctx)
		return err
	})
	return info, err
}

// publish stores msg once, however often it has to be sent, and returns its sequence. It returns
// errConflict only if msg expects a revision, and has certainly not been stored.
func (s *stream) publish(ctx context.Context, msg *nats.Msg) (seq uint64, err error) {
	if msg.Header == nil {
		msg.Header = nats.Header{}
	}
	if msg.Header.Get(jetstream.MsgIDHeader) == "" {
		msg.Header.Set(jetstream.MsgIDHeader, rand.Text())
	}
	unanswered := false
	err = s.do(ctx, func(ctx context.Context, _ jetstream.Stream) error {
		// A store that has failed does not refuse a write: it never answers.
		if err := s.bus.storeFault(); err != nil {
			return err
		}
		ack, err := s.bus.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
		if err == nil {
			seq = ack.Sequence
		}
		unanswered = unanswered || transient(err) && !errors.Is(err, jetstream.ErrNoStreamResponse)
		return err
	})
	if api, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == codeWriteInFlight) {
		// A replicated stream spots a resend before it compares revisions. A lone one does not.
		if err = errConflict; unanswered && s.cfg.Replicas == 1 {
			seq, err = s.find(ctx, msg)
		}
	}
	s.note(seq)
	return seq, err
}

// find tells whether a resent message conflicted with its own first copy.
func (s *stream) find(ctx context.Context, msg *nats.Msg) (uint64, error) {
	stored, err := s.last(ctx, msg.Subject)
	if err != nil {
		return 0, err
	}
	if stored == nil || stored.Header.Get(jetstream.MsgIDHeader) != msg.Header.Get(jetstream.MsgIDHeader) {
		return 0, errors.New("a reply from NATS was lost, and the write may or may not have been stored")
	}
	return stored.Sequence, nil
}

// last returns the newest message on a subject, or nil. No stream allows direct gets, which a
// follower may answer from the past.
func (s *stream) last(ctx context.Context, subject string) (msg *jetstream.RawStreamMsg, err error) {
	err = s.do(ctx, func(ctx context.Context, h jetstream.Stream) error {
		msg, err = h.GetLastMsgForSubject(ctx, subject)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}

func (s *stream) note(seq uint64) {
	for {
		if old := s.highest.Load(); seq <= old || s.highest.CompareAndSwap(old, seq) {
			return
		}
	}
}

// persist repeats call until it succeeds, fails for good or has taken longer than limit.
func (b *Bus) persist(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if b.life.Err() != nil {
			return ErrClosed
		}
		if err := b.link.await(ctx); err != nil {
			return err
		}
		attempt, done := context.WithTimeout(ctx, attemptTimeout)
		err := call(attempt)
		done()
		if !transient(err) {
			return err
		}
		if !sleep(ctx, pause) {
			return fmt.Errorf("NATS did not answer (%w): %w", err, ctx.Err())
		}
	}
}

func transient(err error) bool {
	if err == nil {
		return false
	}
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch api.ErrorCode {
		case codeNoPeers, codeUnavailable, codeNotLeader, codeStreamOffline, codeConsumerOffline, codeIDInFlight,
			jetstream.JSErrCodeStreamNotFound, jetstream.JSErrCodeStreamNameInUse:
			return true
		}
		return false
	}
	for _, passing := range []error{
		context.DeadlineExceeded, errNoLeader, jetstream.ErrNoStreamResponse, nats.ErrNoResponders,
		nats.ErrTimeout, nats.ErrDisconnected, nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}
