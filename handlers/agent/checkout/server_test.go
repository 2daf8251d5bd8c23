package checkout

import (
	"errors"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"minh/forge"
)

const token = "dummy-forge-token"

var project = forge.Project{Forge: "main", Path: "acme/api"}

// world is git http-backend behind a token, a person's clone, and minh's store.
type world struct {
	t           testing.TB
	bare, clone string
	dir         string
	remote      forge.Remote
	store       *Store
	*Mirror
	traffic atomic.Int64 // bytes, in both directions
}

type counter struct {
	http.ResponseWriter
	n *atomic.Int64
}

func (c counter) Write(p []byte) (int, error) {
	c.n.Add(int64(len(p)))
	return c.ResponseWriter.Write(p)
}

func newWorld(t testing.TB, initOptions ...string) *world {
	root := t.TempDir()
	w := &world{t: t, bare: root + "/api.git", clone: root + "/clone", dir: root + "/store"}
	options := strings.Join(initOptions, " ")
	sh(t, root, "git init -q --bare -b main "+options+" api.git && git init -q -b main "+options+" clone")
	w.person(`git remote add origin ../api.git; seq 1 20 >a.txt; mkdir src; seq 100 140 >src/b.go; echo '*.log' >.gitignore`)

	backend := &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=minh"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(rw, "who are you?", http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body) // CGI takes no chunks
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(string(body))), int64(len(body)), nil
		w.traffic.Add(r.ContentLength)
		backend.ServeHTTP(counter{rw, &w.traffic}, r)
	}))
	t.Cleanup(server.Close)
	w.remote = forge.Remote{URL: server.URL + "/api.git", User: "minh", Token: token}
	w.store = must(Open(w.dir))
	w.Mirror = w.store.Mirror(project, w.remote)
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=person", "GIT_COMMITTER_NAME=person", "EMAIL=person@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// person runs a script in the clone, and commits and pushes what it did.
func (w *world) person(script string) string {
	w.t.Helper()
	return sh(w.t, w.clone, script+"\ngit add -A; git commit -qm change; git push -qf origin HEAD; git rev-parse HEAD")
}

// agent runs a script in a fresh tree of main.
func (w *world) agent(script string) *Tree {
	w.t.Helper()
	tree := must(w.Checkout(w.t.Context(), must(w.Fetch(w.t.Context(), "main"))))
	w.t.Cleanup(func() { wantErr(w.t, tree.Remove(), nil) })
	sh(w.t, tree.Dir, script)
	return tree
}

func (w *world) change(script string) Change {
	w.t.Helper()
	return must(w.agent(script).Commit(w.t.Context(), "fixer", "Fix it"))
}

// mr pushes an agent's change to the branch "fix".
func (w *world) mr(script string) forge.MR {
	w.t.Helper()
	c := w.change(script)
	wantErr(w.t, w.Push(w.t.Context(), c.Commit, "fix", ""), nil)
	return forge.MR{Head: c.Commit, Branch: "fix", Base: "main"}
}

func (w *world) replica() *Mirror {
	return must(Open(filepath.Join(w.t.TempDir(), "replica"))).Mirror(project, w.remote)
}

func paths(c Change) string {
	var all []string
	for _, f := range c.Files {
		all = append(all, f.Path)
	}
	return strings.Join(all, " ")
}
