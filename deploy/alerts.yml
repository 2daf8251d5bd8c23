# Every replica reports the same stored figures, so each rule takes their maximum and fires once.
groups:
  - name: minh
    rules:
      - alert: MinhDown
        expr: up{job="minh"} == 0 or absent(up{job="minh"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: minh cannot be scraped. It is down, or Prometheus has the wrong token.

      - alert: MinhNotReady
        expr: minh_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: minh cannot store deliveries. Check its disk and NATS.

      # A quiet project is no fault. One that changes with no delivery is.
      - alert: MinhWebhookSilent
        expr: |
          max by (forge, repo) (minh_unannounced_changes) > 0
          and time() - max by (forge, repo) (minh_last_delivery_timestamp_seconds) > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.repo }} has changed, but its webhook has been silent for an hour. Run minh doctor."

      - alert: MinhDeliveriesRefused
        expr: sum by (forge) (increase(minh_deliveries_total{outcome="bad_signature"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Deliveries for {{ $labels.forge }} have the wrong secret. Run minh doctor --fix."

      # Three times the default janitor.interval_ms. Raise it if you raise that.
      - alert: MinhSweepsFailing
        expr: time() - max by (forge, repo) (minh_sweep_last_success_timestamp_seconds) > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.repo }} has had no good sweep for half an hour. minh status says why."

      - alert: MinhBacklog
        expr: max by (consumer) (minh_consumer_lag) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The consumer {{ $labels.consumer }} is more than 100 events behind. Check how fast the forge answers."

      - alert: MinhEventsDropped
        expr: max by (consumer) (increase(minh_consumer_dropped_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The consumer {{ $labels.consumer }} dropped events that kept failing. The log says why."

      - alert: MinhSpendHigh
        expr: max(minh_spend_today_usd / minh_spend_limit_usd) > 0.8
        labels: {severity: warning}
        annotations:
          summary: Agents have spent over 80% of today's max_daily_usd.

      - alert: MinhModelOutage
        expr: max(minh_model_outage) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tasks are held because the model API is failing. minh status says how.

      - alert: MinhConfigRejected
        expr: minh_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The configuration file does not load, so minh would not start again. minh status names the line.
