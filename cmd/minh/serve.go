package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"minh/bus"
	"minh/cmd/minh/internal/beacon"
	"minh/cmd/minh/internal/term"
	"minh/config"
	"minh/handlers"
	"minh/handlers/slack"
	"minh/server"
)

type serveCmd struct {
	Listen string `placeholder:"ADDR" help:"The address of the HTTP server, in place of the configured one."`
}

func (serveCmd) Help() string {
	return `SIGHUP, or a change to the file, reloads the configuration. SIGTERM lets work under way finish; a second signal stops at once.

    minh serve
    minh serve --config /etc/minh/minh.yaml --log-format json`
}

func (c serveCmd) Run(ctx context.Context, a *app) error {
	src := a.source()
	if c.Listen != "" {
		src = a.source("MINH_LISTEN=" + c.Listen)
	}
	cfg, err := config.Load(src)
	if err == nil {
		err = cfg.RequireProjects()
	}
	if err != nil {
		return usage(err)
	}
	l, err := listen(cfg.Listen)
	if err != nil {
		return err
	}
	log := a.log()
	a.live = config.NewLive(src, cfg, log)
	return unlessStopped(ctx, serve(ctx, a.live, log, l, func(s started) {
		base := cmp.Or(cfg.PublicURL, s.URL)
		a.out.Printf("minh is listening on %s\n", s.URL)
		if a.out.Terminal() {
			a.out.Printf("Dashboard: %s\n", term.Cyan.Of(server.DashboardLink(base, s.Token)))
		} else {
			// Logs are read by others.
			a.out.Printf("Dashboard: %s/ (minh token --link prints a link that signs in)\n", base)
		}
	}))
}

func listen(address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %s: the address is already in use; stop what has it, or set listen to another", address)
	}
	return l, err
}

// started describes a service that has begun to answer.
type started struct {
	URL     string // on this machine
	Token   config.Secret
	Service *handlers.Service
}

// serve runs the service on l, which it closes, until ctx ends and the work under way has drained.
// It calls ready once requests are answered.
func serve(ctx context.Context, live *config.Live, log *slog.Logger, l net.Listener, ready func(started)) (err error) {
	defer l.Close()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	if err := hideMemory(); err != nil {
		return fmt.Errorf("keep agents out of minh's memory: %w", err)
	}
	cfg := live.Get()
	token, err := server.LoadToken(cfg.DataDir, cfg.APIToken)
	if err != nil {
		return err
	}
	live.AddSecret(token)
	svc, err := openAlone(ctx, live, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, svc.Close()) }()

	options := server.Options{
		Operator: svc, Token: token, Config: live.Get, Redact: live.Redact,
		Intake: svc, Activity: svc, Registry: svc.Metrics(), Log: log,
	}
	var bot *slack.Bot
	if slack.Enabled(cfg.Slack) {
		if bot, err = slack.Open(ctx, slack.Options{Config: live, Operator: svc, Bus: svc.Store().Bus, Activity: svc.Store().Activity(), Log: log}); err != nil {
			return err
		}
		options.SlackEvents, options.SlackActions = bot.Events(), bot.Actions()
	}
	url := beacon.URL(l.Addr().String())
	withdraw, err := beacon.Light(cfg.DataDir, url)
	if err != nil {
		return err
	}

	// HTTP and Slack outlast the workers, so that during the drain deliveries are still stored and results told.
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	answering, stopAnswering := context.WithCancel(context.WithoutCancel(ctx))
	defer stopAnswering()
	var (
		parts   sync.WaitGroup
		httpErr error
	)
	parts.Go(func() {
		defer stopWork()
		httpErr = server.New(options).Serve(answering, l)
	})
	if bot != nil {
		parts.Go(func() {
			if err := bot.Run(answering); err != nil {
				log.Error("the Slack bot has stopped", "error", err)
			}
		})
	}
	parts.Go(func() { tuneRuntime(answering) })
	parts.Go(func() { live.Watch(answering) })
	parts.Go(func() { reloadOn(answering, hangups, live) })
	defer context.AfterFunc(ctx, func() {
		log.Info("stopping once the work under way ends; a second signal stops at once", "drain_timeout", live.Get().DrainTimeout)
	})()

	log.Info("started", "version", version(), "url", url, "janitor", janitorMode(cfg.Janitor.Enabled, cfg.Janitor.Mode), "self_maintenance", cfg.SelfMaintenance.Enabled)
	ready(started{URL: url, Token: token, Service: svc})
	err = svc.Serve(working)
	withdraw() // before the port is free for another program
	stopAnswering()
	parts.Wait()
	log.Info("stopped")
	return errors.Join(err, httpErr)
}

// openAlone waits for a command that has the store open, but not for another service.
func openAlone(ctx context.Context, live *config.Live, log *slog.Logger) (svc *handlers.Service, err error) {
	dataDir := live.Get().DataDir
	err = whileLocked(ctx, func() error {
		if svc, err = openService(ctx, live, log); errors.Is(err, bus.ErrLocked) {
			if other, _ := beacon.Find(dataDir); other != "" {
				return fmt.Errorf("another minh, at %s, is using the data directory %s: stop it, or set data_dir to another", other, dataDir)
			}
		}
		return err
	})
	return svc, err
}

func reloadOn(ctx context.Context, signals <-chan os.Signal, live *config.Live) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			_ = live.Reload() // it logs its own failure, and status shows it
		}
	}
}

// unlessStopped drops the error of a server that was told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
