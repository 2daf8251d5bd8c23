package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"minh/handlers/ops"
)

// sse reads /events with no help from the client package.
type sse struct {
	t        testing.TB
	body     io.ReadCloser
	lines    *bufio.Reader
	greeting string
}

func (r *rig) listen(lastID string) *sse {
	r.t.Helper()
	resp, err := r.http.Do(r.request("GET /events", "", "Authorization", "Bearer "+token, "Last-Event-ID", lastID))
	must(r.t, err)
	watchdog := time.AfterFunc(5*patience, func() { resp.Body.Close() })
	r.t.Cleanup(func() { watchdog.Stop(); resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		r.t.Fatalf("/events gives %s", resp.Status)
	}
	s := &sse{t: r.t, body: resp.Body, lines: bufio.NewReader(resp.Body)}
	s.greeting = s.frame()
	return s
}

func (s *sse) frame() (text string) {
	for !strings.HasSuffix(text, "\n\n") {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			s.t.Errorf("the stream ended: %v", err)
			return ""
		}
		text += line
	}
	return text
}

func (s *sse) next() (e ops.Event) {
	text := s.frame()
	for strings.HasPrefix(text, ":") {
		text = s.frame()
	}
	head, data, _ := strings.Cut(text, "data: ")
	if _, err := fmt.Sscanf(head, "id: %d\nevent: %s\n", &e.ID, &e.Type); err != nil {
		s.t.Errorf("bad frame %.100q: %v", text, err)
	}
	e.JSON = []byte(strings.TrimSpace(data))
	return e
}

func (s *sse) wantIDs(first, last uint64) {
	s.t.Helper()
	for id := first; id <= last; id++ {
		if got := s.next().ID; got != id {
			s.t.Errorf("got event %d, want %d", got, id)
			return
		}
	}
}

func (s *sse) wantEnd() {
	s.t.Helper()
	if rest, err := io.ReadAll(s.lines); err != nil || strings.Contains(string(rest), "data:") {
		s.t.Errorf("the stream ended with %q, %v", rest, err)
	}
}

func (r *rig) awaitRing(id uint64) {
	eventually(r.t, "the ring has the events", func() bool { return r.events.feed.ring.Load().newest() == id })
}

func TestFrame(t *testing.T) {
	got := encodeFrame(ops.Event{ID: 7, Type: ops.TypeTask, JSON: []byte("{\r\n\"a\": \"b\\n\"}\n")})
	if want := "id: 7\nevent: task\ndata: {\"a\": \"b\\n\"}\n\n"; string(got.text) != want {
		t.Errorf("got %q", got.text)
	}
}

func TestStreamStartsFromNow(t *testing.T) {
	r := start(t)
	r.activity.publishMany(3)
	fresh, fromLostStore := r.listen(""), r.listen("900")
	r.activity.publishMany(2)
	for _, s := range []*sse{fresh, fromLostStore} {
		if !strings.HasPrefix(s.greeting, "id: 3\n") {
			t.Errorf("the greeting %q gives no id to resume from", s.greeting)
		}
		s.wantIDs(4, 5)
	}
}

func TestResumeHasNoGapOrDuplicate(t *testing.T) {
	const before, total = 100, 100 + 2*ringFrames
	r := newRig(t)
	r.activity.publishMany(before)
	r.start()

	var clients sync.WaitGroup
	random := rand.New(rand.NewPCG(1, 2))
	for published := before; published < total; published += ringFrames / 8 {
		after := random.Uint64N(uint64(published) + 1)
		s := r.listen(strconv.FormatUint(after, 10))
		clients.Go(func() { s.wantIDs(after+1, total+1) })
		r.activity.publishMany(ringFrames / 8)
	}
	r.activity.publishMany(1)
	clients.Wait()
	eventually(t, "only the shared consumer is left", func() bool { return r.activity.open.Load() == 1 })
}

func TestThousandClientsShareOneConsumer(t *testing.T) {
	r := start(t)
	r.activity.publishMany(5)
	streams := make([]*sse, 1000)
	for i := range streams {
		streams[i] = r.listen("2")
	}
	r.do("GET /metrics", "").want(t, http.StatusOK, "minh_sse_clients 1000\n")
	r.activity.publishMany(5)
	for _, s := range streams {
		s.wantIDs(3, 10)
		s.body.Close()
	}
	if n := r.activity.follows.Load(); n != 1 {
		t.Errorf("%d consumers", n)
	}
	eventually(t, "all have gone", func() bool { return r.events.clients.Load() == 0 })
}

