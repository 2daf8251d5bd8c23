package server

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"minh/forge"
	"minh/handlers/ops"
)

func withIntake(deliver func(context.Context, http.Header, []byte) (bool, error)) func(*Options) {
	return func(o *Options) { o.Intake = intake{deliver: deliver} }
}

// declare announces a body and sends none of it, so an answer proves that none was needed.
func (r *rig) declare(path string, size int) response {
	conn := r.dial()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: minh\r\nContent-Length: %d\r\n\r\n", path, size)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(r.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(r.t, err)
	return response{status: resp.StatusCode, body: string(body)}
}

func TestDeliveryOutcomes(t *testing.T) {
	failures := map[string]error{
		"forged": fmt.Errorf("decode: %w", forge.ErrBadSignature), "cut": fmt.Errorf("%w: cut short", forge.ErrMalformed),
		"away": errAway, "removed": ops.ErrNotFound,
	}
	r := start(t, withIntake(func(_ context.Context, h http.Header, body []byte) (bool, error) {
		return h.Get("X-Gitea-Event") == "issues", failures[string(body)]
	}))
	r.anon("POST /webhooks/main", "{}", "X-Gitea-Event", "issues").want(t, http.StatusAccepted, "")
	r.anon("POST /webhooks/main", "{}", "X-Gitea-Event", "star").want(t, http.StatusNoContent, "")
	r.anon("POST /webhooks/main", "forged").want(t, http.StatusUnauthorized, "webhook_secret")
	r.anon("POST /webhooks/main", "cut").want(t, http.StatusBadRequest, "cut short")
	r.anon("POST /webhooks/main", "away").want(t, http.StatusServiceUnavailable, "log says why")
	r.anon("POST /webhooks/main", "removed").want(t, http.StatusNotFound, "no forge")
	r.anon("POST /webhooks/stranger", "{}").want(t, http.StatusNotFound, "no forge")
	r.declare("/webhooks/main", maxDelivery+1).want(t, http.StatusRequestEntityTooLarge, "25 MiB")
	r.declare("/webhooks/stranger", maxDelivery+1).want(t, http.StatusNotFound, "")

	metrics := r.do("GET /metrics", "")
	for _, outcome := range []string{"stored", "ignored", "bad_signature", "malformed", "too_large", "unavailable"} {
		metrics.want(t, http.StatusOK, fmt.Sprintf("minh_deliveries_total{forge=\"main\",outcome=%q} 1\n", outcome))
	}
	if n := strings.Count(metrics.body, "minh_deliveries_total{"); n != 6 {
		t.Errorf("%d series, want 6:\n%s", n, metrics.body)
	}
}

func TestDeliveryOutlivesItsSender(t *testing.T) {
	r := newRig(t, withIntake(func(ctx context.Context, _ http.Header, _ []byte) (bool, error) { return true, ctx.Err() }))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	w := httptest.NewRecorder()
	r.routes().ServeHTTP(w, httptest.NewRequestWithContext(gone, http.MethodPost, "/webhooks/main", strings.NewReader("{}")))
	if w.Code != http.StatusAccepted {
		t.Errorf("got %d", w.Code)
	}
}

// chunked hides the length, as a streamed upload does.
func chunked(body io.Reader) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/", struct{ io.Reader }{body})
}

func TestBodiesAreReadWhole(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	b := newBodies()
	for _, size := range []int{0, 1, pooledSize - 1, pooledSize, pooledSize + 1, 4 * pooledSize, 1e6, maxDelivery} {
		want := make([]byte, size)
		_, _ = random.Read(want)
		got, err := b.read(chunked(iotest.HalfReader(bytes.NewReader(want))), maxDelivery)
		must(t, err)
		if !bytes.Equal(got.bytes, want) {
			t.Errorf("a body of %d bytes came out changed", size)
		}
		got.release()
	}
	_, err := b.read(chunked(random), maxDelivery)
	if _, ok := errors.AsType[*http.MaxBytesError](err); !ok {
		t.Errorf("an endless body: %v", err)
	}
	if _, err := b.read(chunked(iotest.ErrReader(io.ErrUnexpectedEOF)), maxDelivery); err == nil {
		t.Error("a cut body was taken")
	}
	if held := b.held.Load(); held != 0 {
		t.Errorf("%d bytes are still charged", held)
	}
}

func TestLargeBodiesLeaveRoomForSmallOnes(t *testing.T) {
	r := start(t)
	large := strings.Repeat("x", 2*pooledSize)
	r.bodies.held.Store(largeBodyMemory)
	r.anon("POST /webhooks/main", "{}").want(t, http.StatusAccepted, "")
	r.anon("POST /webhooks/main", large).want(t, http.StatusServiceUnavailable, "too many")
	eventually(t, "the memory is given back", func() bool { return r.bodies.held.CompareAndSwap(largeBodyMemory, bodyMemory) })
	r.anon("POST /webhooks/main", "{}").want(t, http.StatusServiceUnavailable, "too many")
	r.bodies.held.Store(0)
	r.anon("POST /webhooks/main", large).want(t, http.StatusAccepted, "")
}

func TestDeclaredLengthClaimsNoMemory(t *testing.T) {
	r := start(t)
	conn := r.dial()
	fmt.Fprintf(conn, "POST /webhooks/main HTTP/1.1\r\nHost: minh\r\nContent-Length: %d\r\n\r\n{", maxDelivery)
	eventually(t, "one buffer is held", func() bool { return r.bodies.held.Load() == pooledSize })
	must(t, conn.Close())
	eventually(t, "it is released", func() bool { return r.bodies.held.Load() == 0 })
}

// BenchmarkWebhook is the server's own share of a delivery: routing, reading and counting.
func BenchmarkWebhook(b *testing.B) {
	routes := newRig(b).routes()
	payload := bytes.Repeat([]byte("x"), 5<<10)
	body := bytes.NewReader(payload)
	req, w := httptest.NewRequest(http.MethodPost, "/webhooks/main", body), httptest.NewRecorder()
	b.ReportAllocs()
	for b.Loop() {
		body.Reset(payload)
		routes.ServeHTTP(w, req)
	}
}
