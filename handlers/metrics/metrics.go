// Package metrics names what the handlers count for Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics counts what this process did. What is stored, and so the same on every replica, is read at each scrape.
type Metrics struct {
	Registry *prometheus.Registry

	Actions       *prometheus.CounterVec
	Suppressed    *prometheus.CounterVec
	ForgeRequests *prometheus.CounterVec
	ForgeSeconds  *prometheus.HistogramVec
	SweepSeconds  prometheus.Histogram
	SweepFailures *prometheus.CounterVec
	Tasks         *prometheus.CounterVec
	Spend         *prometheus.CounterVec
	GateOutcomes  *prometheus.CounterVec
}

// New returns the metrics in a registry of their own.
func New() *Metrics {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(r)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Metrics{
		Registry:      r,
		Actions:       counter("minh_janitor_actions_total", "Janitor actions; in dry-run, those that would have been taken.", "rule", "action", "mode"),
		Suppressed:    counter("minh_janitor_suppressed_total", "Times that a rail held a janitor action back.", "rule", "rail"),
		ForgeRequests: counter("minh_forge_requests_total", "Requests to forges. Status 0 is a network error.", "forge", "method", "status"),
		ForgeSeconds: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: "minh_forge_request_duration_seconds", Help: "Time that forges took to answer.",
		}, []string{"forge"}),
		SweepSeconds: auto.NewHistogram(prometheus.HistogramOpts{
			Name: "minh_sweep_duration_seconds", Help: "Time from the start of a project's sweep until every consumer was through it.",
			Buckets: prometheus.ExponentialBuckets(0.025, 3, 9),
		}),
		SweepFailures: counter("minh_sweep_failures_total", "Times that a consumer failed in a sweep.", "forge", "repo"),
		Tasks:         counter("minh_tasks_total", "Tasks of minh's that ended.", "role", "status"),
		Spend:         counter("minh_spend_usd_total", "Money charged for tasks.", "role"),
		GateOutcomes:  counter("minh_gate_outcomes_total", "Outcomes of the review gate.", "outcome"),
	}
}
