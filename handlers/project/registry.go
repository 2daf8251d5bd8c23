// Package project is what every handler works with: a configured project, its view, the input for
// its rules, the pen that writes to it, and the loop that turns hints into targets.
package project

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"minh/bus"
	"minh/config"
	"minh/forge"
	"minh/forge/transport"
	"minh/forge/view"
	"minh/handlers/metrics"
	"minh/handlers/ops"
	"minh/handlers/store"
)

// Connect makes the adapter for one account on a forge.
type Connect func(f config.Forge, token config.Secret, hc *http.Client) forge.Client

// Registry is the configured projects, and what handlers share. It follows reloads.
type Registry struct {
	Config  *config.Live
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Recheck is how often a project that cannot be read is swept.
	Recheck time.Duration

	connect  Connect
	throttle *bus.Throttle
	pruned   atomic.Int64 // the latest hour in which the store was

	mu       sync.Mutex
	of       *config.Config // what the maps below were made from
	forges   map[string]*host
	projects map[forge.Project]*Project
}

// host is a configured forge.
type host struct {
	config.Forge
	http   *http.Client
	client forge.Client
	agents sync.Map // config.Secret to forge.Client
}

// NewRegistry returns a registry of whatever cfg names. It contacts no forge.
func NewRegistry(cfg *config.Live, s *store.Store, m *metrics.Metrics, log *slog.Logger, connect Connect) *Registry {
	return &Registry{Config: cfg, Store: s, Metrics: m, Log: log, Recheck: time.Minute, connect: connect, throttle: bus.NewThrottle()}
}

// current returns the forges and projects of the configuration in force. A project keeps its
// view for as long as its forge keeps its address and token.
func (r *Registry) current() (map[string]*host, map[forge.Project]*Project) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cfg := r.Config.Get()
	if cfg == r.of {
		return r.forges, r.projects
	}
	forges, projects := map[string]*host{}, map[forge.Project]*Project{}
	for _, f := range cfg.Forges {
		h := r.forges[f.Name]
		if h == nil || h.Kind != f.Kind || h.URL != f.URL || h.Token != f.Token {
			h = r.newHost(f)
		}
		forges[f.Name] = h
		for path := range f.Projects {
			id := forge.Project{Forge: f.Name, Path: path}
			if projects[id] = r.projects[id]; projects[id] == nil || projects[id].host != h {
				projects[id] = &Project{
					Project: id, Registry: r, Dialect: h.client.Dialect(), Repo: h.client.Repo(path), host: h,
					View: view.New(path, func(path string) forge.Reader { return h.client.Repo(path) }, r.Store.Bus.Seen),
				}
			}
		}
	}
	r.of, r.forges, r.projects = cfg, forges, projects
	return forges, projects
}

func (r *Registry) newHost(f config.Forge) *host {
	seconds := r.Metrics.ForgeSeconds.WithLabelValues(f.Name)
	hc := transport.NewClient(transport.Options{Observe: func(method string, status int, took time.Duration) {
		r.Metrics.ForgeRequests.WithLabelValues(f.Name, method, strconv.Itoa(status)).Inc()
		seconds.Observe(took.Seconds())
	}})
	return &host{Forge: f, http: hc, client: r.connect(f, f.Token, hc)}
}

// Client returns minh's own client for a configured forge.
func (r *Registry) Client(name string) (forge.Client, bool) {
	forges, _ := r.current()
	if h := forges[name]; h != nil {
		return h.client, true
	}
	return nil, false
}

// Get returns a configured project. Its path may be in any case.
func (r *Registry) Get(id forge.Project) (*Project, bool) {
	_, projects := r.current()
	p, ok := projects[id]
	if !ok {
		f, _ := r.Config.Get().Forge(id.Forge)
		id.Path, _ = f.Project(id.Path)
		p, ok = projects[id]
	}
	return p, ok
}

// All lists the configured projects by forge and path.
func (r *Registry) All() []*Project {
	_, projects := r.current()
	return slices.SortedFunc(maps.Values(projects), func(a, b *Project) int {
		return cmp.Or(cmp.Compare(a.Forge, b.Forge), cmp.Compare(a.Path, b.Path))
	})
}

// Shows reports whether anything keeps a note current: its project and its author must be switched on.
func (r *Registry) Shows(a ops.Attention) bool {
	cfg := r.Config.Get()
	if a.Rule == "" && !cfg.SelfMaintenance.Enabled || a.Rule != "" && (!cfg.Janitor.Enabled || !cfg.Janitor.Runs(a.Rule)) {
		return false
	}
	return r.has(forge.Project{Forge: a.Forge, Path: a.Repo})
}

func (r *Registry) has(id forge.Project) bool {
	_, ok := r.Get(id)
	return ok
}

// prune rids the store, at most once an hour, of what the configuration has left behind.
func (r *Registry) prune(ctx context.Context) {
	if hour := time.Now().Truncate(time.Hour).Unix(); r.pruned.Swap(hour) == hour {
		return
	}
	if err := r.Store.Prune(ctx, r.has, r.Shows); err != nil && ctx.Err() == nil {
		r.Log.Warn("cannot prune the store", "error", err)
	}
}

// Warn logs an error, but the same message about the same thing only once a minute.
func (r *Registry) Warn(msg string, about fmt.Stringer, err error) {
	if r.throttle.Allow(msg + about.String()) {
		r.Log.Warn(msg, "about", about.String(), "error", err)
	}
}
