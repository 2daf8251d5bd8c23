package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"minh/cmd/minh/internal/beacon"
	"minh/cmd/minh/internal/demo"
	"minh/cmd/minh/internal/term"
	"minh/config"
	"minh/server"
)

type demoCmd struct {
	Listen string        `placeholder:"ADDR" help:"The dashboard's address; 127.0.0.1:8080, or any free port if that is busy."`
	Beat   time.Duration `default:"10s" placeholder:"DURATION" help:"How often something new starts; 10s unless set."`
}

func (demoCmd) Help() string {
	return `The real service, against a simulated GitLab and a scripted agent. It needs git, but no account, network or money.
It reads no configuration but MINH_API_TOKEN, and leaves nothing behind.

    minh demo
    minh demo --listen 127.0.0.1:9000`
}

func (c demoCmd) Run(ctx context.Context, a *app) error {
	if c.Beat <= 0 {
		return usageError("--beat must be longer than 0s")
	}
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("the demo needs git, which is not on PATH")
	}
	// git would send even loopback requests to a proxy.
	if err := os.Setenv("no_proxy", "*"); err != nil {
		return err
	}
	// Neither a second signal nor a closed pipe may end the process before its files are gone.
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	l, err := listen(cmp.Or(c.Listen, "127.0.0.1:8080"))
	if err != nil && c.Listen == "" {
		l, err = listen("127.0.0.1:0")
	}
	token := config.Secret(cmp.Or(os.Getenv("MINH_API_TOKEN"), "demo-"+rand.Text()))
	// Each showing has a new forge and a new store, which is what bounds memory and disk.
	for greet := greetDemo; err == nil; greet = greetDemoAgain {
		if err = c.show(ctx, a, l, token, greet); err != nil || ctx.Err() != nil || a.out.Err() != nil {
			break
		}
		l, err = listen(l.Addr().String())
	}
	return err
}

// show serves one new world until its story has been told.
func (c demoCmd) show(ctx context.Context, a *app, l net.Listener, token config.Secret, greet func(*term.Printer, started)) (err error) {
	defer l.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	world, err := demo.Open(beacon.URL(l.Addr().String()), token)
	if err != nil {
		if ctx.Err() != nil {
			return nil // a terminal's Ctrl-C reaches git too
		}
		return fmt.Errorf("set up the demo: %w", err)
	}
	defer func() { err = errors.Join(err, world.Close()) }()
	a.live = config.Fixed(world.Config)

	var story sync.WaitGroup
	defer story.Wait()
	defer end()
	return unlessStopped(ctx, serve(ctx, a.live, a.quietLog(), l, func(s started) {
		greet(a.out, s)
		story.Go(func() {
			defer end()
			world.Play(ctx, s.Service, a.out, c.Beat)
		})
	}))
}

func greetDemo(out *term.Printer, s started) {
	header := strings.ReplaceAll("Authorization: Bearer "+s.Token.Reveal(), "'", `'\''`)
	out.Printf("%s\n", term.Bold.Of("minh demo"))
	out.Printf("The service is real. The forge and the agent are simulated: GitLab is built in, and the\n")
	out.Printf("agent and reviewer are scripts in this program, so no sandbox is used. Costs are made up.\n\n")
	out.Printf("Dashboard: %s\n", term.Cyan.Of(server.DashboardLink(s.URL, s.Token)))
	out.Printf("History:   curl -H '%s' %s/janitor/history\n\n", header, s.URL)
	out.Printf("Ctrl-C stops it, and leaves nothing behind.\n\n")
}

func greetDemoAgain(out *term.Printer, _ started) {
	out.Printf("\nThe demo starts again, with a new project and an empty history, at the same address.\n\n")
}

// demoAgentCmd is the demo's fixer and reviewer.
type demoAgentCmd struct{}

func (demoAgentCmd) Run(ctx context.Context) error { return demo.Agent(ctx) }
