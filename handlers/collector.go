package handlers

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// collector reads the stored state at each scrape, so that every replica reports the same.
type collector struct{ service *Service }

// Describe names nothing, which is how a collector says that its series vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	flag := func(name, help string, set bool) {
		var value float64
		if set {
			value = 1
		}
		gauge(name, help, value, nil)
	}
	unix := func(t time.Time) float64 { return float64(max(t.Unix(), 0)) }

	s, err := c.service.Status(ctx)
	flag("minh_ready", "Whether deliveries can be stored.", err == nil && s.Ready)
	flag("minh_config_last_reload_successful", "Whether the configuration file, as it is now, is in force.", c.service.config.Err() == nil)
	if err != nil {
		return
	}
	flag("minh_paused", "Whether minh is paused.", s.Paused != nil)
	flag("minh_model_outage", "Whether tasks are held because the model API fails.", s.Outage != nil)
	gauge("minh_attention_items", "Things that need a person.", float64(s.AttentionTotal), nil)
	for status, n := range map[string]int{"queued": s.Queued, "running": s.Running} {
		gauge("minh_tasks_active", "Tasks of minh's that have yet to end.", float64(n), prometheus.Labels{"status": status})
	}
	gauge("minh_spend_today_usd", "Money charged this UTC day.", s.Spend.SpentUSD, nil)
	gauge("minh_spend_reserved_usd", "Money set aside for running tasks.", s.Spend.ReservedUSD, nil)
	gauge("minh_spend_limit_usd", "max_daily_usd.", s.Spend.LimitUSD, nil)
	for _, p := range s.Projects {
		labels := prometheus.Labels{"forge": p.Forge, "repo": p.Repo}
		gauge("minh_sweep_last_success_timestamp_seconds", "When the last good sweep started, or 0.", unix(p.LastSweep), labels)
		gauge("minh_last_delivery_timestamp_seconds", "When the last authentic delivery arrived, or 0.", unix(p.LastDelivery), labels)
		gauge("minh_unannounced_changes", "Changes that a sweep found and that no delivery has followed.", float64(p.Unannounced), labels)
	}
	for _, consumer := range s.Consumers {
		labels := prometheus.Labels{"consumer": consumer.Name}
		gauge("minh_consumer_lag", "Messages that a consumer has yet to finish.", float64(consumer.Lag), labels)
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("minh_consumer_dropped_total", "Messages dropped because they kept failing.", nil, labels),
			prometheus.CounterValue, float64(consumer.Dropped))
	}
}
