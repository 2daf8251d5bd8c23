package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"minh/handlers/ops"
)

const (
	// Slack allows a channel one message a second, and short bursts.
	postsPerSecond, postBurst = 1, 3
	// News for a channel waits for a lull, so that a burst becomes one message, but no longer than maxGather.
	lull, maxGather = time.Second, 5 * time.Second
	gatherStep      = 50 * time.Millisecond
)

// message is something to post.
type message struct {
	To    ops.Thread `json:"to"` // with no TS, the channel itself
	Text  string     `json:"text"`
	Offer string     `json:"offer,omitempty"` // gives it buttons
	// Flag marks a janitor flag, which is only counted when a burst of them does not fit.
	Flag bool `json:"flag,omitempty"`
}

// send queues a message, once for each key.
func (b *Bot) send(ctx context.Context, key string, m message) error {
	return b.outbox.add(ctx, key, slot[message]{Lane: m.To.Channel, At: time.Now(), Item: &m}, keep)
}

// postNext posts one message to a channel. Threads go first, since somebody is waiting there.
func (b *Bot) postNext(ctx context.Context, waiting []job[message]) ([]job[message], error) {
	first := slices.IndexFunc(waiting, func(j job[message]) bool { return j.Item.To.TS != "" })
	gathering := first < 0 && time.Since(waiting[len(waiting)-1].At).Abs() < lull && time.Since(waiting[0].At) < maxGather
	limiter, _ := b.limiters.LoadOrStore(waiting[0].Lane, rate.NewLimiter(postsPerSecond, postBurst))
	if gathering || !limiter.(*rate.Limiter).Allow() {
		sleep(ctx, gatherStep)
		return nil, nil
	}
	m, folded := fold(waiting[max(first, 0):])
	err := b.post(ctx, m)
	if limited, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		sleep(ctx, limited.RetryAfter)
		return nil, nil
	}
	if hopeless(err) {
		b.warn(ctx, "Slack refused a message for "+m.To.Channel+", which is dropped: run minh doctor", err)
		return folded, nil
	}
	return folded, err
}

// fold joins the first message with as many later ones for the same place as fit, in order.
func fold(waiting []job[message]) (message, []job[message]) {
	m, folded := *waiting[0].Item, []job[message]{waiting[0]}
	if m.Offer != "" {
		return m, folded
	}
	var full bool
	var flags int
	for _, j := range waiting[1:] {
		next := j.Item
		if next.To != m.To {
			continue
		}
		full = full || next.Offer != "" || len(m.Text)+len(next.Text) > maxText
		switch {
		case !full:
			m.Text += "\n\n" + next.Text
		case next.Flag && m.Flag:
			flags++
		default:
			continue
		}
		m.Flag, folded = m.Flag || next.Flag, append(folded, j)
	}
	if flags > 0 {
		m.Text += fmt.Sprintf("\n\n… and %d more janitor flag(s): see `minh history` or the dashboard.", flags)
	}
	return m, folded
}

func (b *Bot) post(ctx context.Context, m message) error {
	options := []slackapi.MsgOption{
		slackapi.MsgOptionText(m.Text, false), slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl(),
	}
	if m.To.TS != "" {
		options = append(options, slackapi.MsgOptionTS(m.To.TS))
	}
	if m.Offer != "" {
		options = append(options, slackapi.MsgOptionBlocks(blocks(m)...))
	}
	// Recorded first, because an answer can arrive before Slack's reply to the post does.
	if err := b.show(ctx, m, b.now()); err != nil {
		return err
	}
	// A post that is cut off may still appear, and then again after the restart, so a shutdown gives it a moment.
	posting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { sleep(posting, 2*time.Second); cancel() })()
	if _, _, err := b.api.PostMessageContext(posting, m.To.Channel, options...); err != nil {
		return errors.Join(fmt.Errorf("post to Slack: %w", err), b.show(context.WithoutCancel(ctx), m, time.Time{}))
	}
	return nil
}

// blocks is a preview's text and its buttons.
func blocks(m message) []slackapi.Block {
	var all []slackapi.Block
	for text := m.Text; text != ""; {
		section := text
		if len(text) > maxSection {
			section = text[:strings.LastIndexByte(text[:maxSection], '\n')+1]
		}
		text = text[len(section):]
		// Unless it is verbatim, Slack makes a real mention of a bare @here.
		all = append(all, slackapi.NewSectionBlock(&slackapi.TextBlockObject{Type: slackapi.MarkdownType, Text: section, Verbatim: true}, nil, nil))
	}
	button := func(v verb, label string) *slackapi.ButtonBlockElement {
		return slackapi.NewButtonBlockElement(string(v), m.To.TS+" "+m.Offer, &slackapi.TextBlockObject{Type: slackapi.PlainTextType, Text: label})
	}
	return append(all, slackapi.NewActionBlock("", button(verbYes, "Yes").WithStyle(slackapi.StylePrimary), button(verbNo, "No")))
}

// hopeless reports whether Slack refused this message or its channel. An outage passes and a token
// can be replaced, so messages wait those out.
func hopeless(err error) bool {
	refusal, ok := errors.AsType[slackapi.SlackErrorResponse](err)
	return ok && !slices.Contains([]string{
		"internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited",
		"team_added_to_org", "org_login_required",
		"not_authed", "invalid_auth", "token_revoked", "token_expired", "account_inactive", "missing_scope", "not_allowed_token_type",
	}, refusal.Err)
}
