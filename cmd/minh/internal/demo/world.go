// Package demo is all that minh demo pretends: a project on the simulated GitLab, the accounts at
// work in it, its CI and its agents. The service that looks after it is the real one.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/config"
	"minh/forge"
	"minh/forge/gitlab"
	"minh/forge/gitlab/sim"
	"minh/rules"
)

//go:embed minh.yaml
var settings []byte

const projectPath = "acme/shop"

// The accounts. All but the visitor are writers.
const (
	bot        = "minh"
	maintainer = "maintainer"
	developer  = "developer"
	designer   = "design-reviewer"
	fleetAgent = "fleet-agent" // run by another system, which reports its tasks
	ciRunner   = "ci"
	visitor    = "visitor"
)

// World is a forge with one project, and settings for a service that looks after it.
type World struct {
	Config *config.Config

	dir     string
	sim     *sim.Server
	project *sim.Project
	front   *http.Server
	http    *http.Client
	repo    forge.Repo  // as the maintainer
	api     *api.Client // as CI
	life    context.Context
	end     context.CancelFunc
}

// Open makes a world whose webhook delivers to the service at serviceURL.
func Open(serviceURL string, apiToken config.Secret) (*World, error) {
	dir, err := os.MkdirTemp("", "minh-demo-")
	if err != nil {
		return nil, err
	}
	w := &World{dir: dir, http: &http.Client{Transport: &http.Transport{}}, front: &http.Server{ReadHeaderTimeout: time.Minute}}
	w.life, w.end = context.WithCancel(context.Background())
	if err := w.open(serviceURL, apiToken); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *World) open(serviceURL string, apiToken config.Secret) (err error) {
	if w.sim, err = sim.Start(sim.Options{Dir: filepath.Join(w.dir, "gitlab")}); err != nil {
		return err
	}
	w.project = w.sim.NewProject(projectPath, sim.Settings{})
	for _, account := range []string{bot, developer, designer, fleetAgent, ciRunner} {
		w.sim.SetMember(projectPath, account, sim.Developer)
	}
	w.sim.SetMember(projectPath, maintainer, sim.Maintainer)
	if _, err := w.project.As(maintainer).Commit("main", "Add the shop's back office", firstFiles()); err != nil {
		return err
	}
	secret := rand.Text()
	w.project.AddHook(sim.Hook{URL: serviceURL + "/webhooks/demo", Token: secret})

	if w.api, err = api.NewClient(w.sim.AddUser(ciRunner), api.WithBaseURL(w.sim.URL()), api.WithHTTPClient(w.http), api.WithoutRetries()); err != nil {
		return err
	}
	w.sim.OnHead(w.runCI)
	w.repo = gitlab.New(w.sim.URL(), config.Secret(w.sim.AddUser(maintainer)), w.http).Repo(projectPath)
	forgeURL, err := w.serveFront()
	if err != nil {
		return err
	}

	self, err := os.Executable()
	if err != nil {
		return err
	}
	file := filepath.Join(w.dir, "minh.yaml")
	if err := os.WriteFile(file, settings, 0o600); err != nil {
		return err
	}
	w.Config, err = config.Load(config.Source{File: file, Rules: rules.Names(), Environ: []string{
		"SELF=" + self, "API_TOKEN=" + apiToken.Reveal(), "FORGE_URL=" + forgeURL, "FORGE_TOKEN=" + w.sim.AddUser(bot), "HOOK_SECRET=" + secret,
	}})
	return err
}

// serveFront adds web pages to the simulator's API and git, and returns the address of the whole.
func (w *World) serveFront() (string, error) {
	behind, err := url.Parse(w.sim.URL())
	if err != nil {
		return "", err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	pages, forward := w.pages(), &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(behind) }, Transport: w.http.Transport,
		ErrorHandler: func(rw http.ResponseWriter, _ *http.Request, _ error) { rw.WriteHeader(http.StatusBadGateway) },
	}
	w.front.Handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") || strings.Contains(r.URL.Path, ".git/") {
			forward.ServeHTTP(rw, r)
		} else {
			pages.ServeHTTP(rw, r)
		}
	})
	go func() { _ = w.front.Serve(l) }() // it ends only with Close
	return "http://" + l.Addr().String(), nil
}

// Close stops the forge, and removes its files and the service's, which must have stopped.
func (w *World) Close() error {
	w.end()
	_ = w.front.Close()
	if w.sim != nil {
		w.sim.Close()
	}
	w.http.CloseIdleConnections()
	return os.RemoveAll(w.dir)
}

// sleep returns an error if ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
