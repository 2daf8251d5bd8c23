package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"minh/config"
	"minh/forge"
)

const (
	maxDelivery  = 25 << 20
	deliveryWait = 15 * time.Second
	deliveryPoll = 100 * time.Millisecond
)

var errNoDelivery = errors.New("no signed delivery arrived")

// webhookSettings reports whether a forge is set to deliver.
func (e exam) webhookSettings(f config.Forge) bool {
	switch public, secret := e.cfg.PublicURL != "", len(f.WebhookSecret) > 0; {
	case public && secret:
		return true
	case public:
		e.say("webhook", Fail, "public_url is set but the forge has no webhook_secret, so every delivery is refused", "set webhook_secret to a long random string, and run minh doctor --fix")
	case secret:
		e.say("webhook", Fail, "webhook_secret is set but public_url is not, so the webhook can be neither checked nor created", "set public_url to where the forge reaches minh, and run minh doctor --fix")
	default:
		e.say("webhook", Warn, fmt.Sprintf("none, so minh sees changes only when it sweeps, every %s", e.cfg.Janitor.Interval()), "set public_url and webhook_secret, and run minh doctor --fix")
	}
	return false
}

func (s site) hookPath() string { return "/webhooks/" + s.on.Name }
func (s site) hookURL() string  { return s.cfg.PublicURL + s.hookPath() }

func (s site) webhook(ctx context.Context, info forge.Info) {
	if !info.Admin {
		s.unseenWebhook()
		return
	}
	hook, err := s.repo.Hook(ctx, s.hookURL())
	var fault string
	switch {
	case errors.Is(err, forge.ErrNotFound):
		fault = "none delivers to " + s.hookURL()
	case err != nil:
		s.say("webhook", Fail, err.Error(), tokenAdvice(s.on, err))
		return
	case !hook.Active:
		fault = "the one for " + s.hookURL() + " is switched off"
	case len(hook.Missing) > 0:
		fault = "the one for " + s.hookURL() + " does not send " + strings.Join(hook.Missing, ", ")
	}
	switch {
	case s.Fix:
		s.fixWebhook(ctx, fault == "")
	case fault != "":
		s.say("webhook", Fail, fault, "run minh doctor --fix")
	case s.health(s.status).LastDelivery.IsZero():
		s.say("webhook", Warn, "is set to deliver to "+s.hookURL()+", but the service has had no delivery yet", "minh doctor --fix sends one")
	default:
		s.say("webhook", OK, "delivers to "+s.hookURL(), "")
	}
}

// unseenWebhook judges a webhook that the token may not read by what has arrived.
func (s site) unseenWebhook() {
	if last := s.health(s.status).LastDelivery; !last.IsZero() {
		s.say("webhook", OK, "a delivery arrived at "+last.Local().Format(time.DateTime), "")
		return
	}
	outcome := Warn
	if s.Fix {
		outcome = Fail
	}
	s.say("webhook", outcome, s.account+" may not manage the project's webhooks, and no delivery has arrived",
		"run minh doctor --fix once with the token of an administrator (Maintainer on GitLab), or add a webhook for "+s.hookURL()+" with the secret and every issue, comment, merge request, push and CI event")
}

// fixWebhook leaves a sound webhook alone. Forges never show the secret, so only a delivery can prove it.
func (s site) fixWebhook(ctx context.Context, looksSound bool) {
	var err error
	if looksSound {
		if err = s.prove(ctx); err == nil {
			s.say("webhook", OK, "delivers to "+s.hookURL(), "")
		}
	}
	if !looksSound || errors.Is(err, errNoDelivery) {
		if err := s.repo.SetHook(ctx, s.hookURL(), s.on.WebhookSecret[0]); err != nil {
			s.say("webhook", Fail, err.Error(), "the token needs "+Scopes(s.on.Kind)+"; also "+s.networkAdvice())
			return
		}
		s.say("webhook", Fixed, "set to deliver to "+s.hookURL(), "")
		err = s.prove(ctx)
	}
	s.judge("delivery", err, "a signed test delivery arrived", s.networkAdvice())
}

func (s site) networkAdvice() string {
	allow := "add its host to ALLOWED_HOST_LIST under [webhook] in the forge's app.ini"
	if s.on.Kind == config.GitLab {
		allow = "allow it under Admin, Settings, Network, Outbound requests"
	}
	return fmt.Sprintf("check that public_url leads from the forge to minh on %s, and if it is a private address, %s", s.cfg.Listen, allow)
}

// prove has the forge send a delivery, and waits for it.
func (s site) prove(ctx context.Context) error {
	watch := s.listen
	if s.Serving {
		watch = s.poll
	}
	arrived := make(chan error, 1)
	release, err := watch(ctx, arrived)
	if err != nil {
		return err
	}
	defer release()
	s.Waiting("Waiting for a test delivery to " + s.hookURL())
	if err := s.repo.TestHook(ctx, s.hookURL()); err != nil {
		// GitLab delivers before it answers, and passes a refusal on.
		return fmt.Errorf("%w: %w", errNoDelivery, err)
	}
	select {
	case err := <-arrived:
		return err
	case <-time.After(deliveryWait):
		return fmt.Errorf("%w within %s", errNoDelivery, deliveryWait)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// poll watches the running service's time of the last delivery.
func (s site) poll(ctx context.Context, arrived chan<- error) (release func(), _ error) {
	status, err := s.Status(ctx)
	if err != nil {
		return nil, err
	}
	before := s.health(status)
	if before.Repo == "" {
		return nil, errors.New("the running service does not have this project: start it with the same configuration")
	}
	ctx, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			time.Sleep(deliveryPoll)
			if status, err := s.Status(ctx); err != nil || s.health(status).LastDelivery.After(before.LastDelivery) {
				arrived <- err
				return
			}
		}
	}()
	return func() { stop(); <-done }, nil
}

// listen stands in for the service. A real delivery that comes meanwhile is made up for by the sweep at its start.
func (s site) listen(_ context.Context, arrived chan<- error) (release func(), _ error) {
	l, err := net.Listen("tcp", s.cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the test delivery: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+s.hookPath(), func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDelivery))
		var event forge.Event
		if err == nil {
			event, err = s.client.Decode(r.Header, body, s.on.WebhookSecret)
		}
		if err != nil {
			http.Error(w, "refused", http.StatusUnauthorized)
			return
		}
		if strings.EqualFold(event.Path, s.path) {
			select {
			case arrived <- nil:
			default:
			}
		}
	})
	srv := &http.Server{Handler: mux, ReadTimeout: deliveryWait}
	go srv.Serve(l) //nolint:errcheck // it ends only by release
	return func() {
		// The forge counts a reply that is cut off as a failure.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _, _ = srv.Shutdown(ctx), srv.Close(), l.Close()
	}, nil
}
