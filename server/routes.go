package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"minh/server/dashboard"
)

const (
	readyTimeout = 3 * time.Second
	maxSlackBody = 1 << 20

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

func (s *Server) routes() *chi.Mux {
	r := chi.NewRouter()
	r.NotFound(func(w http.ResponseWriter, _ *http.Request) { fail(w, http.StatusNotFound, "no such route") })

	r.Post("/webhooks/{forge}", s.webhooks.ServeHTTP)
	r.Post("/slack/events", s.slack(s.opts.SlackEvents))
	r.Post("/slack/actions", s.slack(s.opts.SlackActions))
	r.Get("/healthz", healthy)
	r.Head("/healthz", healthy)
	r.Get("/readyz", s.ready)
	r.Head("/readyz", s.ready)

	browser := r.With(protect)
	browser.Get("/", s.auth.home)
	browser.Post("/login", s.auth.login)
	browser.Get("/assets/{file}", func(w http.ResponseWriter, r *http.Request) { dashboard.Asset(w, r, param(r, "file")) })

	private := browser.With(s.auth.require)
	private.Get("/events", s.events.ServeHTTP)
	private.Get("/metrics", promhttp.HandlerFor(s.opts.Registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP)
	private.Get("/api/openapi.json", describe)

	a := api{s.opts.Operator, s.opts.Redact}
	operator := private.With(untimed)
	operator.Get("/janitor/history", answer(a, a.history))
	operator.Get("/api/status", answer(a, a.status))
	operator.Get("/api/tasks", answer(a, a.tasks))
	operator.Post("/api/tasks", obey(a, http.StatusOK, a.reportTask))
	operator.Get("/api/tasks/{id}", answer(a, a.task))
	operator.Get("/api/tasks/{id}/logs", answer(a, a.logs))
	operator.Get("/api/explain", answer(a, a.explain))
	operator.Post("/api/sweep", a.sweep)
	operator.Post("/api/preview", obey(a, http.StatusOK, a.preview))
	operator.Post("/api/runs", obey(a, http.StatusAccepted, a.startRun))
	operator.Get("/api/runs/{id}", answer(a, a.run))
	operator.Post("/api/pause", obey(a, http.StatusOK, hold(a.Pause, "Paused.")))
	operator.Post("/api/resume", obey(a, http.StatusOK, hold(a.Resume, "Resumed.")))
	operator.Post("/api/cancel", obey(a, http.StatusOK, order(a.Cancel)))
	operator.Post("/api/retry", obey(a, http.StatusOK, order(a.Retry)))

	r.MethodNotAllowed(func(w http.ResponseWriter, req *http.Request) {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if r.Match(chi.NewRouteContext(), method, req.URL.EscapedPath()) {
				w.Header().Add("Allow", method)
			}
		}
		fail(w, http.StatusMethodNotAllowed, "this route does not take "+req.Method)
	})
	return r
}

// param returns a part of the path, which chi leaves escaped whenever it routes on RawPath.
func param(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	if r.URL.RawPath != "" {
		value, _ = url.PathUnescape(value) // net/http has refused a bad escape
	}
	return value
}

// protect tells browsers to keep a response to this origin, and out of every cache.
func protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// untimed lets the Operator work for as long as its caller waits. The reply sets a deadline of its own.
func untimed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		next.ServeHTTP(w, r)
	})
}

func healthy(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := s.opts.Intake.Ready(ctx); err != nil {
		s.webhooks.unavailable(w, err)
		return
	}
	healthy(w, r)
}

// slack reads the body for next, so that it counts against the memory for unchecked bodies.
func (s *Server) slack(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if next == nil {
			fail(w, http.StatusNotFound, "Slack over HTTP is off")
			return
		}
		body, err := s.bodies.read(r, maxSlackBody)
		if err != nil {
			refuseBody(w, err)
			return
		}
		defer body.release()
		r = r.WithContext(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body.bytes))
		next.ServeHTTP(w, r)
	}
}
