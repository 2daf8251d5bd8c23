package slack

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	slackapi "github.com/slack-go/slack"
)

const maxBody = 1 << 20

// Events serves POST /slack/events.
func (b *Bot) Events() http.Handler {
	return b.signed(func(ctx context.Context, w http.ResponseWriter, body []byte) error {
		var handshake struct{ Type, Challenge string }
		if json.Unmarshal(body, &handshake) == nil && handshake.Type == "url_verification" {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, err := io.WriteString(w, handshake.Challenge)
			return err
		}
		return b.takeEvent(ctx, body)
	})
}

// Actions serves POST /slack/actions.
func (b *Bot) Actions() http.Handler {
	return b.signed(func(ctx context.Context, _ http.ResponseWriter, body []byte) error {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return errMalformed
		}
		return b.takeClick(ctx, []byte(form.Get("payload")))
	})
}

// signed hands take the body of a request that Slack signed in the last five minutes.
func (b *Bot) signed(take func(context.Context, http.ResponseWriter, []byte) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		verifier, err := slackapi.NewSecretsVerifier(r.Header, b.config.Get().Slack.SigningSecret.Reveal())
		if err == nil {
			body, err = io.ReadAll(io.TeeReader(http.MaxBytesReader(w, r.Body, maxBody), &verifier))
		}
		if _, large := errors.AsType[*http.MaxBytesError](err); large {
			http.Error(w, "the body is over 1 MiB", http.StatusRequestEntityTooLarge)
			return
		}
		if err != nil || verifier.Ensure() != nil {
			// The library's own error is left out, because it may quote the right signature.
			b.warn(r.Context(), "refused a request that Slack did not sign", errors.New("check slack.signing_secret and the clock"))
			http.Error(w, "the signature is missing, wrong or over five minutes old", http.StatusUnauthorized)
			return
		}
		switch err := take(r.Context(), w, body); {
		case errors.Is(err, errMalformed):
			w.Header().Set("X-Slack-No-Retry", "1")
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			b.warn(r.Context(), "cannot store a request from Slack", err)
			http.Error(w, "the request cannot be stored now", http.StatusServiceUnavailable)
		}
	})
}
