package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"minh/handlers/ops"
)

const (
	// storeTimeout leaves time to refuse within Slack's three seconds, so that it sends the request again.
	storeTimeout = 2500 * time.Millisecond
	// doubleClick is how long after a click another on the same button counts as the same one.
	doubleClick = 5 * time.Second
)

var errMalformed = errors.New("the body is not a request of Slack's")

// request is what somebody asked for. Their words are not kept.
type request struct {
	Intent intent     `json:"intent"`
	User   string     `json:"user"`
	Thread ops.Thread `json:"thread"`
	TS     string     `json:"ts,omitempty"`    // of the message; a click has none
	Offer  string     `json:"offer,omitempty"` // the preview whose button was clicked
	// Overheard is a reply that does not mention minh. It counts only in the thread of a preview.
	Overheard bool `json:"overheard,omitempty"`
}

// lane keeps in order the requests whose order matters, and no others.
func (r request) lane() string {
	switch r.Intent.Verb {
	case verbPause, verbResume:
		return "pause"
	case verbCancel, verbRetry:
		return "target " + strings.ToLower(r.Intent.Targets[0])
	case verbRun, verbYes, verbNo:
		return "thread " + threadKey(r.Thread)
	}
	return "message " + r.Thread.Channel + " " + r.TS
}

func threadKey(t ops.Thread) string { return t.Channel + " " + t.TS }

// messageEvent is what minh reads of both a message and an app_mention.
type messageEvent struct {
	Subtype     string          `json:"subtype"`
	User        string          `json:"user"`
	BotID       string          `json:"bot_id"`
	Text        string          `json:"text"`
	Channel     string          `json:"channel"`
	ChannelType string          `json:"channel_type"`
	TS          string          `json:"ts"`
	ThreadTS    string          `json:"thread_ts"`
	Edited      json.RawMessage `json:"edited"`
}

// written reports whether a person has just written the message.
func (e messageEvent) written() bool {
	return e.BotID == "" && e.Edited == nil && e.User != "" && e.Channel != "" && e.TS != "" &&
		(e.Subtype == "" || e.Subtype == "thread_broadcast" || e.Subtype == "file_share")
}

// takeEvent stores the request in an Events API payload, if there is one.
func (b *Bot) takeEvent(ctx context.Context, payload []byte) error {
	// Other kinds of event use the same names for other shapes, so the kind is read first.
	var kind struct{ Event struct{ Type string } }
	if json.Unmarshal(payload, &kind) != nil {
		return errMalformed
	}
	mention := kind.Event.Type == "app_mention"
	if !mention && kind.Event.Type != "message" {
		return nil
	}
	var callback struct{ Event messageEvent }
	if json.Unmarshal(payload, &callback) != nil {
		return errMalformed
	}
	e := callback.Event
	if self := b.self.Load(); self != nil {
		if e.User == *self {
			return nil
		}
		mention = mention || strings.Contains(e.Text, "<@"+*self+">")
	}
	if !e.written() {
		return nil
	}
	r := request{
		Intent: parseIntent(e.Text), User: e.User, TS: e.TS,
		Thread:    ops.Thread{Channel: e.Channel, TS: cmp.Or(e.ThreadTS, e.TS)},
		Overheard: !mention && e.ChannelType != "im",
	}
	// A reply that mentions anybody is either not for minh, or comes again as an app_mention.
	if r.Overheard && (e.ThreadTS == "" || r.Intent.Verb == verbHelp || strings.Contains(e.Text, "<@")) {
		return nil
	}
	// A retry and the second copy of a mention both repeat the channel and ts.
	return b.take(ctx, "message "+e.Channel+" "+e.TS, r, keep)
}

// takeClick stores the press of one of a preview's buttons.
func (b *Bot) takeClick(ctx context.Context, payload []byte) error {
	var click struct {
		Type          string
		User, Channel struct{ ID string }
		Actions       []struct {
			ID    verb `json:"action_id"`
			Value string
		}
	}
	if json.Unmarshal(payload, &click) != nil {
		return errMalformed
	}
	if click.Type != "block_actions" || len(click.Actions) != 1 {
		return nil
	}
	action := click.Actions[0]
	if action.ID != verbYes && action.ID != verbNo {
		return nil
	}
	thread, id, _ := strings.Cut(action.Value, " ")
	if id == "" || click.User.ID == "" || click.Channel.ID == "" {
		return errMalformed
	}
	r := request{Intent: intent{Verb: action.ID}, User: click.User.ID, Offer: id, Thread: ops.Thread{Channel: click.Channel.ID, TS: thread}}
	return b.take(ctx, strings.Join([]string{"click", threadKey(r.Thread), id, r.User, string(action.ID)}, " "), r, doubleClick)
}

func (b *Bot) take(ctx context.Context, key string, r request, quiet time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return b.inbox.add(ctx, key, slot[request]{Lane: r.lane(), At: b.now(), Item: &r}, quiet)
}
