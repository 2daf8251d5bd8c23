// Package transport is the HTTP client of every forge adapter. It bounds the time, size and number
// of requests, slows down when asked, and repeats only what is safe to repeat.
package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	timeout      = 30 * time.Second // for one request: queueing, repeats and the body
	perLane      = 8
	perForge     = 64
	maxAttempts  = 3
	backoff      = 100 * time.Millisecond
	shortWait    = 10 * time.Second // a longer Retry-After fails requests rather than keep them waiting
	longestHold  = time.Hour
	maxReply     = 32 << 20
	maxRedirects = 5
	// Below the minute after which many proxies hang up, since a write that meets a dying connection is lost.
	idleTimeout = 50 * time.Second
)

// The errors that come from this package and not from the network.
var (
	// ErrHeld means that nothing was sent.
	ErrHeld     = errors.New("the forge asked for no requests")
	ErrTooLarge = fmt.Errorf("the reply is larger than %d MiB", maxReply>>20)
	ErrRedirect = errors.New("redirect not followed")

	errTimeout = fmt.Errorf("no reply within %s: %w", timeout, context.DeadlineExceeded)
)

// Options are all optional.
type Options struct {
	// Observe is told of each request sent. The status is 0 if no whole reply came.
	Observe func(method string, status int, took time.Duration)
}

// NewClient returns a client that any number of forges can share. A reply's body is already in memory.
func NewClient(o Options) *http.Client {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConns, base.MaxIdleConnsPerHost, base.IdleConnTimeout = 0, perForge, idleTimeout
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: timeout / 2} // else one dead connection fails every request
	return newClient(base, o)
}

func newClient(base http.RoundTripper, o Options) *http.Client {
	if o.Observe == nil {
		o.Observe = func(string, int, time.Duration) {}
	}
	return &http.Client{Transport: &roundTripper{base: base, options: o, gates: map[string]*gate{}}, CheckRedirect: checkRedirect}
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case req.URL.Scheme != first.URL.Scheme || !strings.EqualFold(req.URL.Host, first.URL.Host):
		return fmt.Errorf("%w: it leads to %s://%s, which is not the forge's configured address", ErrRedirect, req.URL.Scheme, req.URL.Host)
	case req.Method != first.Method:
		return fmt.Errorf("%w: it would turn a %s into a %s (has the project moved?)", ErrRedirect, first.Method, req.Method)
	case len(via) > maxRedirects:
		return fmt.Errorf("%w: there were %d before it", ErrRedirect, maxRedirects)
	}
	return nil
}

type roundTripper struct {
	base    http.RoundTripper
	options Options

	mu    sync.Mutex
	gates map[string]*gate
}

func (t *roundTripper) gate(host string) *gate {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gates[host] == nil {
		t.gates[host] = newGate()
	}
	return t.gates[host]
}

// CloseIdleConnections makes the client's method of that name work.
func (t *roundTripper) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

func (t *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := drain(req)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(req.Context(), timeout, errTimeout)
	defer cancel()
	g := t.gate(req.URL.Host)
	for attempt := 1; ; attempt++ {
		var resp *http.Response
		err := g.pass(ctx, func() (err error) {
			if resp, err = t.send(ctx, req, body); err == nil { //nolint:bodyclose // it is in memory
				g.hold(retryAfter(resp))
			}
			return err
		})
		wait := max(g.held(), time.Duration(attempt*attempt)*backoff)
		if attempt == maxAttempts || !repeatable(req, resp, err) || !worthWaiting(ctx, wait) || sleep(ctx, wait) != nil {
			return resp, err
		}
	}
}

// drain keeps a request's body, so that it can be sent again after a 429.
func drain(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close()
	return io.ReadAll(req.Body)
}

func (t *roundTripper) send(ctx context.Context, req *http.Request, body []byte) (*http.Response, error) {
	req = req.Clone(ctx)
	// With one of these headers or GetBody, net/http may send a write again by itself.
	req.Header.Del("Idempotency-Key")
	req.Header.Del("X-Idempotency-Key")
	req.Body, req.GetBody, req.ContentLength = nil, nil, int64(len(body))
	if len(body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	count(ctx, isRead(req))
	start := time.Now()
	resp, err := t.base.RoundTrip(req)
	if err == nil {
		err = buffer(resp)
	}
	if err != nil {
		t.options.Observe(req.Method, 0, time.Since(start))
		return nil, err
	}
	t.options.Observe(req.Method, resp.StatusCode, time.Since(start))
	return resp, nil
}

// buffer reads a reply whole, so that one cut short is an error that no caller can overlook.
func buffer(resp *http.Response) error {
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	if len(body) > maxReply {
		return ErrTooLarge
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

func isRead(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

func repeatable(req *http.Request, resp *http.Response, err error) bool {
	if err != nil {
		return isRead(req) && !errors.Is(err, ErrHeld) && !errors.Is(err, ErrTooLarge)
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests: // it was not carried out
		return true
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return isRead(req)
	}
	return false
}

// retryAfter is how long a reply asks all requests to wait.
func retryAfter(resp *http.Response) time.Duration {
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestHold)
	}
	if at, err := http.ParseTime(value); err == nil {
		now, err := http.ParseTime(resp.Header.Get("Date")) // the forge's clock may differ from ours
		if err != nil {
			now = time.Now()
		}
		return min(at.Sub(now), longestHold)
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		return time.Second
	}
	return 0
}
