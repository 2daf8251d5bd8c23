package slack

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"minh/bus"
	"minh/handlers/ops"
	"minh/rules"
)

// news is a message about an event, with what decides where it goes.
type news struct {
	message
	run string // the requested run whose thread it belongs in
	key string
}

// announce queues the message for a record of the activity stream, if it has one. It never waits for Slack.
func (b *Bot) announce(ctx context.Context, r bus.Record) error {
	n, err := b.words.news(r)
	if err != nil {
		b.warn(ctx, "an event cannot be read, so Slack is not told of it", err)
		return nil
	}
	if n.Text == "" {
		return nil
	}
	if n.run != "" {
		run, err := b.operator.Run(ctx, n.run)
		if err != nil && !errors.Is(err, ops.ErrNotFound) {
			return err
		}
		n.To = run.Thread
	}
	if n.To.Channel == "" {
		n.To = ops.Thread{Channel: b.config.Get().Slack.Channel}
	}
	if n.To.Channel == "" {
		return nil
	}
	return b.send(ctx, n.key, n.message)
}

// news has no text for an event that is not worth a message.
func (w words) news(r bus.Record) (n news, err error) {
	n.key = "event " + strconv.FormatUint(r.Seq, 10)
	switch ops.EventType(r.Kind) {
	case ops.TypeTask:
		var e ops.TaskEvent
		err = json.Unmarshal(r.Data, &e)
		if t := e.Task; !t.Status.Active() && !t.External && !t.StartedAt.IsZero() && t.Role != rules.RoleReview {
			n.Text, n.run, n.key = w.result(t), t.Run, "task "+t.ID+" "+string(t.Status)
		}
	case ops.TypeReview:
		var e ops.ReviewEvent
		err = json.Unmarshal(r.Data, &e)
		n.Text, n.run = w.review(e), e.Run
	case ops.TypeRun:
		var e ops.RunEvent
		err = json.Unmarshal(r.Data, &e)
		n.Text, n.To = w.run(e), e.Run.Thread
	case ops.TypeNotice:
		var e ops.Notice
		err = json.Unmarshal(r.Data, &e)
		n.Text = w.notice(e)
	case ops.TypeJanitor:
		var e ops.Entry
		err = json.Unmarshal(r.Data, &e)
		if e.Action == rules.Flag && !e.DryRun && !e.Suppressed && !e.Confidential {
			n.Text, n.Flag = w.flag(e), true
		}
	}
	return n, err
}
