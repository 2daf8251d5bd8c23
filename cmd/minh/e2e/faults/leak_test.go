package faults

import (
	"context"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"minh/cmd/minh/internal/rig"
	"minh/config"
	"minh/forge"
	"minh/forge/gitlab"
	"minh/forge/gitlab/gitlabtest"
	"minh/forge/gitlab/sim"
	"minh/handlers"
	"minh/handlers/ops"
	"minh/rules"
)

// In process, and not in parallel, so that each new goroutine is this test's.
func TestAServiceLeavesNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	host := rig.Must(gitlabtest.Start(sim.Free))(t)
	t.Cleanup(host.Close)
	x := newTrial(t, shared.World(t, host), 1, config.NATS{})
	x.configure()
	x.tell("hopeless", false)
	x.tell("unheard", false)
	x.tell("fixed", true)

	cfg := rig.Must(config.Load(config.Source{
		File: filepath.Join(x.Dir, "minh.yaml"), Rules: rules.Names(), Environ: []string{"MINH_DRAIN_TIMEOUT=100ms"},
	}))(t)
	service := rig.Must(handlers.Open(t.Context(), handlers.Options{
		Config: config.Fixed(cfg), Log: slog.New(slog.DiscardHandler),
		Connect: func(f config.Forge, token config.Secret, hc *http.Client) forge.Client {
			return gitlab.New(f.URL, token, hc)
		},
	}))(t)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- service.Serve(ctx) }()
	defer func() {
		stop()
		x.must(<-served)
		x.must(service.Close())
	}()
	rig.Eventually(t, "a task has failed, one is running and a label has been bounced", func() bool {
		failed := rig.Must(service.Tasks(ctx, ops.TaskQuery{Status: rules.Failed}))(t)
		bounced := rig.Must(service.History(ctx, ops.HistoryQuery{Action: rules.Rebounce}))(t)
		return len(failed) > 0 && len(bounced) > 0 && count(x.lines("ledger"), func(tag string) bool { return tag == x.stories[2].tag }) > 0
	})
}
