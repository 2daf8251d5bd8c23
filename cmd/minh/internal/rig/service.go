package rig

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"minh/handlers/ops"
	"minh/rules"
	"minh/server/client"
)

// Service is a running minh serve.
type Service struct {
	*client.Client
	URL string
	Cmd *exec.Cmd

	world  *World
	output output
	exited chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

var listening = regexp.MustCompile(`listening on (http://\S+)\n`)

// Start runs minh serve until the test ends, and sends the webhook's deliveries to it. A failed test prints its log.
func (w *World) Start(args ...string) *Service {
	w.T.Helper()
	s := &Service{Cmd: w.Command(append([]string{"serve"}, args...)...), world: w, exited: make(chan struct{})}
	s.Cmd.Stdout, s.Cmd.Stderr = &s.output, &s.output
	if err := s.Cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	go func() {
		defer close(s.exited)
		_ = s.Cmd.Wait() // Stop checks the status
	}()
	w.T.Cleanup(func() {
		s.Kill()
		if log := s.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			w.T.Error("minh raced or panicked")
		}
		if log := s.Log(); w.T.Failed() {
			w.T.Logf("minh's output:\n%s", log[max(0, len(log)-20_000):])
		}
	})
	Eventually(w.T, "minh listens", func() bool {
		if s.Exited() {
			w.T.Fatal("minh exited at start")
		}
		if m := listening.FindStringSubmatch(s.Log()); m != nil {
			s.URL = m[1]
		}
		return s.URL != ""
	})
	s.Client = client.New(s.URL, APIToken)
	s.TakeDeliveries()
	return s
}

// TakeDeliveries sends the webhook's deliveries to this service.
func (s *Service) TakeDeliveries() { s.world.deliverTo.Store(Must(url.Parse(s.URL))(s.world.T)) }

// Log is all that the service has printed.
func (s *Service) Log() string {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return s.output.text.String()
}

// Exited reports whether the process has ended.
func (s *Service) Exited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// Stop sends SIGTERM, and expects a clean exit.
func (s *Service) Stop() {
	s.world.T.Helper()
	_ = s.Cmd.Process.Signal(syscall.SIGTERM) // one that is gone fails below
	Eventually(s.world.T, "minh exits", s.Exited)
	if code := s.Cmd.ProcessState.ExitCode(); code != 0 {
		s.world.T.Errorf("minh exited with %d", code)
	}
}

// Kill sends SIGKILL, and waits.
func (s *Service) Kill() {
	_ = s.Cmd.Process.Kill() // it may be gone already
	<-s.exited
}

// Get returns the body of a route that takes the token.
func (s *Service) Get(path string) string {
	t := s.world.T
	req := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+path, nil))(t)
	req.Header.Set("Authorization", "Bearer "+APIToken)
	resp := Must(http.DefaultClient.Do(req))(t) //nolint:bodyclose // closed below
	defer resp.Body.Close()
	body := string(Must(io.ReadAll(resp.Body))(t))
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s: %s", path, resp.Status, body)
	}
	return body
}

// State is the service's status.
func (s *Service) State() ops.Status { return Must(s.Status(s.world.T.Context()))(s.world.T) }

// Actions is the whole history, oldest first.
func (s *Service) Actions() []ops.Entry {
	entries := Must(s.History(s.world.T.Context(), ops.HistoryQuery{Limit: ops.MaxLimit}))(s.world.T)
	slices.Reverse(entries)
	return entries
}

// AllTasks lists the tasks of one role, or with none of all, oldest first.
func (s *Service) AllTasks(role rules.Role) []rules.Task {
	tasks := Must(s.Tasks(s.world.T.Context(), ops.TaskQuery{Role: role, Limit: ops.MaxLimit}))(s.world.T)
	slices.Reverse(tasks)
	return tasks
}

// Ended waits until n tasks of a role have ended, and returns all that have.
func (s *Service) Ended(role rules.Role, n int) (tasks []rules.Task) {
	s.world.T.Helper()
	Eventually(s.world.T, "enough "+string(role)+" tasks have ended", func() bool {
		tasks = slices.DeleteFunc(s.AllTasks(role), func(t rules.Task) bool { return t.Status.Active() })
		return len(tasks) >= n
	})
	return tasks
}

// Settle waits until every project has been swept, no consumer is behind, and for a second and a
// half minh has neither written to the forge nor announced anything.
func (s *Service) Settle() {
	s.world.T.Helper()
	var events uint64
	var writes int
	quietSince := time.Now()
	Eventually(s.world.T, "minh settles", func() bool {
		state, err := s.Status(s.world.T.Context())
		if err != nil && !s.Exited() { // a cluster may be holding an election
			return false
		}
		Must(state, err)(s.world.T)
		behind := slices.ContainsFunc(state.Consumers, func(c ops.ConsumerHealth) bool { return c.Lag > 0 })
		unswept := slices.ContainsFunc(state.Projects, func(p ops.ProjectHealth) bool { return p.LastSweep.IsZero() })
		if unswept || state.LastEvent != events || s.world.Proxy.Writes() != writes {
			events, writes, quietSince = state.LastEvent, s.world.Proxy.Writes(), time.Now()
		}
		return !behind && time.Since(quietSince) > 1500*time.Millisecond
	})
}
