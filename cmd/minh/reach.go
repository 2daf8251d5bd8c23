package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"minh/bus"
	"minh/cmd/minh/internal/beacon"
	"minh/config"
	"minh/forge"
	"minh/forge/forgejo"
	"minh/forge/gitlab"
	"minh/handlers"
	"minh/handlers/ops"
	"minh/server"
	"minh/server/client"
)

const (
	// storeWait is how long to wait for a store that another command, or a service that is starting or stopping, has open.
	storeWait  = 10 * time.Second
	storeRetry = 100 * time.Millisecond
)

var errNoService = errors.New("no service is running: start minh serve, or point to one with --config or --server")

// connect is the choice of adapters.
func connect(f config.Forge, token config.Secret, hc *http.Client) forge.Client {
	if f.Kind == config.GitLab {
		return gitlab.New(f.URL, token, hc)
	}
	return forgejo.New(f.URL, token, hc)
}

// remote is the flag of the commands that talk to the service.
type remote struct {
	Server string `placeholder:"URL" env:"MINH_SERVER" help:"A service elsewhere, with its token in MINH_API_TOKEN."`
}

// running returns a client of the service, or nil if none is running.
func (r remote) running(a *app) (*client.Client, error) {
	if r.Server != "" {
		if u, err := url.Parse(r.Server); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, usageError("--server takes a URL, such as https://minh.example.com")
		}
		// This machine's own token is not for other addresses.
		token := strings.TrimSpace(os.Getenv("MINH_API_TOKEN"))
		if token == "" {
			return nil, usageError("--server needs MINH_API_TOKEN: minh token prints it where the service runs")
		}
		return client.New(r.Server, config.Secret(token)), nil
	}
	dataDir, token, err := config.Locate(a.source())
	if err != nil {
		return nil, usage(err)
	}
	address, err := beacon.Find(dataDir)
	if address == "" || err != nil {
		return nil, err
	}
	if token, err = server.LoadToken(dataDir, token); err != nil {
		return nil, err
	}
	return client.New(address, token), nil
}

// service is running, for a command that can do nothing without one.
func (r remote) service(a *app) (*client.Client, error) {
	c, err := r.running(a)
	if c == nil && err == nil {
		err = errNoService
	}
	return c, err
}

// ask puts a question to the running service or, with none, to the store itself.
func ask[T any](ctx context.Context, a *app, r remote, question func(ops.Operator) (T, error)) (T, error) {
	return askOr(ctx, a, r, nil, question)
}

// askOr is ask, but returns noProject, unless that is nil, on finding neither a service nor a project:
// the user is then in the wrong directory, and a new, empty store would only mislead.
func askOr[T any](ctx context.Context, a *app, r remote, noProject error, question func(ops.Operator) (T, error)) (answer T, err error) {
	err = whileLocked(ctx, func() error {
		c, err := r.running(a)
		if err != nil {
			return err
		}
		if c != nil {
			answer, err = question(c)
			return err
		}
		if cfg, err := a.load(); err != nil {
			return err
		} else if noProject != nil && cfg.RequireProjects() != nil {
			return noProject
		}
		s, err := openService(ctx, a.live, a.quietLog())
		if err != nil {
			return err
		}
		answer, err = question(s)
		return errors.Join(err, s.Close())
	})
	return answer, err
}

// isRunning reports whether ask found a running service.
func isRunning(op ops.Operator) bool {
	_, own := op.(*handlers.Service)
	return !own
}

func openService(ctx context.Context, live *config.Live, log *slog.Logger) (*handlers.Service, error) {
	return handlers.Open(ctx, handlers.Options{Config: live, Connect: connect, Log: log, Version: version()})
}

// whileLocked repeats try for as long as it finds the store in use, up to storeWait.
func whileLocked(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(storeWait); ; {
		if err := try(); !errors.Is(err, bus.ErrLocked) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(storeRetry):
		}
	}
}

// withOwnStore runs use on a store apart from the service's: the one in dir or, if that is
// empty, one that is removed afterwards.
func (a *app) withOwnStore(ctx context.Context, cfg config.Config, dir string, use func(*handlers.Service) error) (err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "minh-"); err != nil {
			return fmt.Errorf("make a temporary store: %w", err)
		}
		defer os.RemoveAll(dir)
	}
	cfg.DataDir, cfg.NATS = dir, config.Default().NATS
	a.live = config.Fixed(&cfg)
	return whileLocked(ctx, func() error {
		s, err := openService(ctx, a.live, a.quietLog())
		if err != nil {
			return err
		}
		return errors.Join(use(s), s.Close())
	})
}
