// Package slacktest is a strict double of one Slack workspace, written from Slack's documentation.
// It refuses what Slack refuses. What Slack would let pass, but no bot of ours should do, fails the test.
package slacktest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"minh/config"
)

// What the workspace starts with.
const (
	BotToken      = "xoxb-double-bot-token"
	AppToken      = "xapp-double-app-token"
	SigningSecret = "double-signing-secret"
	BotUser       = "U0MINH"
	Mention       = "<@" + BotUser + ">"

	Channel      = "C0MINH" // the bot is in this one, and in the next two
	ChannelName  = "minh"
	OtherChannel = "C0OTHER"
	Direct       = "D0DIRECT"
	NotJoined    = "C0NOTJOINED"
	Archived     = "C0ARCHIVED"

	botID    = "B0MINH"
	patience = 60 * time.Second
)

type conversation struct {
	id, name         string
	joined, archived bool
	limiter          *rate.Limiter
}

// Server is the workspace. It is safe for concurrent use.
type Server struct {
	t        testing.TB
	http     *httptest.Server
	channels []*conversation

	mu       sync.Mutex
	scopes   []string
	down     bool
	refusals []string
	clock    int
	calls    map[string]int
	limited  int
	barred   time.Time       // the end of the last Retry-After that Refuse asked for
	parents  map[string]bool // channel and ts of each message that can have a thread
	messages []Message
	app      string
	sockets  []*socket
	unacked  map[string][]byte
}

// New starts a workspace on loopback, which ends with the test.
func New(t testing.TB) *Server {
	s := &Server{
		t: t, calls: map[string]int{}, parents: map[string]bool{}, unacked: map[string][]byte{},
		scopes: []string{"app_mentions:read", "channels:history", "channels:read", "chat:write", "groups:history", "groups:read", "im:history"},
		channels: []*conversation{
			{id: OtherChannel, name: "other", joined: true},
			{id: Channel, name: ChannelName, joined: true},
			{id: Direct, joined: true},
			{id: NotJoined, name: "not-joined"},
			{id: Archived, name: "archived", joined: true, archived: true},
		},
	}
	for _, c := range s.channels {
		c.limiter = rate.NewLimiter(1, 5)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("GET /socket", s.serveSocket)
	s.http = httptest.NewServer(mux)
	t.Cleanup(func() {
		s.SetDown(true)
		s.http.Close()
	})
	return s
}

// Config is the settings for a bot that takes requests over HTTP. For Socket Mode, add AppToken.
func (s *Server) Config() config.Slack {
	return config.Slack{BotToken: BotToken, SigningSecret: SigningSecret, Channel: Channel, APIURL: s.http.URL + "/api"}
}

// SetScopes replaces the bot token's scopes.
func (s *Server) SetScopes(scopes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scopes = scopes
}

// SetDown starts or ends an outage, in which sockets drop and every call gets a 503.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down = down; down {
		for _, c := range s.sockets {
			_ = c.conn.Close()
		}
	}
}

// Refuse answers the next posts with these errors, one each. "ratelimited" is a 429 that asks for one second.
func (s *Server) Refuse(codes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = append(s.refusals, codes...)
}

// Calls counts the calls of a method, such as "chat.postMessage", whatever their answer was.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// Limited counts the posts that came too fast, and got a 429.
func (s *Server) Limited() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limited
}

// Until waits for a condition, and fails the test if it does not come.
func (s *Server) Until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s; the bot has posted %+v", what, s.Messages())
		}
	}
}

// reply is the body of any answer.
type reply struct {
	OK       bool      `json:"ok"`
	Error    string    `json:"error,omitempty"`
	UserID   string    `json:"user_id,omitempty"`
	BotID    string    `json:"bot_id,omitempty"`
	URL      string    `json:"url,omitempty"`
	Channel  string    `json:"channel,omitempty"`
	TS       string    `json:"ts,omitempty"`
	Channels []listing `json:"channels,omitempty"`
	Metadata struct {
		Next string `json:"next_cursor"`
	} `json:"response_metadata"`
}

type listing struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if inBody := r.PostFormValue("token"); inBody != "" {
		token = inBody
	}
	method := r.PathValue("method")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[method]++; s.down {
		http.Error(w, "<html>Service Unavailable</html>", http.StatusServiceUnavailable)
		return
	}
	answer := s.call(method, token, r)
	answer.OK = answer.Error == ""
	w.Header().Set("Content-Type", "application/json")
	if token == BotToken {
		w.Header().Set("X-OAuth-Scopes", strings.Join(s.scopes, ","))
	}
	if answer.Error == "ratelimited" {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) call(method, token string, r *http.Request) reply {
	switch {
	case token == "":
		return reply{Error: "not_authed"}
	case token != BotToken && token != AppToken:
		return reply{Error: "invalid_auth"}
	case (token == AppToken) != (method == "apps.connections.open"):
		return reply{Error: "not_allowed_token_type"}
	}
	switch method {
	case "auth.test":
		return reply{UserID: BotUser, BotID: botID}
	case "apps.connections.open":
		return reply{URL: "ws" + strings.TrimPrefix(s.http.URL, "http") + "/socket?ticket=" + ticket}
	case "users.conversations":
		return s.listJoined(r)
	case "chat.postMessage":
		return s.postMessage(r.PostForm)
	}
	return reply{Error: "unknown_method"}
}

// listJoined gives one channel a page, since Slack may return fewer than were asked for.
func (s *Server) listJoined(r *http.Request) (answer reply) {
	if !slices.Contains(s.scopes, "channels:read") ||
		strings.Contains(r.PostFormValue("types"), "private_channel") && !slices.Contains(s.scopes, "groups:read") {
		return reply{Error: "missing_scope"}
	}
	i, _ := strconv.Atoi(r.PostFormValue("cursor"))
	if i < 0 || i >= len(s.channels) {
		return reply{Error: "invalid_cursor"}
	}
	if c := s.channels[i]; c.joined && c.name != "" && (!c.archived || r.PostFormValue("exclude_archived") != "true") {
		answer.Channels = []listing{{c.id, c.name}}
	}
	if i+1 < len(s.channels) {
		answer.Metadata.Next = strconv.Itoa(i + 1)
	}
	return answer
}

// stamp gives a new message its ts. The caller holds the lock.
func (s *Server) stamp(channel, thread string) string {
	s.clock++
	ts := fmt.Sprintf("1800000000.%06d", s.clock)
	s.parents[channel+" "+ts] = thread == ""
	return ts
}