func TestClientCap(t *testing.T) {
	r := newRig(t)
	r.events.maxClients = 1
	r.start().listen("")
	r.do("GET /events", "").want(t, http.StatusServiceUnavailable, "limit of 1 clients")
}

func TestHeartbeats(t *testing.T) {
	r := newRig(t)
	r.events.heartbeat = 10 * time.Millisecond
	r.activity.last = 50 // all expired
	r.start()
	live, replaying := r.listen(""), r.listen("3")
	for _, s := range []*sse{live, replaying} {
		if got := s.frame(); got != ": heartbeat\n\n" {
			t.Errorf("got %q", got)
		}
	}
	r.activity.publishMany(2)
	live.wantIDs(51, 52)
	replaying.wantIDs(51, 52)
}

func TestQuietStreamEndsCleanly(t *testing.T) {
	r := newRig(t)
	r.events.stall = 2 * time.Second
	s := r.start().listen("")
	time.Sleep(r.events.stall) // until the greeting's deadline has passed
	r.stop()
	s.wantEnd()
}

func TestStalledClientDelaysNobodyAndIsDropped(t *testing.T) {
	r := newRig(t)
	r.events.stall = 3 * time.Second
	r.start()
	fmt.Fprintf(r.dial(), "GET /events HTTP/1.1\r\nHost: minh\r\nAuthorization: Bearer %s\r\n\r\n", token)
	reader := r.listen("")
	eventually(t, "both are connected", func() bool { return r.events.clients.Load() == 2 })

	for id := range uint64(128) { // more than the sockets' buffers hold
		r.activity.publish(ops.TypeNotice, strings.Repeat("x", 128<<10))
		reader.wantIDs(id+1, id+1)
	}
	eventually(t, "the stalled one is dropped", func() bool { return r.events.clients.Load() == 1 })
	r.activity.publishMany(1)
	reader.wantIDs(129, 129)
	if ring := r.events.feed.ring.Load(); ring.size > ringBytes {
		t.Errorf("the ring holds %d bytes", ring.size)
	}
}

func TestStreamOutlastsAnOutage(t *testing.T) {
	r := newRig(t)
	r.activity.away = true
	r.start().do("GET /events", "").want(t, http.StatusServiceUnavailable, "not available")
	r.activity.change(func() { r.activity.away = false })
	eventually(t, "it follows", func() bool { return r.activity.open.Load() == 1 })

	s := r.listen("")
	r.activity.publishMany(2)
	s.wantIDs(1, 2)
	r.activity.change(func() { r.activity.away, r.activity.breaks = true, 1 })
	r.activity.publishMany(2)
	r.activity.change(func() { r.activity.away = false })
	s.wantIDs(3, 4)
}

func TestStoreLostWhileServing(t *testing.T) {
	r := newRig(t)
	r.events.feed.check = 5 * time.Millisecond
	r.start().activity.publishMany(5)
	r.awaitRing(5)
	old := r.listen("")
	r.activity.change(func() { r.activity.events, r.activity.last = nil, 0 })
	old.wantEnd()
	r.awaitRing(0)
	resumed := r.listen("5")
	r.activity.publishMany(2)
	resumed.wantIDs(1, 2)
}

func TestClientFollowResumes(t *testing.T) {
	r := start(t)
	p := newProxy(t, r)
	r.activity.publishMany(3)
	var ids []uint64
	done := errors.New("done")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	err := p.client.Follow(ctx, 1, func(e ops.Event) error {
		if ids = append(ids, e.ID); e.Type != ops.TypeNotice || !strings.HasPrefix(string(e.JSON), `{"type"`) {
			t.Errorf("got %s %s", e.Type, e.JSON)
		}
		switch e.ID {
		case 3:
			p.CloseClientConnections()
			r.activity.publishMany(2)
		case 5:
			return done
		}
		return nil
	})
	if !errors.Is(err, done) || !slices.Equal(ids, []uint64{2, 3, 4, 5}) {
		t.Errorf("got %v, %v", ids, err)
	}
}

// BenchmarkFanOut is the time for one event to reach the last of 1,000 clients in this process.
func BenchmarkFanOut(b *testing.B) {
	r := start(b)
	streams := make([]*sse, 1000)
	for i := range streams {
		streams[i] = r.listen("")
	}
	task, worst := busy().tasks[2], time.Duration(0)
	for b.Loop() {
		began := time.Now()
		r.activity.publish(ops.TypeTask, ops.TaskEvent{Task: task})
		for _, s := range streams {
			s.frame()
		}
		worst = max(worst, time.Since(began))
	}
	b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
}
