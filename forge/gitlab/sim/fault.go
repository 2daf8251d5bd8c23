package sim

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fault makes the next request that matches it go wrong.
type Fault struct {
	Method string // any, if empty
	Path   string // a part of the unescaped path
	Skip   int    // matching requests to let through first
	// Before runs, if it is set, before the request is looked at. It may use the Go API.
	Before func()
	// Status replaces the reply, if it is set. A 429 asks for a wait of one second.
	Status int
	// Done carries the request out even so, as when a proxy gives up on it.
	Done bool
}

// Counts are requests to the REST API.
type Counts struct{ Reads, Writes int }

// Inject adds a fault, which happens once.
func (s *Server) Inject(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
}

// Counts returns the requests so far.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// admit counts a request, and returns the fault that it meets or the zero Fault.
func (s *Server) admit(r *http.Request) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !strings.HasPrefix(r.URL.Path, "/api/"):
	case r.Method == http.MethodGet:
		s.counts.Reads++
	default:
		s.counts.Writes++
	}
	for i, f := range s.faults {
		if f.Method != "" && f.Method != r.Method || !strings.Contains(r.URL.Path, f.Path) {
			continue
		}
		if f.Skip--; f.Skip < 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
			return *f
		}
	}
	return Fault{}
}

func (s *Server) withFaults(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f := s.admit(r)
		if f.Before != nil {
			f.Before()
		}
		w.Header().Set("Date", s.now().Format(http.TimeFormat))
		if f.Status == 0 {
			next.ServeHTTP(w, r)
			return
		}
		if f.Done {
			next.ServeHTTP(lostReply{}, r)
		}
		body := "<html>\n<h1>" + http.StatusText(f.Status) + "</h1>\n</html>"
		if f.Status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
			w.Header().Set("RateLimit-Limit", "60")
			w.Header().Set("RateLimit-Reset", strconv.FormatInt(s.now().Add(time.Second).Unix(), 10))
			body = "Retry later"
		}
		http.Error(w, body, f.Status)
	})
}

type lostReply struct{}

func (lostReply) Header() http.Header         { return http.Header{} }
func (lostReply) Write(b []byte) (int, error) { return len(b), nil }
func (lostReply) WriteHeader(int)             {}
