# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: silence, failed sweeps, backlog and spend each fire once, however many replicas report them
    interval: 1m
    input_series:
      - {series: 'up{job="minh", instance="a"}', values: 1x120}
      - {series: 'minh_unannounced_changes{forge="main", repo="acme/api"}', values: 2x120}
      - {series: 'minh_last_delivery_timestamp_seconds{forge="main", repo="acme/api"}', values: 0x120}
      - {series: 'minh_sweep_last_success_timestamp_seconds{forge="main", repo="acme/api"}', values: 0x120}
      - {series: 'minh_consumer_lag{consumer="dispatch", instance="a"}', values: 500x120}
      - {series: 'minh_consumer_lag{consumer="dispatch", instance="b"}', values: 500x120}
      - {series: minh_spend_today_usd, values: 17x120}
      - {series: minh_spend_limit_usd, values: 20x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="MinhWebhookSilent"}', value: 1}
          - {labels: '{alertname="MinhSweepsFailing"}', value: 1}
          - {labels: '{alertname="MinhBacklog"}', value: 1}
          - {labels: '{alertname="MinhSpendHigh"}', value: 1}

  - name: a quiet, healthy project fires nothing
    interval: 1m
    input_series:
      - {series: 'up{job="minh"}', values: 1x120}
      - {series: 'minh_unannounced_changes{forge="main", repo="acme/api"}', values: 0x120}
      - {series: 'minh_last_delivery_timestamp_seconds{forge="main", repo="acme/api"}', values: 0x120}
      - {series: 'minh_sweep_last_success_timestamp_seconds{forge="main", repo="acme/api"}', values: 0+60x120}
      - {series: minh_spend_today_usd, values: 3x120}
      - {series: minh_spend_limit_usd, values: 20x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}
