// Package server is all of minh's inbound HTTP: webhooks, history, events, the API, metrics and the dashboard.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"minh/config"
	"minh/handlers/ops"
)

const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = time.Minute
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 30 * time.Second
	maxHeader     = 64 << 10
)

// Intake takes the forges' deliveries.
type Intake interface {
	// Deliver checks and stores one delivery; stored is false for one that minh ignores. It returns
	// ops.ErrNotFound for an unknown forge, forge.ErrBadSignature or forge.ErrMalformed; any other
	// error means that the store is away. It does not keep body.
	Deliver(ctx context.Context, forgeName string, header http.Header, body []byte) (stored bool, err error)
	// Ready reports why deliveries cannot be stored.
	Ready(ctx context.Context) error
}

// Activity is the stream behind /events.
type Activity interface {
	LastEvent(ctx context.Context) (uint64, error)
	// Follow hands fn each event after an id, in order, until ctx ends or fn fails. Each call costs a consumer.
	Follow(ctx context.Context, after uint64, fn func(ops.Event) error) error
}

// Options is what a Server stands on.
type Options struct {
	Operator ops.Operator
	// Token guards all but the open routes. An empty one lets nobody in.
	Token  config.Secret
	Config func() *config.Config
	// Redact masks the secrets in an error before a caller sees it.
	Redact   func(string) string
	Intake   Intake
	Activity Activity
	// Registry is served at /metrics, and gains the server's own metrics.
	Registry *prometheus.Registry
	// SlackEvents and SlackActions check Slack's signature themselves. They are nil when Slack is off.
	SlackEvents, SlackActions http.Handler
	Log                       *slog.Logger
}

// Server answers HTTP.
type Server struct {
	opts     Options
	auth     *auth
	bodies   *bodies
	webhooks *webhooks
	events   *events
}

// New makes a server and registers its metrics.
func New(o Options) *Server {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Registry = cmp.Or(o.Registry, prometheus.NewRegistry())
	b := newBodies()
	return &Server{opts: o, auth: newAuth(o), bodies: b, webhooks: newWebhooks(o, b), events: newEvents(o)}
}

// Serve answers on l until ctx ends. It then closes the event streams, lets the requests under way
// finish, and returns nil. A Server serves once.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()

	srv := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
	}
	defer srv.Close()

	failed := make(chan error, 1)
	background.Go(func() { s.events.feed.run(ctx) })
	background.Go(func() { failed <- srv.Serve(l) })
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP on %s: %w", l.Addr(), err)
	case <-ctx.Done():
	}

	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := srv.Shutdown(drain); err != nil {
		s.opts.Log.Warn("cut off the HTTP requests that outlasted the drain", "error", err)
	}
	return nil
}
