package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"minh/handlers/ops"
)

const (
	answerTimeout = 5 * time.Minute
	// maxReaders bounds the previews and explanations under way, since anybody may ask for one.
	maxReaders = 4
)

const help = "I did not take that as a request, so I did nothing. I understand:\n" +
	"• `run self-maintenance` to preview a run, then `yes` or `no` in its thread\n" +
	"• `status`, and `why acme/api#42`\n" +
	"• `pause` and `resume`\n" +
	"• `cancel the run`, `cancel acme/api#42` and `retry acme/api#42`"

// answerNext carries out a lane's oldest request and queues the reply. A failure is told to the person
// who asked, not tried again: an order carried out much later would surprise them.
func (b *Bot) answerNext(ctx context.Context, waiting []job[request]) ([]job[request], error) {
	j := waiting[0]
	r := *j.Item
	if r.Overheard {
		if _, ours, err := b.offers.Get(ctx, threadKey(r.Thread)); err != nil || !ours {
			return waiting[:1], err
		}
	}
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	reply, err := b.answer(asking, r, j.At)
	if err != nil {
		if ctx.Err() != nil {
			return nil, err // a shutdown: the request waits for the next start
		}
		reply = message{Text: "🚫 " + b.words.long(err.Error())}
		if !refused(err) {
			b.warn(ctx, "a request from Slack failed", err)
			reply.Text = "⚠️ That failed: " + b.words.long(err.Error())
		}
	}
	if reply.Text != "" {
		reply.To = r.Thread
		if err := b.send(context.WithoutCancel(ctx), fmt.Sprint(j.key, " ", j.At.UnixNano()), reply); err != nil {
			b.warn(ctx, "cannot store a reply for Slack", err)
		}
	}
	return waiting[:1], nil
}

// refused reports whether an error means that nothing was done.
func refused(err error) bool {
	return errors.Is(err, ops.ErrInvalid) || errors.Is(err, ops.ErrNotFound) || errors.Is(err, ops.ErrConflict)
}

// answer returns a message with no text if there is nothing to say.
func (b *Bot) answer(ctx context.Context, r request, at time.Time) (message, error) {
	v := r.Intent.Verb
	if v.changes() {
		if err := b.authorise(ctx, r); err != nil {
			return message{}, err
		}
	}
	if v == verbRun || v == verbWhy {
		if err := b.readers.Acquire(ctx, 1); err != nil {
			return message{}, err
		}
		defer b.readers.Release(1)
	}
	var text string
	var err error
	switch v {
	case verbRun:
		return b.preview(ctx, r)
	case verbYes, verbNo:
		text, err = b.settle(ctx, r, at)
	case verbStatus:
		var status ops.Status
		status, err = b.operator.Status(ctx)
		text = b.words.status(status)
	case verbWhy:
		var explanation ops.Explanation
		explanation, err = b.operator.Explain(ctx, r.Intent.Targets[0])
		text = b.words.explanation(explanation)
	case verbPause:
		text, err = "⏸️ Paused. No new task starts and nothing is written to a forge until `resume`.", b.operator.Pause(ctx, r.by())
	case verbResume:
		text, err = "▶️ Resumed.", b.operator.Resume(ctx, r.by())
	case verbCancel:
		text, err = b.operator.Cancel(ctx, r.Intent.Targets[0], r.by())
		text = b.words.long(text)
	case verbRetry:
		text, err = b.operator.Retry(ctx, r.Intent.Targets[0], r.by())
		text = b.words.long(text)
	default:
		text = help
	}
	return message{Text: text}, err
}

func (r request) by() string { return "Slack user " + r.User }

// authorise refuses a person who may not confirm or change anything from where they wrote.
func (b *Bot) authorise(ctx context.Context, r request) error {
	c := b.config.Get().Slack
	switch {
	case slices.ContainsFunc(c.Operators, func(id string) bool { return strings.EqualFold(id, r.User) }):
		return nil
	case len(c.Operators) > 0:
		return ops.Refuse(ops.ErrInvalid, "Only operators may confirm or change anything, and `slack.operators` does not list you ("+r.User+").")
	case c.Channel == "":
		return ops.Refuse(ops.ErrInvalid, "Nobody may confirm or change anything from Slack until `slack.operators` or `slack.channel` is set.")
	}
	id := c.Channel
	if id != r.Thread.Channel && !channelID.MatchString(id) {
		var err error
		if id, err = findChannel(ctx, b.api, c.Channel); err != nil {
			return err
		}
	}
	if id != r.Thread.Channel {
		return ops.Refuse(ops.ErrInvalid, "`slack.operators` is empty, so things can be confirmed or changed only in minh's channel, "+c.Channel+".")
	}
	return nil
}
