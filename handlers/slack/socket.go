package slack

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
)

// listen takes requests over Socket Mode until ctx ends.
func (b *Bot) listen(ctx context.Context) {
	client := socketmode.New(b.api)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		// The client reconnects by itself, and returns only for a refused token or address.
		for pause := firstPause; ; pause = longer(pause) {
			b.warn(ctx, "Slack refused Socket Mode: check slack.app_token", client.RunContext(ctx))
			if !sleep(ctx, pause) {
				return
			}
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-client.Events:
			envelope := event.Request
			switch data := event.Data.(type) {
			case *slackapi.ConnectionErrorEvent:
				b.warn(ctx, "cannot connect to Slack's Socket Mode", data.ErrorObj)
			case *socketmode.ErrorBadMessage:
				// The library gives up on shapes that it does not know, which still need their acknowledgement.
				if json.Unmarshal(data.Message, &envelope) != nil {
					continue
				}
			}
			if envelope == nil || envelope.EnvelopeID == "" {
				continue
			}
			err := b.takeEnvelope(ctx, envelope)
			if err == nil || errors.Is(err, errMalformed) {
				err = client.AckCtx(ctx, envelope.EnvelopeID, nil)
			}
			if err != nil {
				b.warn(ctx, "cannot store a request from Slack", err)
			}
		}
	}
}

func (b *Bot) takeEnvelope(ctx context.Context, envelope *socketmode.Request) error {
	switch envelope.Type {
	case socketmode.RequestTypeEventsAPI:
		return b.takeEvent(ctx, envelope.Payload)
	case socketmode.RequestTypeInteractive:
		return b.takeClick(ctx, envelope.Payload)
	}
	return nil
}
