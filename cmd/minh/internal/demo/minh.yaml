# Waits that are minutes or hours by default are seconds here.
data_dir: data
api_token: ${API_TOKEN}
drain_timeout: 100ms
forges:
  - name: demo
    kind: gitlab
    url: ${FORGE_URL}
    token: ${FORGE_TOKEN}
    webhook_secret: ${HOOK_SECRET}
    projects:
      acme/shop: {}
janitor:
  mode: auto-heal
  interval_ms: 60000
  grace: 2s
  window: 2m
  idle_after: 8s
  fleet: [fleet-agent]
self_maintenance:
  enabled: true
  auto_merge: true
  max_attempts: 2
  max_concurrent: 4
  max_daily_usd: 80
  ci_poll_interval: 2s
  reviewer:
    command: ["${SELF}", __demo-agent]
agents:
  - name: scripted-fixer
    command: ["${SELF}", __demo-agent]
sandbox: {kind: none}
