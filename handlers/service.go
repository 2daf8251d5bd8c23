// Package handlers is minh at work: it joins the consumers, the workers and the store into one service.
package handlers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"minh/bus"
	"minh/config"
	"minh/forge"
	"minh/handlers/agent"
	"minh/handlers/agent/checkout"
	"minh/handlers/agent/tools"
	"minh/handlers/dispatch"
	"minh/handlers/janitor"
	"minh/handlers/metrics"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/review"
	"minh/handlers/runs"
	"minh/handlers/store"
	"minh/handlers/tasks"
)

// Options is what a Service is made from.
type Options struct {
	Config  *config.Live
	Connect project.Connect
	Log     *slog.Logger
	Version string
}

// Service answers operators as soon as it is open, and reacts to events while it runs.
type Service struct {
	config   *config.Live
	store    *store.Store
	projects *project.Registry
	janitor  *janitor.Janitor
	gate     *review.Gate
	worker   *tasks.Worker
	runs     runs.Runs

	examiners []project.Examiner
	consumers []string
	version   string
	opened    time.Time
	// sweepNow asks the timer for a sweep of every project.
	sweepNow chan struct{}
}

var _ ops.Operator = (*Service)(nil)

// Open opens the store, and contacts no forge. It returns bus.ErrLocked if another process has the embedded store.
func Open(ctx context.Context, o Options) (_ *Service, err error) {
	cfg := o.Config.Get()
	b, err := bus.Open(ctx, cfg.NATS, cfg.DataDir, o.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{config: o.Config, version: o.Version, opened: time.Now(), sweepNow: make(chan struct{}, 1)}
	if s.store, err = store.Open(ctx, b); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	checkouts, err := checkout.Open(filepath.Join(cfg.DataDir, "git"))
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}

	s.projects = project.NewRegistry(o.Config, s.store, metrics.New(), o.Log, o.Connect)
	s.janitor, s.gate, s.runs = janitor.New(s.projects), &review.Gate{Checkouts: checkouts}, runs.Runs{Registry: s.projects}
	s.worker = &tasks.Worker{
		Registry: s.projects, Checkouts: checkouts, Version: o.Version, Health: s.health,
		Host: agent.NewHost(o.Config.Get, o.Config.Redact, o.Log),
	}
	s.examiners = append([]project.Examiner{dispatch.Examiner{}, s.gate}, s.janitor.Examiners()...)
	for _, e := range s.examiners {
		s.consumers = append(s.consumers, e.Name())
	}
	if err := b.Declare(ctx, s.consumers...); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.Metrics().MustRegister(collector{s})
	return s, nil
}

// Close closes the store. Serve must have returned.
func (s *Service) Close() error {
	s.store.Close()
	return s.store.Bus.Close()
}

// Serve does minh's work until ctx ends. What is under way then gets drain_timeout to finish.
func (s *Service) Serve(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	drained, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(s.config.Get().DrainTimeout, cutOff) })()
	// What a new setting changes must not have to wait for the timer.
	s.config.OnChange(func(_, _ *config.Config) { s.requestSweep() })

	for _, e := range s.examiners {
		g.Go(func() error {
			if err := s.projects.Consume(ctx, drained, e); ctx.Err() == nil {
				return fmt.Errorf("consumer %s: %w", e.Name(), err)
			}
			return nil
		})
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { s.sweepOnTime(ctx) })
	loops.Go(func() { s.worker.Run(ctx, drained) })
	loops.Go(func() { s.worker.Probe(ctx) })
	loops.Go(func() { s.runs.Drive(ctx) })
	loops.Go(func() { s.janitor.FinishBounces(ctx, drained) })
	loops.Go(func() { s.pruneMirrors(ctx) })
	return g.Wait()
}

func (s *Service) requestSweep() {
	select {
	case s.sweepNow <- struct{}{}:
	default:
	}
}

// sweepOnTime sweeps at start, on request, and whenever a project's last sweep is an interval old.
func (s *Service) sweepOnTime(ctx context.Context) {
	for forced := true; ; {
		minAge := s.config.Get().Janitor.Interval()
		if forced {
			minAge = 0
		}
		forced = s.sweepAll(ctx, minAge) != nil && forced
		select {
		case <-ctx.Done():
			return
		case <-s.sweepNow:
			forced = true
		case <-time.After(time.Second):
		}
	}
}

func (s *Service) sweepAll(ctx context.Context, minAge time.Duration) error {
	for _, p := range s.projects.All() {
		if err := p.StartSweep(ctx, s.consumers, minAge); err != nil {
			if ctx.Err() == nil {
				s.projects.Warn("cannot start a sweep", p, err)
			}
			return err
		}
	}
	return nil
}

func (s *Service) pruneMirrors(ctx context.Context) {
	for wait := time.Minute; ; wait = time.Hour {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := s.worker.Checkouts.Prune(ctx, func(id forge.Project) bool {
			_, configured := s.projects.Get(id)
			return configured
		}); err != nil && ctx.Err() == nil {
			s.projects.Log.Warn("cannot prune the mirrors", "error", err)
		}
	}
}

// Deliver checks and stores one webhook delivery. stored is false for one that minh ignores.
func (s *Service) Deliver(ctx context.Context, forgeName string, header http.Header, body []byte) (stored bool, err error) {
	f, _ := s.config.Get().Forge(forgeName)
	client, ok := s.projects.Client(forgeName)
	if !ok {
		return false, ops.Refuse(ops.ErrNotFound, "no forge has that name")
	}
	event, err := client.Decode(header, body, f.WebhookSecret)
	if err != nil {
		return false, err
	}
	p, ok := s.projects.Get(forge.Project{Forge: forgeName, Path: event.Path})
	if !ok {
		return false, nil
	}
	return p.Deliver(ctx, event)
}

// Ready returns nil if a delivery could be stored now.
func (s *Service) Ready(ctx context.Context) error { return s.store.Bus.Ready(ctx) }

// LastEvent is the id of the latest event of the activity stream.
func (s *Service) LastEvent(ctx context.Context) (uint64, error) { return s.store.LastEvent(ctx) }

// Follow calls fn with each event after an id, until ctx ends or fn fails.
func (s *Service) Follow(ctx context.Context, after uint64, fn func(ops.Event) error) error {
	return s.store.Follow(ctx, after, fn)
}

// Metrics is the service's registry.
func (s *Service) Metrics() *prometheus.Registry { return s.projects.Metrics.Registry }

// Store is the service's store.
func (s *Service) Store() *store.Store { return s.store }

// Tools answers the agent tools for a project, outside any task. Docs is nil unless Weaviate is configured.
func (s *Service) Tools(name string) (tools.Backend, error) {
	p, err := s.projects.Find(name)
	if err != nil {
		return tools.Backend{}, err
	}
	return s.worker.Tools(p, ""), nil
}
