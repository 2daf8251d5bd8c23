package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"minh/config"
	"minh/forge"
	"minh/forge/forgetest"
)

// The secrets of every world.
const (
	HookSecret = "test-hook-secret"
	APIToken   = "test-api-token-0123456789abcdef"
)

// World is one project on a forge, and a place for minh to look after it from.
type World struct {
	T    testing.TB
	Host forgetest.Host
	forgetest.Project
	// Proxy stands between minh and the forge. Tests themselves go round it.
	Proxy *forgetest.Proxy
	// Dir holds the config file and the data directory. Shared is a folder that agents may write to.
	Dir, Shared string
	// Binary and Env are what Command runs. ProjectYAML is the project's overrides, as a flow mapping.
	Binary      string
	Env         []string
	ProjectYAML string

	hookURL   string
	deliverTo atomic.Pointer[url.URL]
	intercept atomic.Pointer[Interceptor]
}

// Interceptor decides the fate of a request.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// World makes a project whose webhook delivers to whichever service was started last.
func (r *Rig) World(t testing.TB, host forgetest.Host) *World {
	w := &World{
		T: t, Host: host, Project: host.NewProject(t), Proxy: forgetest.NewProxy(t, host.URL()),
		Dir: t.TempDir(), Shared: t.TempDir(), Binary: r.Binary(t), ProjectYAML: "{}",
	}
	w.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.Dir, "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	forward := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(w.deliverTo.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	relay := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch intercept := w.intercept.Load(); {
		case w.deliverTo.Load() == nil:
			rw.WriteHeader(http.StatusBadGateway)
		case intercept != nil && *intercept != nil:
			(*intercept)(rw, r, forward)
		default:
			forward.ServeHTTP(rw, r)
		}
	}))
	t.Cleanup(relay.Close)
	w.hookURL = relay.URL + "/webhooks/main"
	w.Hook(w.Project)
	return w
}

// Hook makes a project on the same forge deliver to this world.
func (w *World) Hook(p forgetest.Project) {
	if err := p.As(forgetest.Owner).Repo().SetHook(w.T.Context(), w.hookURL, HookSecret); err != nil {
		w.T.Fatal(err)
	}
}

// InterceptDeliveries puts f between the forge's webhook and minh. nil takes it away.
func (w *World) InterceptDeliveries(f Interceptor) { w.intercept.Store(&f) }

// Configure writes minh.yaml: the forge, named main, and then these settings. A running service reloads it.
func (w *World) Configure(settings string, otherProjects ...string) {
	projects := []string{fmt.Sprintf("%q: %s", w.Path(), w.ProjectYAML)}
	for _, path := range otherProjects {
		projects = append(projects, fmt.Sprintf("%q: {}", path))
	}
	text := fmt.Sprintf(`listen: 127.0.0.1:0
data_dir: data
api_token: %s
sandbox: {write_paths: [%q]}
forges:
  - {name: main, kind: %s, url: %q, token: %q, webhook_secret: %s, projects: {%s}}
%s
`, APIToken, w.Shared, w.Host.Kind(), w.Proxy.URL(), w.Host.Token(forgetest.Bot).Reveal(), HookSecret, strings.Join(projects, ", "), settings)
	path := filepath.Join(w.Dir, "minh.yaml")
	if err := errors.Join(os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path)); err != nil {
		w.T.Fatal(err)
	}
}

// Script writes a shell script for a command runner, and returns its path. In it $SHARED is w.Shared.
// Writing it again changes what the next task does.
func (w *World) Script(name, body string) string {
	path := filepath.Join(w.Shared, name)
	text := fmt.Sprintf("#!/bin/sh\nset -eu\nSHARED=%q\n%s\n", w.Shared, body)
	// By another process: a file that this one has open for writing while it forks cannot be run.
	cmd := exec.Command("sh", "-c", `cat >"$0.new" && chmod +x "$0.new" && mv "$0.new" "$0"`, path)
	cmd.Stdin = bytes.NewBufferString(text)
	if out, err := cmd.CombinedOutput(); err != nil {
		w.T.Fatal(err, string(out))
	}
	return path
}

// Command is minh with these arguments, in w.Dir and with w.Env alone.
func (w *World) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(w.T.Context()), w.Binary, args...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	dieWithTests(cmd)
	return cmd
}

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Minh runs a command to its end.
func (w *World) Minh(args ...string) Output {
	var stdout, stderr bytes.Buffer
	cmd := w.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.T.Fatal(err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Forge reads the project as its owner, round the proxy.
func (w *World) Forge() forge.Repo { return w.As(forgetest.Owner).Repo() }

// Ref is a target as the commands take it.
func (w *World) Ref(t forge.Target) string { return w.Path() + w.Short(t) }

// Short is a target as minh's history and tasks name it.
func (w *World) Short(t forge.Target) string {
	return w.Host.Client(w.Host.URL(), config.Secret("")).Dialect().Short(t)
}

// Issue reads an issue.
func (w *World) Issue(n int) forge.Issue { return Must(w.Forge().Issue(w.T.Context(), n))(w.T) }

// MR reads an MR.
func (w *World) MR(n int) forge.MR { return Must(w.Forge().MR(w.T.Context(), n))(w.T) }

// MRs lists the project's MRs in any state, latest change first.
func (w *World) MRs() []forge.MR { return Must(w.Forge().LatestMRs(w.T.Context(), 10_000))(w.T) }

// Comments reads a target's comments.
func (w *World) Comments(on forge.Target) []forge.Comment {
	return Must(w.Forge().Comments(w.T.Context(), on))(w.T)
}
