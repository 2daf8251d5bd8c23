package slacktest

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Message is something said in the workspace.
type Message struct {
	Channel, TS string
	Thread      string // the parent's ts, if it is a reply
	User, Text  string
	// Sections are the texts of its blocks, which people see in place of Text.
	Sections []string
	Buttons  []Button
	// Pings are the mentions in it that would have notified somebody.
	Pings []string
}

// Button is one of a message's buttons.
type Button struct{ Label, Action, Value string }

// Messages is all that the bot has posted, oldest first.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Containing is the bot's messages that hold a text.
func (s *Server) Containing(text string) []Message {
	return slices.DeleteFunc(s.Messages(), func(m Message) bool { return !strings.Contains(m.Text, text) })
}

// WaitFor returns the bot's first message that holds a text.
func (s *Server) WaitFor(text string) Message {
	s.t.Helper()
	s.Until("a message with "+text, func() bool { return len(s.Containing(text)) > 0 })
	return s.Containing(text)[0]
}

// WaitAfter returns the bot's first message that holds a text, is later than m and is in m's thread.
func (s *Server) WaitAfter(m Message, text string) (found Message) {
	s.t.Helper()
	s.Until("a reply to "+m.TS+" with "+text, func() bool {
		for _, found = range s.Containing(text) {
			if found.Channel == m.Channel && found.Thread == m.root() && found.TS > m.TS {
				return true
			}
		}
		return false
	})
	return found
}

// Pings is every mention by the bot that would have notified somebody.
func (s *Server) Pings() (pings []string) {
	for _, m := range s.Messages() {
		pings = append(pings, m.Pings...)
	}
	return pings
}

func (m Message) root() string {
	if m.Thread != "" {
		return m.Thread
	}
	return m.TS
}

var (
	encodedMention = regexp.MustCompile(`<(?:@|!(?:channel|here|everyone|subteam))[^>]*>`)
	bareMention    = regexp.MustCompile(`\B@\w+`)
)

func (s *Server) postMessage(form url.Values) reply {
	if !slices.Contains(s.scopes, "chat:write") {
		return reply{Error: "missing_scope"}
	}
	if len(s.refusals) > 0 {
		code := s.refusals[0]
		if s.refusals = s.refusals[1:]; code == "ratelimited" {
			s.barred = time.Now().Add(time.Second)
		}
		return reply{Error: code}
	}
	i := slices.IndexFunc(s.channels, func(c *conversation) bool {
		return c.id == form.Get("channel") || c.name != "" && c.name == strings.TrimPrefix(form.Get("channel"), "#")
	})
	if i < 0 {
		return reply{Error: "channel_not_found"}
	}
	c := s.channels[i]
	m := Message{Channel: c.id, Thread: form.Get("thread_ts"), User: BotUser, Text: form.Get("text")}
	switch {
	case c.archived:
		return reply{Error: "is_archived"}
	case !c.joined:
		return reply{Error: "not_in_channel"}
	case m.Text == "" && !form.Has("blocks"):
		return reply{Error: "no_text"}
	case form.Has("blocks") && !m.readBlocks(form.Get("blocks")):
		return reply{Error: "invalid_blocks"}
	case time.Now().Before(s.barred) || !c.limiter.Allow():
		s.limited++
		return reply{Error: "ratelimited"}
	}
	m.notePings(m.Text, form.Get("link_names") == "1" || form.Get("link_names") == "true" || form.Get("parse") == "full")
	if n := utf8.RuneCountInString(m.Text); n > 4000 || !utf8.ValidString(m.Text) {
		s.t.Errorf("slacktest: a text of %d characters is over 4,000, or is not UTF-8", n)
	}
	if m.Thread != "" && !s.parents[m.Channel+" "+m.Thread] {
		s.t.Errorf("slacktest: thread_ts %s is not that of a parent message in %s", m.Thread, m.Channel)
	}
	if form.Get("unfurl_links") != "false" || form.Get("unfurl_media") != "false" {
		s.t.Errorf("slacktest: Slack would fetch the links in %q", m.Text)
	}
	m.TS = s.stamp(m.Channel, m.Thread)
	s.messages = append(s.messages, m)
	s.echo(m)
	return reply{Channel: m.Channel, TS: m.TS}
}

func (m *Message) notePings(text string, bare bool) {
	m.Pings = append(m.Pings, encodedMention.FindAllString(text, -1)...)
	if bare {
		m.Pings = append(m.Pings, bareMention.FindAllString(encodedMention.ReplaceAllString(text, " "), -1)...)
	}
}

type textObject struct {
	Type, Text string
	Verbatim   bool
}

func within(text string, least, most int) bool {
	n := utf8.RuneCountInString(text)
	return n >= least && n <= most
}

// readBlocks reports whether the blocks are valid. It knows sections, and rows of buttons.
func (m *Message) readBlocks(encoded string) bool {
	var blocks []struct {
		Type     string
		Text     textObject
		Elements []struct {
			Type, Value string
			Text        textObject
			Action      string `json:"action_id"`
		}
	}
	if json.Unmarshal([]byte(encoded), &blocks) != nil || len(blocks) > 50 {
		return false
	}
	for _, b := range blocks {
		switch markup := b.Text.Type == "mrkdwn"; {
		case b.Type == "section" && (markup || b.Text.Type == "plain_text") && within(b.Text.Text, 1, 3000):
			if m.Sections = append(m.Sections, b.Text.Text); markup {
				m.notePings(b.Text.Text, !b.Text.Verbatim)
			}
		case b.Type == "actions" && len(b.Elements) > 0 && len(b.Elements) <= 25:
			seen := map[string]bool{}
			for _, e := range b.Elements {
				if e.Type != "button" || e.Text.Type != "plain_text" || seen[e.Action] ||
					!within(e.Text.Text, 1, 75) || !within(e.Action, 1, 255) || !within(e.Value, 0, 2000) {
					return false
				}
				seen[e.Action], m.Buttons = true, append(m.Buttons, Button{e.Text.Text, e.Action, e.Value})
			}
		default:
			return false
		}
	}
	return true
}
