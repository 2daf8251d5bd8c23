package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"minh/handlers/ops"
)

// The server's tests call every method against the real server. These meet what else may answer.

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s
}

func says(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestFollowsNoRedirect(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	s := serve(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)
	if _, err := New(s.URL, "token").Status(t.Context()); err == nil || !strings.Contains(err.Error(), "redirects to "+other.URL) {
		t.Errorf("got %v", err)
	}
}

func TestPing(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ops/healthz" || r.Header.Get("Authorization") != "" {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
	})
	c := New(s.URL+"/ops/", "token")
	if err := c.Ping(t.Context()); err != nil {
		t.Error(err)
	}
	s.Close()
	if err := c.Ping(t.Context()); !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
	if err := c.Follow(t.Context(), 0, nil); !errors.Is(err, ErrUnreachable) {
		t.Errorf("Follow: %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := c.Ping(ended); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestOtherAnswers(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"token was refused":      says(401, ""),
		"answered 404 Not Found": says(404, `{"error": "a proxy's own"}`),
		"answered 502":           says(502, "<html>"),
		"no report":              says(200, `{"progress": {}}`),
	} {
		_, err := New(serve(t, handler).URL, "token").Sweep(t.Context(), ops.SweepRequest{})
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ops.ErrNotFound) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := New(serve(t, says(200, "<html>")).URL, "token").Follow(t.Context(), 0, nil); err == nil || !strings.Contains(err.Error(), "not with events") {
		t.Errorf("Follow: %v", err)
	}
}

// Wherever the stream is cut, only whole events come out, and the place is that of the last.
func FuzzCutStream(f *testing.F) {
	f.Add(uint(0), "")
	for cut := range uint(100) {
		f.Add(cut, "x")
	}
	f.Fuzz(func(t *testing.T, cut uint, text string) {
		data := `"` + strings.NewReplacer("\n", "", "\r", "").Replace(text) + `"`
		stream := "id: 10\nretry: 1000\n\nid: 11\nevent: task\ndata: " + data + "\n\n: heartbeat\n\nid: 12\nevent: task\ndata: " + data + "\n\n"
		stream = stream[:min(cut, uint(len(stream)))]
		last := uint64(10)
		f := follower{place: 10, fn: func(e ops.Event) error {
			if last++; e.ID != last || e.Type != ops.TypeTask || string(e.JSON) != data {
				t.Errorf("got %+v", e)
			}
			return nil
		}}
		if err := f.read(strings.NewReader(stream), func() {}); err != nil || f.place != last || int(last-10) != strings.Count(stream, "\"\n\n") {
			t.Errorf("at %d after event %d: %v", f.place, last, err)
		}
	})
}
