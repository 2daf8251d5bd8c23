package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"time"

	"minh/forge"
	"minh/forge/forgetest"
)

// saboteur stands between minh and the forge.
type saboteur struct {
	*trial
	dice *dice
	seen tally // writes by kind
}

func newSaboteur(x *trial) *saboteur { return &saboteur{trial: x, dice: newDice(1)} }

// fault is what becomes of one request.
type fault string

const (
	none       fault = ""
	killBefore fault = "kill before"
	killAfter  fault = "kill after"
	lostReply  fault = "lost reply"
	badGateway fault = "502 after the write"
	hang       fault = "hang"
	forbidden  fault = "403"
	tooMany    fault = "429"
	broken     fault = "500"
)

// choose takes each kind of write through the three worst faults, again and again. The rest is luck.
func (s *saboteur) choose(write string) fault {
	if !s.stormy.Load() {
		return none
	}
	const cycle = 40
	faults, odds := []fault{forbidden, tooMany, broken, broken, hang, lostReply}, 100
	if write != "" {
		// By what has happened, since a dead process's last request may use up a turn.
		round := s.seen.add(write) / cycle
		switch {
		case !s.killing.Load():
		case s.counts.of("killed before "+write) <= round:
			return killBefore
		case s.counts.of("killed after "+write) <= round:
			return killAfter
		case s.seen.of("lost "+write) <= round:
			s.seen.add("lost " + write)
			return lostReply
		}
		faults, odds = append(faults, lostReply, badGateway), 10
	}
	if s.dice.roll(odds) > 0 {
		return none
	}
	return faults[s.dice.roll(len(faults))]
}

func (s *saboteur) intercept(w http.ResponseWriter, r *http.Request, next http.Handler) {
	body, _ := io.ReadAll(r.Body) // it is in memory
	r.Body = io.NopCloser(bytes.NewReader(body))
	write := kindOfWrite(r, body)
	f := s.choose(write)
	if f != none {
		s.journal.Info("fault", "fault", f, "write", write, "request", r.Method+" "+r.URL.RequestURI())
		s.counts.add(string(f))
	}
	switch f {
	case killBefore:
		s.kill("before " + write)
		panic(http.ErrAbortHandler)
	case hang:
		select {
		case <-r.Context().Done():
		case <-time.After(s.dice.upTo(longestHang())):
		}
		panic(http.ErrAbortHandler)
	case forbidden, tooMany, broken:
		status, _ := strconv.Atoi(string(f))
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"message": "sabotage"}`, status)
		return
	}
	if write == "" && f == none {
		next.ServeHTTP(w, r)
		return
	}

	reply := s.carryOut(r, body, write, next)
	switch f {
	case killAfter:
		s.kill("after " + write)
		panic(http.ErrAbortHandler)
	case lostReply:
		panic(http.ErrAbortHandler)
	case badGateway:
		w.WriteHeader(http.StatusBadGateway)
	default:
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // minh may be dead
	}
}

// longestHang is past minh's own deadline only in the soak.
func longestHang() time.Duration {
	if *soak {
		return 45 * time.Second
	}
	return 2 * time.Second
}

// carryOut has the forge finish a request, whatever becomes of minh.
func (s *saboteur) carryOut(r *http.Request, body []byte, write string, next http.Handler) *httptest.ResponseRecorder {
	s.landing.RLock()
	defer s.landing.RUnlock()
	if r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	reply := httptest.NewRecorder()
	next.ServeHTTP(reply, r.WithContext(ctx))
	if write != "" {
		s.journal.Info("write", "write", write, "request", r.Method+" "+r.URL.Path, "status", reply.Code)
		s.counts.add("writes")
	}
	var comment struct{ Body string }
	if m := commentPath.FindStringSubmatch(r.URL.Path); m != nil && reply.Code == http.StatusCreated && json.Unmarshal(body, &comment) == nil {
		on := forge.Target{Kind: forge.KindIssue}
		if on.Number, _ = strconv.Atoi(m[2]); m[1] == "merge_requests" {
			on.Kind = forge.KindMR
		}
		s.parrot(on, comment.Body)
	}
	return reply
}

var (
	commentPath = regexp.MustCompile(`/(issues|merge_requests)/(\d+)/(?:comments|notes)$`)
	markerKind  = regexp.MustCompile(`minh:(status|gate|rejected|janitor|answer)`)
)

// kindsOfWrite are those that a whole round of stories makes on either forge.
func kindsOfWrite() []string {
	return []string{
		"push", "open MR", "merge", "close", "file issue", "add label", "remove label", "assignees", "edit comment",
		"status comment", "gate comment", "rejected comment", "janitor comment", "answer comment",
	}
}

// kindOfWrite is empty for a read.
func kindOfWrite(r *http.Request, body []byte) string {
	path := r.URL.Path
	has := func(text string) bool { return bytes.Contains(body, []byte(text)) }
	switch git := !strings.Contains(path, "/api/"); {
	case !(forgetest.Request{Method: r.Method, Path: path, Git: git}).IsWrite():
		return ""
	case git:
		return "push"
	case commentPath.MatchString(path) && markerKind.Match(body):
		return string(markerKind.FindSubmatch(body)[1]) + " comment"
	case strings.Contains(path, "/comments/") || strings.Contains(path, "/notes/"):
		return "edit comment"
	case strings.HasSuffix(path, "/merge"):
		return "merge"
	case strings.HasSuffix(path, "/pulls") || strings.HasSuffix(path, "/merge_requests"):
		return "open MR"
	case strings.HasSuffix(path, "/issues"):
		return "file issue"
	case has("remove_labels") || strings.Contains(path, "/labels/"):
		return "remove label"
	case has("add_labels") || strings.Contains(path, "/issues/") && strings.HasSuffix(path, "/labels"):
		return "add label"
	case has(`"close`):
		return "close"
	case has("assignee"):
		return "assignees"
	}
	return "other"
}
