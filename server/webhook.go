package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
)

const (
	maxDelivery  = 25 << 20
	storeTimeout = 10 * time.Second
	noSuchForge  = "no forge of that name is configured"
)

// outcome is what became of a delivery, as the metric names it.
type outcome string

const (
	outcomeStored       outcome = "stored"
	outcomeIgnored      outcome = "ignored"
	outcomeBadSignature outcome = "bad_signature"
	outcomeMalformed    outcome = "malformed"
	outcomeTooLarge     outcome = "too_large"
	outcomeUnavailable  outcome = "unavailable"
)

// webhooks is the hot path: it has no middleware, and a good delivery gets no body in reply.
type webhooks struct {
	intake     Intake
	config     func() *config.Config
	bodies     *bodies
	deliveries *prometheus.CounterVec
	log        *slog.Logger
	// Anybody can cause these log lines, so each kind comes once a minute.
	logRefused, logUnavailable rate.Sometimes
}

func newWebhooks(o Options, b *bodies) *webhooks {
	h := &webhooks{
		intake: o.Intake, config: o.Config, bodies: b, log: o.Log,
		deliveries: promauto.With(o.Registry).NewCounterVec(prometheus.CounterOpts{
			Name: "minh_deliveries_total",
			Help: "Webhook deliveries, by what became of them.",
		}, []string{"forge", "outcome"}),
		logRefused:     rate.Sometimes{Interval: time.Minute},
		logUnavailable: rate.Sometimes{Interval: time.Minute},
	}
	// An alert on silence needs the series to be there before the first delivery.
	for _, f := range o.Config().Forges {
		for _, result := range []outcome{outcomeStored, outcomeIgnored, outcomeBadSignature, outcomeMalformed, outcomeTooLarge, outcomeUnavailable} {
			h.deliveries.WithLabelValues(f.Name, string(result))
		}
	}
	return h
}

func (h *webhooks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f, ok := h.config().Forge(param(r, "forge"))
	if !ok {
		fail(w, http.StatusNotFound, noSuchForge)
		return
	}
	if result := h.deliver(w, r, f.Name); result != "" {
		h.deliveries.WithLabelValues(f.Name, string(result)).Inc()
	}
}

func (h *webhooks) deliver(w http.ResponseWriter, r *http.Request, name string) outcome {
	body, err := h.bodies.read(r, maxDelivery)
	if err != nil {
		return refuseBody(w, err)
	}
	defer body.release()

	// Forges never send a delivery again, so one that has hung up is still stored.
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	stored, err := h.intake.Deliver(ctx, name, r.Header, body.bytes)
	switch {
	case err == nil && stored:
		w.WriteHeader(http.StatusAccepted)
		return outcomeStored
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
		return outcomeIgnored
	case errors.Is(err, ops.ErrNotFound): // a reload has just removed it
		fail(w, http.StatusNotFound, noSuchForge)
		return ""
	case errors.Is(err, forge.ErrBadSignature):
		h.refuse(w, name, http.StatusUnauthorized, "the signature or secret does not match this forge's webhook_secret", err)
		return outcomeBadSignature
	case errors.Is(err, forge.ErrMalformed):
		h.refuse(w, name, http.StatusBadRequest, err.Error(), err)
		return outcomeMalformed
	default:
		h.unavailable(w, err)
		return outcomeUnavailable
	}
}

func (h *webhooks) refuse(w http.ResponseWriter, name string, status int, cause string, err error) {
	h.logRefused.Do(func() { h.log.Warn("refused a delivery", "forge", name, "error", err) })
	fail(w, status, cause)
}

// unavailable keeps the cause for the log: the caller may be anybody.
func (h *webhooks) unavailable(w http.ResponseWriter, err error) {
	h.logUnavailable.Do(func() { h.log.Error("deliveries cannot be stored", "error", err) })
	fail(w, http.StatusServiceUnavailable, "deliveries cannot be stored now; minh's log says why")
}
