listen: 0.0.0.0:9000
public_url: https://minh.example.com/
data_dir: /var/lib/minh
nats: {url: "nats://minh:hunter-2222@nats.example.com:4222", replicas: 3}
agent_sdk_auth: subscription
forges:
  - name: main
    kind: forgejo
    url: https://code.example.com/git/
    token: ${FORGE_TOKEN}
    webhook_secret: [old-hook-secret, new-hook-secret]
    projects:
      acme/api:
      acme/docs: {labels: [bug, "défaut 🐛"], auto_merge: false, max_diff_lines: 50}
janitor:
  enabled: false
  mode: auto-heal
  interval_ms: 120000
  dry_run_rules: [stale_idle_assigned]
  window: 1h30m
  fleet: ["*"]
self_maintenance:
  enabled: true
  auto_merge: true
  max_budget_usd: 2.5
  ci_poll_timeout: 900
  reviewer: {command: [review, --strict]}
agents:
  - {name: fixer}
  - name: designer
    user: design-bot
    token: designer-token
    command: [design, --depth, 3]
    cost_usd: 0.25
    output: comment
sandbox:
  read_paths: [/opt/toolchain]
  env: {CI: true, NPM_TOKEN: registry-token}
slack: {bot_token: slack-bot-token, channel: C0123, operators: [U0123]}
