// Package sim is a stateful GitLab over HTTP, with real git and webhooks, for tests and the demo.
// It keeps the habits that trip clients up. Its Go API acts with the rights of the account that it
// is given, through the same code as its REST API, and is safe for concurrent use.
package sim

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Tier is an edition and its licence.
type Tier string

// Free is the Community Edition, and Premium the Enterprise Edition with a licence.
const (
	Free    Tier = "free"
	Premium Tier = "premium"
)

// Options describe an instance. Only Dir is required.
type Options struct {
	Dir     string // holds every file; the caller removes it
	Tier    Tier   // Free if empty
	SubPath string // such as "/gitlab"
	// NoTotals leaves the totals out of every list, not only of those past 10,000 rows.
	NoTotals bool
	// CloseDelay is the time from a merge to the closing of its issues; 50 ms if zero.
	CloseDelay time.Duration
	// DisableFailingHooks stops a webhook after four failures in a row, until a test succeeds.
	DisableFailingHooks bool
	// Skew is how far the instance's clock is ahead of the machine's.
	Skew time.Duration
}

// Server is a running instance, on a loopback port.
type Server struct {
	opts    Options
	url     string
	http    *http.Server
	courier *http.Client
	ctx     context.Context
	cancel  context.CancelFunc
	work    sync.WaitGroup

	// mu guards all state, that of projects included. It is let go while git runs.
	mu       sync.Mutex
	lastID   int64
	users    map[string]*user // by name in lower case
	tokens   map[string]*user
	groups   map[string]*group   // by path and by id
	projects map[string]*Project // by path in lower case, by former path and by id
	hooks    []*hook             // of groups and of the system
	onHead   []func(Head)
	faults   []*Fault
	counts   Counts
}

// Start serves an instance that has no account and no project.
func Start(opts Options) (*Server, error) {
	if opts.Dir == "" {
		return nil, errors.New("simulated GitLab: no directory was given")
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, fmt.Errorf("simulated GitLab: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("simulated GitLab: %w", err)
	}
	opts.Dir, opts.CloseDelay = dir, cmp.Or(opts.CloseDelay, 50*time.Millisecond)
	s := &Server{
		opts: opts, url: "http://" + listener.Addr().String() + opts.SubPath, lastID: 100_000,
		users: map[string]*user{}, tokens: map[string]*user{},
		groups: map[string]*group{}, projects: map[string]*Project{},
		courier: &http.Client{
			Timeout:       10 * time.Second,
			Transport:     &http.Transport{MaxConnsPerHost: 8, MaxIdleConnsPerHost: 8},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{Handler: s.handler(), ReadHeaderTimeout: time.Minute}
	s.work.Go(func() { _ = s.http.Serve(listener) }) // it ends only with Close
	return s, nil
}

// URL is the instance's address, with no trailing slash.
func (s *Server) URL() string { return s.url }

// Close stops the instance, and returns once nothing of it is running.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	_ = s.http.Close()
	s.work.Wait()
	s.courier.CloseIdleConnections()
}

func (s *Server) premium() bool { return s.opts.Tier == Premium }

func (s *Server) now() time.Time { return time.Now().Add(s.opts.Skew).UTC() }

// nextID is shared by all records, so that no id is ever a valid iid by luck.
func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// background runs a job without the lock, unless the instance is closing.
func (s *Server) background(delay time.Duration, job func()) {
	if s.ctx.Err() != nil {
		return
	}
	s.work.Go(func() {
		select {
		case <-time.After(delay):
			job()
		case <-s.ctx.Done():
		}
	})
}

// unlocked lets other requests go on during something slow.
func (s *Server) unlocked(slow func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	slow()
}

type user struct {
	id    int64
	name  string
	admin bool
}

// AddUser makes an account unless it exists, and returns a new token for it.
func (s *Server) AddUser(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newToken(s.account(name))
}

// AddAdmin is AddUser for an administrator.
func (s *Server) AddAdmin(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account(name).admin = true
	return s.newToken(s.account(name))
}

// account finds an account or makes it.
func (s *Server) account(name string) *user {
	key := strings.ToLower(name)
	if s.users[key] == nil {
		s.users[key] = &user{id: s.nextID(), name: name}
	}
	return s.users[key]
}

func (s *Server) userByID(id int64) *user {
	for _, u := range s.users {
		if u.id == id {
			return u
		}
	}
	return nil
}

func (s *Server) newToken(u *user) string {
	token := "simulated-" + rand.Text()
	s.tokens[token] = u
	return token
}

// Error is a refusal, with the status that the REST API gives it.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(status int) error {
	return &Error{status, fmt.Sprintf("%d %s", status, http.StatusText(status))}
}

func missing(what string) error { return &Error{http.StatusNotFound, "404 " + what + " Not Found"} }

func invalid(why string) error { return &Error{http.StatusBadRequest, why} }
