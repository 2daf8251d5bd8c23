package server

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"minh/config"
	"minh/server/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	token    = "s3cret+token/="
	patience = time.Minute
)

// rig is a Server on loopback, with fakes behind it.
type rig struct {
	*Server
	t        testing.TB
	addr     string
	url      string
	operator *operator
	activity *activity
	client   *client.Client
	http     *http.Client
	stop     func()
}

// newRig makes the server but leaves it to be started, so that a test can change its limits.
func newRig(t testing.TB, changes ...func(*Options)) *rig {
	stream := &activity{changed: make(chan struct{})}
	r := &rig{t: t, activity: stream, operator: &operator{activity: stream, answers: idle()}}
	cfg := &config.Config{PublicURL: "http://minh.example.com/ops", Forges: []config.Forge{{Name: "main"}}}
	o := Options{
		Operator: r.operator, Token: token, Config: func() *config.Config { return cfg }, Redact: config.NewRedactor(token).String,
		Intake: intake{}, Activity: stream,
	}
	for _, change := range changes {
		change(&o)
	}
	r.Server = New(o)
	r.events.feed.retry = 5 * time.Millisecond
	return r
}

func start(t testing.TB, changes ...func(*Options)) *rig { return newRig(t, changes...).start() }

func (r *rig) start() *rig {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	r.addr, r.url = l.Addr().String(), "http://"+l.Addr().String()
	r.client = client.New(r.url+"/", token)
	r.http = &http.Client{Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- r.Serve(ctx, l) }()
	r.stop = sync.OnceFunc(func() {
		r.http.CloseIdleConnections()
		cancel()
		if err := <-done; err != nil {
			r.t.Errorf("Serve: %v", err)
		}
	})
	r.t.Cleanup(r.stop)
	<-r.events.feed.started
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type response struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

// request takes "METHOD /path", and headers as names and values in turn. It adds no token.
func (r *rig) request(route, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, strings.NewReader(body))
	must(r.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

func (r *rig) send(req *http.Request) response {
	r.t.Helper()
	resp, err := r.http.Do(req)
	must(r.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(r.t, err)
	return response{resp.StatusCode, resp.Header, resp.Cookies(), string(body)}
}

func (r *rig) anon(route, body string, headers ...string) response {
	r.t.Helper()
	return r.send(r.request(route, body, headers...))
}

func (r *rig) do(route, body string, headers ...string) response {
	r.t.Helper()
	return r.anon(route, body, append(headers, "Authorization", "Bearer "+token)...)
}

func (r response) want(t testing.TB, status int, text string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Errorf("got %d %.300s\nwant %d with %q", r.status, r.body, status, text)
	}
}

func (r *rig) dial() net.Conn {
	conn, err := net.Dial("tcp", r.addr)
	must(r.t, err)
	must(r.t, conn.SetDeadline(time.Now().Add(patience)))
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

func TestStopEndsStreamsAndFinishesRequests(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	r := start(t, withIntake(func(ctx context.Context, _ http.Header, _ []byte) (bool, error) {
		close(entered)
		<-release
		return true, ctx.Err()
	}))
	stream := r.listen("")
	delivered := make(chan response)
	go func() { delivered <- r.anon("POST /webhooks/main", "{}") }()
	<-entered

	go r.stop()
	stream.wantEnd()
	close(release)
	(<-delivered).want(t, http.StatusAccepted, "")
}

func TestServeReportsABrokenListener(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, l.Close())
	if err := newRig(t).Serve(t.Context(), l); err == nil {
		t.Error("got no error")
	}
}

func TestHealthAndReadiness(t *testing.T) {
	start(t).anon("GET /readyz", "").want(t, http.StatusOK, "ok")

	r := start(t, func(o *Options) { o.Intake = intake{ready: errAway} })
	r.anon("GET /healthz", "").want(t, http.StatusOK, "ok")
	got := r.anon("GET /readyz", "")
	got.want(t, http.StatusServiceUnavailable, "cannot be stored")
	if strings.Contains(got.body, "password") {
		t.Errorf("an open route shows the cause: %s", got.body)
	}
}

func TestUnknownRoutes(t *testing.T) {
	r := start(t)
	r.do("GET /api/nothing", "").want(t, http.StatusNotFound, `"error":"no such route"`)
	r.anon("GET /assets/..%2Findex.html", "").want(t, http.StatusBadRequest, "")
	got := r.do("GET /api/pause", "")
	got.want(t, http.StatusMethodNotAllowed, "does not take GET")
	if allow := got.header.Get("Allow"); allow != "POST" {
		t.Errorf("Allow is %q", allow)
	}
}

func TestSlack(t *testing.T) {
	r := start(t, func(o *Options) {
		o.SlackEvents = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	})
	r.anon("POST /slack/events", "challenge").want(t, http.StatusOK, "challenge")
	r.anon("POST /slack/actions", "").want(t, http.StatusNotFound, "off")
	r.declare("/slack/events", maxSlackBody+1).want(t, http.StatusRequestEntityTooLarge, "1 MiB")
}
