package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"minh/handlers/ops"
)

const (
	maxEventClients = 2000
	// maxReplays bounds the consumers that clients older than the ring hold at once.
	maxReplays = 16
	heartbeat  = 15 * time.Second
)

var errCaughtUp = errors.New("caught up with the ring")

// events serves the activity stream as server-sent events.
type events struct {
	feed    *feed
	redact  func(string) string
	replays chan struct{}
	clients atomic.Int64

	maxClients       int64
	heartbeat, stall time.Duration
}

func newEvents(o Options) *events {
	e := &events{
		feed: newFeed(o), redact: o.Redact, replays: make(chan struct{}, maxReplays),
		maxClients: maxEventClients, heartbeat: heartbeat, stall: stallTimeout,
	}
	promauto.With(o.Registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "minh_sse_clients",
		Help: "Clients connected to /events.",
	}, func() float64 { return float64(e.clients.Load()) })
	return e
}

func (e *events) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	asked, resumes, err := resumeFrom(r)
	if err != nil {
		fail(w, http.StatusBadRequest, err.Error())
		return
	}
	defer e.clients.Add(-1)
	if e.clients.Add(1) > e.maxClients {
		fail(w, http.StatusServiceUnavailable, fmt.Sprintf("the event stream already has its limit of %d clients", e.maxClients))
		return
	}
	<-e.feed.started
	ring := e.feed.ring.Load()
	last, err := e.feed.lastEvent(r.Context(), ring)
	if err == nil && (ring == nil || ring.life.Err() != nil) {
		err = errors.New("it is starting or stopping")
	}
	if err != nil {
		fail(w, http.StatusServiceUnavailable, "the event stream is not available: "+e.redact(err.Error()))
		return
	}

	l := listener{events: e, ring: ring, out: newStream(w, "text/event-stream", e.stall), place: asked}
	greeting := []byte("retry: 1000\n\n")
	if !resumes || asked > last {
		// An id with no data is no event, but the client resumes from it if it is cut off before the first.
		l.place, greeting = last, fmt.Appendf(nil, "id: %d\n%s", last, greeting)
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(ring.life, cancel)()
	defer l.out.renew() // for the last chunk, which net/http writes
	// Whatever ends the stream, the client's remedy is to resume.
	if l.out.send(greeting) == nil {
		_ = l.listen(ctx)
	}
}

// resumeFrom prefers the header, as a browser that reconnects sends it along with its first URL.
func resumeFrom(r *http.Request) (id uint64, resumes bool, err error) {
	q := parseQuery(r)
	text := cmp.Or(r.Header.Get("Last-Event-ID"), q.text("after"))
	if err := q.err(); err != nil || text == "" {
		return 0, false, err
	}
	if id, err = parseID(text); err != nil {
		return 0, false, fmt.Errorf("cannot resume after %q: it %w", text, err)
	}
	return id, true, nil
}

// listener is one client, and the id up to which it has been served.
type listener struct {
	*events
	ring  *ring
	out   *stream
	place uint64
}

func (l *listener) listen(ctx context.Context) error {
	beat := time.NewTicker(l.heartbeat)
	defer beat.Stop()
	for ctx.Err() == nil {
		frames, more, ok := l.ring.after(l.place)
		if !ok {
			if err := l.replay(ctx); err != nil {
				return err
			}
			continue
		}
		if err := l.write(frames...); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-more:
		case <-beat.C:
			if err := l.beat(); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (l *listener) beat() error { return l.out.send([]byte(": heartbeat\n\n")) }

func (l *listener) write(frames ...frame) error {
	for _, f := range frames {
		if _, err := l.out.Write(f.text); err != nil {
			return err
		}
		l.place = f.id
	}
	return l.out.flush()
}

// replay reads from the store what the ring no longer has. It takes one heartbeat at most, so that
// clients take turns, and one that waits for its turn or for expired events still hears from us.
func (l *listener) replay(ctx context.Context) error {
	turn, cancel := context.WithTimeout(ctx, l.heartbeat)
	defer cancel()
	select {
	case l.replays <- struct{}{}:
		defer func() { <-l.replays }()
	case <-turn.Done():
		return l.beat()
	}
	err := l.feed.activity.Follow(turn, l.place, func(e ops.Event) error {
		if err := l.write(encodeFrame(e)); err != nil {
			return err
		}
		if _, _, ok := l.ring.after(l.place); ok {
			return errCaughtUp
		}
		return nil
	})
	switch {
	case errors.Is(err, errCaughtUp):
		return nil
	case turn.Err() != nil:
		return l.beat()
	}
	return cmp.Or(err, errors.New("the activity stream ended"))
}
