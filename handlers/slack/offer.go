package slack

import (
	"cmp"
	"context"
	"errors"
	"time"

	"minh/bus"
	"minh/handlers/ops"
)

// offerLife is how long a preview can be confirmed, from when it is posted.
const offerLife = 10 * time.Minute

// offer is a thread's latest preview.
type offer struct {
	ID      string     `json:"id"` // the ts of the message that asked for it
	Text    string     `json:"text"`
	Targets []string   `json:"targets,omitempty"`
	State   offerState `json:"state"`
	Shown   time.Time  `json:"shown,omitzero"` // zero until it is posted: nobody confirms a list unseen
}

type offerState string

const (
	offerOpen     offerState = "open"
	offerStarting offerState = "starting" // the run may or may not have been stored
	offerStarted  offerState = "started"
	offerClosed   offerState = "closed" // dropped, expired or empty
)

const (
	askAgain = " Say `run self-maintenance` for a new preview."
	howStop  = " To stop work, say `cancel the run`, `cancel TARGET` or `pause`."
)

// preview makes an offer in place of the thread's last.
func (b *Bot) preview(ctx context.Context, r request) (message, error) {
	p, err := b.operator.Preview(ctx, r.Intent.Targets)
	if err != nil {
		return message{}, err
	}
	fresh := offer{ID: r.TS, Text: b.words.preview(p), State: offerClosed}
	for _, item := range p.Issues {
		fresh.Targets, fresh.State = append(fresh.Targets, item.Ref()), offerOpen
	}
	o, err := b.offers.Update(ctx, threadKey(r.Thread), func(o *offer) error {
		if o.ID == fresh.ID {
			return bus.Unchanged // a repeat after a crash, when the first list may have been posted
		}
		*o = fresh
		return nil
	})
	if o.State != offerOpen {
		return message{Text: o.Text}, err
	}
	return message{Text: o.Text, Offer: o.ID}, err
}

// show records when a message's offer was posted, or with the zero time, that it was not.
func (b *Bot) show(ctx context.Context, m message, at time.Time) error {
	if m.Offer == "" {
		return nil
	}
	_, err := b.offers.Update(ctx, threadKey(m.To), func(o *offer) error {
		if o.ID != m.Offer {
			return bus.Unchanged
		}
		o.Shown = at
		return nil
	})
	return err
}

// judge returns the state that an answer given at a time moves the offer to, and the reply.
func (o offer) judge(r request, at time.Time) (offerState, string) {
	clicked, yes := r.Offer != "", r.Intent.Verb == verbYes
	switch {
	case o.ID == "":
		return o.State, "No preview is waiting in this thread." + askAgain + howStop
	case clicked && r.Offer != o.ID:
		return o.State, "A newer preview in this thread has replaced that one."
	case o.State == offerStarting:
		return o.State, "This preview was confirmed, but something went wrong as the run was starting. `status` shows whether one is under way." + askAgain
	case o.State == offerStarted && !yes:
		return o.State, "The run has already started." + howStop
	case o.State == offerStarted, o.State == offerClosed && !yes && (clicked || r.Overheard):
		return o.State, ""
	case o.State == offerClosed:
		return o.State, "That preview is no longer open." + askAgain
	case !yes:
		return offerClosed, "Cancelled. Nothing was started."
	case o.Shown.IsZero() || at.Before(o.Shown) || !clicked && earlier(r.TS, o.ID):
		return o.State, "That `yes` came before the preview, so nothing was started. Read the list, then reply again."
	case at.Sub(o.Shown) > offerLife:
		return offerClosed, "That preview expired after ten minutes, so nothing was started." + askAgain
	}
	return offerStarting, ""
}

// earlier compares two of Slack's timestamps, which have the same number of decimals.
func earlier(a, b string) bool { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) < 0 }

// settle takes a yes or a no. The offer is used up before the run starts, so no failure starts two.
// A run that starts announces itself.
func (b *Bot) settle(ctx context.Context, r request, at time.Time) (reply string, err error) {
	var start bool
	o, err := b.offers.Update(ctx, threadKey(r.Thread), func(o *offer) error {
		was := o.State
		o.State, reply = o.judge(r, at)
		if start = was == offerOpen && o.State == offerStarting; o.State == was {
			return bus.Unchanged
		}
		return nil
	})
	if err != nil || !start {
		return reply, err
	}
	if len(o.Targets) == 0 {
		return "", errors.New("the stored preview lists no issue") // to StartRun, none would mean all
	}
	_, err = b.operator.StartRun(ctx, ops.RunRequest{Targets: o.Targets, By: r.by(), Thread: r.Thread})
	switch {
	case err == nil:
		o.State = offerStarted
	case refused(err):
		o.State = offerOpen // it can be confirmed again once the obstacle is gone
	default:
		return "", err
	}
	if err := b.offers.Put(context.WithoutCancel(ctx), threadKey(r.Thread), o); err != nil {
		b.warn(ctx, "cannot record the answer to a preview", err)
	}
	return "", err
}
