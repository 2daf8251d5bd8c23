package forgetest

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Request is one that reached a Proxy.
type Request struct {
	Method string
	Path   string // escaped, as it was sent
	Query  string
	Body   string // empty for git
	Git    bool
}

func (r Request) String() string {
	return strings.TrimSuffix(r.Method+" "+r.Path+"?"+r.Query, "?")
}

// IsRead reports whether it reads through the API.
func (r Request) IsRead() bool {
	return !r.Git && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

// IsWrite reports whether it writes through the API or is a git push.
func (r Request) IsWrite() bool {
	if r.Git {
		return strings.HasSuffix(r.Path, "/git-receive-pack")
	}
	return !r.IsRead()
}

// Proxy stands in front of a forge, to count requests or to break them.
type Proxy struct {
	url string

	mu        sync.Mutex
	requests  []Request
	intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

// NewProxy serves a forge's API and git until the test ends.
func NewProxy(t testing.TB, upstreamURL string) *Proxy {
	t.Helper()
	upstream, err := url.Parse(upstreamURL)
	if err != nil {
		t.Fatal(err)
	}
	connections := &http.Transport{MaxIdleConnsPerHost: 64}
	next := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport: connections,
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	p := &Proxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, next) }))
	p.url = server.URL
	t.Cleanup(func() {
		_ = server.Config.Close() // ends the requests that an interceptor left hanging
		server.Close()
		connections.CloseIdleConnections()
	})
	return p
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	// Until the body is read, the server does not notice a client that has left.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	seen := Request{Method: r.Method, Path: r.URL.EscapedPath(), Query: r.URL.RawQuery, Git: isGit(r.URL.Path)}
	if !seen.Git {
		seen.Body = string(body)
	}
	p.mu.Lock()
	p.requests = append(p.requests, seen)
	intercept := p.intercept
	p.mu.Unlock()
	if intercept == nil {
		next.ServeHTTP(w, r)
		return
	}
	intercept(w, r, next)
}

func isGit(path string) bool {
	return strings.HasSuffix(path, "/info/refs") || strings.HasSuffix(path, "/git-upload-pack") || strings.HasSuffix(path, "/git-receive-pack")
}

// URL is the forge's address as seen through the proxy.
func (p *Proxy) URL() string { return p.url }

// Requests lists those since the last Reset, intercepted ones too.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Reads counts API reads. A git fetch is not one.
func (p *Proxy) Reads() int { return p.count(Request.IsRead) }

// Writes counts API writes and git pushes.
func (p *Proxy) Writes() int { return p.count(Request.IsWrite) }

func (p *Proxy) count(is func(Request) bool) int {
	return len(slices.DeleteFunc(p.Requests(), func(r Request) bool { return !is(r) }))
}

// Reset forgets the requests so far. The interceptor stays.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// Intercept hands each later request to f, and nil ends that. To lose a reply, f calls next with an
// httptest.ResponseRecorder and then panics with http.ErrAbortHandler; to hang, it waits for r.Context().
func (p *Proxy) Intercept(f func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = f
}
