package slacktest

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DeliverTo sends events and clicks over HTTP, to /slack/events and /slack/actions below a base URL.
// Until it is called they go over Socket Mode.
func (s *Server) DeliverTo(baseURL string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.app = baseURL
}

// Say posts a person's message, and returns once the bot has acknowledged it.
func (s *Server) Say(user, channel, text string) Message {
	s.t.Helper()
	return s.say(Message{User: user, Channel: channel, Text: text})
}

// Reply is Say in the thread of a message.
func (s *Server) Reply(user string, to Message, text string) Message {
	s.t.Helper()
	return s.say(Message{User: user, Channel: to.Channel, Thread: to.root(), Text: text})
}

func (s *Server) say(m Message) Message {
	s.t.Helper()
	s.mu.Lock()
	m.TS = s.stamp(m.Channel, m.Thread)
	s.mu.Unlock()
	s.Deliver(m)
	return m
}

// Deliver sends a message's events, as Slack does again in a retry. A mention in a channel makes two.
func (s *Server) Deliver(m Message) {
	s.t.Helper()
	s.SendEvent(Event("message", m))
	if strings.Contains(m.Text, Mention) && m.Channel != Direct {
		s.SendEvent(Event("app_mention", m))
	}
}

// Event is the Events API payload for a message, as a "message" or an "app_mention".
func Event(kind string, m Message) []byte {
	event := map[string]string{"type": kind, "user": m.User, "text": m.Text, "channel": m.Channel, "ts": m.TS, "event_ts": m.TS}
	if m.Thread != "" {
		event["thread_ts"] = m.Thread
	}
	if m.User == BotUser {
		event["bot_id"] = botID
	}
	if kind == "message" {
		if event["channel_type"] = "channel"; m.Channel == Direct {
			event["channel_type"] = "im"
		}
	}
	return fmt.Appendf(nil, `{"type":"event_callback","team_id":"T0DOUBLE","event_id":%s,"event":%s}`, encode("Ev"+kind+m.TS), encode(event))
}

// SendEvent delivers any Events API payload, and fails the test unless it is acknowledged.
func (s *Server) SendEvent(payload []byte) {
	s.t.Helper()
	s.deliver("events_api", payload)
}

// Click presses the button with a label, and returns once the bot has acknowledged it.
func (s *Server) Click(user string, m Message, label string) {
	s.t.Helper()
	i := slices.IndexFunc(m.Buttons, func(b Button) bool { return b.Label == label })
	if i < 0 {
		s.t.Fatalf("no button %q on %+v", label, m)
	}
	s.deliver("interactive", fmt.Appendf(nil,
		`{"type":"block_actions","trigger_id":%s,"user":{"id":%s},"channel":{"id":%s},"container":{"type":"message","message_ts":%s},`+
			`"actions":[{"type":"button","block_id":"b","action_id":%s,"value":%s,"action_ts":"%d.000000"}]}`,
		encode(rand.Text()), encode(user), encode(m.Channel), encode(m.TS), encode(m.Buttons[i].Action), encode(m.Buttons[i].Value), time.Now().Unix()))
}

func (s *Server) deliver(kind string, payload []byte) {
	s.t.Helper()
	s.mu.Lock()
	app := s.app
	s.mu.Unlock()
	if app == "" {
		s.overSocket(kind, payload)
	} else if err := overHTTP(app, kind, payload); err != nil {
		s.t.Errorf("slacktest: deliver %s: %v", payload, err)
	}
}

// echo sends the bot its own post, as Slack does. The caller holds the lock.
func (s *Server) echo(m Message) {
	payload := Event("message", m)
	if app := s.app; app != "" {
		go func() { _ = overHTTP(app, "events_api", payload) }() // the bot may have stopped by now
		return
	}
	s.push("events_api", payload)
}

func overHTTP(app, kind string, body []byte) error {
	path, contentType := "/slack/events", "application/json"
	if kind == "interactive" {
		path, contentType = "/slack/actions", "application/x-www-form-urlencoded"
		body = []byte(url.Values{"payload": {string(body)}}.Encode())
	}
	req, err := http.NewRequest(http.MethodPost, app+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header, req.Close = Sign(SigningSecret, time.Now(), body), true
	req.Header.Set("Content-Type", contentType)
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the bot answered %s", resp.Status)
	}
	return nil
}

// Sign returns the headers with which Slack would sign a body at a time.
func Sign(secret string, at time.Time, body []byte) http.Header {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "v0:%s:%s", timestamp, body)
	return http.Header{"X-Slack-Request-Timestamp": {timestamp}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))}}
}

func encode[T string | map[string]string](v T) []byte {
	data, _ := json.Marshal(v) // strings always encode
	return data
}
