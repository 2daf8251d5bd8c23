package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// network stands in for the wire, so that tests run on a fake clock.
type network func(*http.Request) (*http.Response, error)

func (n network) RoundTrip(r *http.Request) (*http.Response, error) { return n(r) }

// reply has the status, and a network error for 0.
func reply(status int, header ...string) (*http.Response, error) {
	if status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
	for pair := range slices.Chunk(header, 2) {
		resp.Header.Set(pair[0], pair[1])
	}
	return resp, nil
}

func do(ctx context.Context, c *http.Client, method, url, body string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Idempotency-Key", "tempts net/http to repeat")
	resp, err := c.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func get(ctx context.Context, c *http.Client, url string) (int, error) {
	return do(ctx, c, http.MethodGet, url, "")
}

func TestRepeatsOnlyWhatIsSafe(t *testing.T) {
	for _, c := range []struct {
		method  string
		replies []int // all of which are asked for
	}{
		{"GET", []int{0, 502, 200}}, {"GET", []int{503, 504, 503}}, {"GET", []int{0, 0, 0}}, {"GET", []int{500}}, {"GET", []int{404}},
		{"POST", []int{0}}, {"POST", []int{502}}, {"PUT", []int{503}}, {"DELETE", []int{504}}, {"PATCH", []int{0}},
		{"POST", []int{429, 201}}, {"POST", []int{429, 0}}, {"PUT", []int{429, 429, 429}},
	} {
		t.Run(fmt.Sprint(c.method, c.replies), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var observed []int
				client := newClient(network(func(r *http.Request) (*http.Response, error) {
					if body, _ := io.ReadAll(r.Body); string(body) != "body" {
						t.Errorf("sent %q", body)
					}
					return reply(append(c.replies, 200)[len(observed)])
				}), Options{Observe: func(_ string, status int, _ time.Duration) { observed = append(observed, status) }})
				status, _ := do(t.Context(), client, c.method, "http://forge.test", "body")
				if !slices.Equal(observed, c.replies) || status != c.replies[len(c.replies)-1] {
					t.Errorf("got %d after %v", status, observed)
				}
			})
		})
	}
}

func TestRetryAfterHoldsTheWholeForge(t *testing.T) {
	for _, c := range []struct {
		status int
		header []string
		hold   time.Duration
	}{
		{429, []string{"Retry-After", "3"}, 3 * time.Second},
		{503, []string{"Retry-After", "3"}, 3 * time.Second},
		{429, []string{"Retry-After", "soon"}, time.Second},
		{429, []string{"Retry-After", "120"}, 2 * time.Minute},
		{429, []string{"Retry-After", "999999999"}, longestHold},
		{429, []string{"Retry-After", "Sat, 02 Jan 2027 10:00:05 GMT", "Date", "Sat, 02 Jan 2027 10:00:00 GMT"}, 5 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, ctx := time.Now(), t.Context()
			var limited atomic.Bool
			client := newClient(network(func(r *http.Request) (*http.Response, error) {
				if !limited.Swap(true) {
					return reply(c.status, c.header...)
				}
				if r.URL.Host == "forge.test" && time.Since(start) != c.hold {
					t.Errorf("%v: a request went out after %s", c, time.Since(start))
				}
				return reply(200)
			}), Options{})
			first := make(chan int, 1)
			go func() { status, _ := get(ctx, client, "http://forge.test"); first <- status }()
			synctest.Wait()
			if _, err := get(ctx, client, "http://other.test"); err != nil || time.Since(start) > 0 {
				t.Errorf("%v: another forge was held: %v", c, err)
			}
			_, err := get(WithLane(ctx, "b"), client, "http://forge.test")
			want := 200
			if c.hold > shortWait {
				if want = c.status; !errors.Is(err, ErrHeld) || time.Since(start) > 0 {
					t.Errorf("%v: got %v after %s", c, err, time.Since(start))
				}
				time.Sleep(c.hold)
				_, err = get(ctx, client, "http://forge.test")
			}
			if status := <-first; err != nil || status != want {
				t.Errorf("%v: got %d, and then %v", c, status, err)
			}
		})
	}
}

func TestHangingProjectsTakeOnlyTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hanging atomic.Int64
		client := newClient(network(func(r *http.Request) (*http.Response, error) {
			if r.URL.Path != "/hang" {
				return reply(200)
			}
			hanging.Add(1)
			<-r.Context().Done()
			return nil, context.Cause(r.Context())
		}), Options{})
		var all sync.WaitGroup
		start := time.Now()
		hang := func(projects int, want int64) {
			for i := range projects * 2 * perLane {
				all.Go(func() {
					_, err := get(WithLane(t.Context(), strconv.Itoa(i%projects)), client, "http://forge.test/hang")
					if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != timeout {
						t.Errorf("got %v after %s", err, time.Since(start))
					}
				})
			}
			if synctest.Wait(); hanging.Load() != want {
				t.Errorf("%d projects have %d requests out, want %d", projects, hanging.Load(), want)
			}
		}
		hang(5, 5*perLane)
		if _, err := get(WithLane(t.Context(), "healthy"), client, "http://forge.test"); err != nil || time.Since(start) > 0 {
			t.Errorf("a healthy project waited %s: %v", time.Since(start), err)
		}
		hang(20, perForge)
		all.Wait()
	})
}

func TestDeadlineCoversTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(network(func(r *http.Request) (*http.Response, error) {
			body, w := io.Pipe()
			context.AfterFunc(r.Context(), func() { w.CloseWithError(context.Cause(r.Context())) })
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		}), Options{})
		if _, err := get(t.Context(), client, "http://forge.test"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestNestedCountersAllCount(t *testing.T) {
	client := newClient(network(func(*http.Request) (*http.Response, error) { return reply(200) }), Options{})
	var outer, left, right Counter
	ctx := WithCounter(t.Context(), &outer)
	leftCtx, rightCtx := WithCounter(ctx, &left), WithCounter(ctx, &right)
	_, _ = get(leftCtx, client, "http://forge.test")
	_, _ = do(rightCtx, client, http.MethodPost, "http://forge.test", "")
	for counter, want := range map[*Counter][2]int64{&outer: {1, 1}, &left: {1, 0}, &right: {0, 1}} {
		if got := [2]int64{counter.Reads.Load(), counter.Writes.Load()}; got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestRedirects(t *testing.T) {
	for _, c := range []struct {
		method   string
		status   int
		to       string
		followed bool
	}{
		{"GET", 301, "/new", true}, {"POST", 307, "/new", true}, {"PUT", 308, "https://forge.test/new", true},
		{"POST", 301, "/new", false}, {"PATCH", 302, "/new", false}, {"DELETE", 303, "/new", false}, {"GET", 302, "/old", false},
		{"GET", 302, "http://forge.test/new", false}, {"GET", 302, "https://sub.forge.test/new", false}, {"GET", 307, "https://forge.test:8443/new", false},
	} {
		followed := false
		client := newClient(network(func(r *http.Request) (*http.Response, error) {
			if followed = r.URL.Path == "/new"; followed {
				return reply(200)
			}
			return reply(c.status, "Location", c.to)
		}), Options{})
		if _, err := do(t.Context(), client, c.method, "https://forge.test/old", "body"); followed != c.followed || errors.Is(err, ErrRedirect) == followed {
			t.Errorf("%v: followed is %t: %v", c, followed, err)
		}
	}
}

func TestOnARealConnection(t *testing.T) {
	var connections, requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/cut":
			w.Header().Set("Content-Length", "10")
		case "/huge":
			_, _ = w.Write(make([]byte, maxReply))
		}
		_, _ = io.WriteString(w, "{}")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client := NewClient(Options{})
	defer client.CloseIdleConnections()

	for range 20 {
		if _, err := get(t.Context(), client, server.URL); err != nil {
			t.Fatal(err)
		}
	}
	if connections.Load() != 1 {
		t.Errorf("20 requests in a row took %d connections", connections.Load())
	}
	for _, c := range []struct {
		method, path string
		want         error
		requests     int64
	}{{"POST", "/drop", io.EOF, 1}, {"GET", "/cut", io.ErrUnexpectedEOF, maxAttempts}, {"GET", "/huge", ErrTooLarge, 1}} {
		requests.Store(0)
		if _, err := do(t.Context(), client, c.method, server.URL+c.path, ""); !errors.Is(err, c.want) || requests.Load() != c.requests {
			t.Errorf("%s: got %v after %d requests", c.path, err, requests.Load())
		}
	}
}
