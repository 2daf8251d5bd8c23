package agent

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// loopback is an HTTP server for one attempt.
type loopback struct {
	url    string
	server *http.Server
	cancel context.CancelFunc
	// serving is read-locked by each request, so that close can wait for them.
	serving sync.RWMutex
}

// serveLoopback answers only requests that carry the token, as a bearer token or an API key.
func serveLoopback(token string, handler http.Handler) (*loopback, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for the agent: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	l := &loopback{url: "http://" + listener.Addr().String(), cancel: cancel}
	matches := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1 }
	l.server = &http.Server{
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			l.serving.RLock()
			defer l.serving.RUnlock()
			known := matches(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) || matches(r.Header.Get("X-Api-Key"))
			if !known || ctx.Err() != nil {
				http.Error(w, "this needs the task's token", http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}),
	}
	go func() { _ = l.server.Serve(listener) }()
	return l, nil
}

// close returns once no request is being served.
func (l *loopback) close() {
	l.cancel()
	_ = l.server.Close()
	l.serving.Lock()
	defer l.serving.Unlock()
}
