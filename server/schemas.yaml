# The bodies of the API. These are components.schemas of openapi.yaml, which is served with them.
Action: {type: string, enum: [close, bounce, redispatch, flag, noop]}
Mode: {type: string, enum: [dry-run, auto-heal]}
Role: {type: string, enum: [fix, review, rework]}
TaskStatus: {type: string, enum: [queued, running, success, failed, interrupted, cancelled]}
Problem:
  type: object
  required: [error, status]
  properties:
    error: {type: string}
    status: {type: integer}
Result:
  type: object
  required: [message]
  properties:
    message: {type: string}
By:
  type: object
  properties:
    by: {type: string}
Order:
  type: object
  required: [target]
  properties:
    target: {type: string}
    by: {type: string}
Targets:
  type: object
  properties:
    targets: {type: array, items: {type: string}}
Subject:
  type: object
  required: [forge, repo, target, url]
  properties:
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    url: {type: string}
Entry:
  type: object
  required: [type, rule, action, forge, repo, target, url, details, dry_run, ts]
  properties:
    id: {type: integer}
    type: {type: string, enum: [janitor_action]}
    rule: {type: string}
    action: {$ref: "#/components/schemas/Action"}
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    url: {type: string}
    details: {type: string}
    dry_run: {type: boolean}
    ts: {type: string, format: date-time}
    confidential: {type: boolean, description: Set on a flag about a confidential issue.}
    suppressed: {type: boolean}
    rail: {type: string}
Task:
  type: object
  required: [id, forge, repo, target, role, agent, status, success, mr_url, error, follow_up_issues, issue_iid, issue_title, project_id, turns_used, elapsed_seconds, cost_usd, charged_usd, review_verdict, queued_at]
  properties:
    id: {type: string}
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    url: {type: string}
    role: {$ref: "#/components/schemas/Role"}
    agent: {type: string}
    runner: {type: string}
    external: {type: boolean}
    run: {type: string}
    attempt: {type: integer}
    host: {type: string}
    status: {$ref: "#/components/schemas/TaskStatus"}
    success: {type: boolean}
    mr_url: {type: string}
    error: {type: string}
    summary: {type: string}
    follow_up_issues: {type: array, items: {type: string}}
    delivered: {type: boolean}
    issue_iid: {type: integer}
    issue_title: {type: string}
    project_id: {type: integer}
    turns_used: {type: integer, nullable: true}
    elapsed_seconds: {type: number}
    cost_usd: {type: number, nullable: true}
    charged_usd: {type: number}
    review_verdict: {nullable: true, allOf: [{$ref: "#/components/schemas/Verdict"}]}
    queued_at: {type: string, format: date-time}
    started_at: {type: string, format: date-time}
    finished_at: {type: string, format: date-time}
Verdict:
  type: object
  required: [approved, reason, merged]
  properties:
    approved: {type: boolean}
    reason: {type: string}
    merged: {type: boolean}
TaskReport:
  type: object
  required: [id, repo, target, status]
  properties:
    id: {type: string}
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    agent: {type: string}
    status: {$ref: "#/components/schemas/TaskStatus"}
    turns: {type: integer, nullable: true}
    cost_usd: {type: number, nullable: true}
    mr_url: {type: string}
    started_at: {type: string, format: date-time}
    finished_at: {type: string, format: date-time}
Logs:
  type: object
  required: [transcript, stderr]
  properties:
    transcript: {type: string}
    stderr: {type: string}
Explanation:
  type: object
  required: [forge, repo, target, url, title, opinions]
  properties:
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    url: {type: string}
    title: {type: string}
    opinions: {type: array, items: {$ref: "#/components/schemas/Opinion"}}
Opinion:
  type: object
  required: [by, target, answer, reason]
  properties:
    by: {type: string}
    target: {type: string}
    answer: {type: string}
    reason: {type: string}
    again: {type: string, format: date-time}
SweepRequest:
  type: object
  properties:
    projects: {type: array, items: {type: string}}
    mode: {$ref: "#/components/schemas/Mode"}
SweepLine:
  type: object
  properties:
    progress: {$ref: "#/components/schemas/SweepProgress"}
    report: {$ref: "#/components/schemas/SweepReport"}
    problem: {$ref: "#/components/schemas/Problem"}
SweepProgress:
  type: object
  required: [repo, rule, done, total]
  properties:
    repo: {type: string}
    rule: {type: string}
    done: {type: integer}
    total: {type: integer}
SweepReport:
  type: object
  required: [mode, findings, rules, forge_reads, forge_writes]
  properties:
    mode: {$ref: "#/components/schemas/Mode"}
    findings: {type: array, items: {$ref: "#/components/schemas/Entry"}}
    rules: {type: array, items: {$ref: "#/components/schemas/RuleTally"}}
    forge_reads: {type: integer}
    forge_writes: {type: integer}
    notes: {type: array, items: {type: string}}
    errors: {type: array, items: {type: string}}
RuleTally:
  type: object
  required: [rule, examined, fired, passed_over]
  properties:
    rule: {type: string}
    examined: {type: integer}
    fired: {type: integer}
    passed_over: {type: object, additionalProperties: {type: integer}}
Preview:
  type: object
  required: [issues, skipped, budget_usd, max_turns]
  properties:
    issues: {type: array, items: {$ref: "#/components/schemas/RunItem"}}
    skipped: {type: array, items: {$ref: "#/components/schemas/RunItem"}}
    budget_usd: {type: number}
    max_turns: {type: integer}
RunRequest:
  type: object
  properties:
    targets: {type: array, items: {type: string}}
    by: {type: string}
RunItem:
  type: object
  required: [forge, repo, target, url, issue_iid, title, status]
  properties:
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    url: {type: string}
    issue_iid: {type: integer}
    title: {type: string}
    label: {type: string}
    status: {type: string, enum: [pending, running, success, failed, skipped]}
    reason: {type: string}
    task: {type: string}
    mr_url: {type: string}
Run:
  type: object
  required: [id, by, host, total, budget_usd, cost_usd, success_count, failure_count, skipped_count, success_rate, started_at]
  properties:
    id: {type: string}
    by: {type: string}
    host: {type: string}
    thread: {$ref: "#/components/schemas/Thread"}
    items: {type: array, items: {$ref: "#/components/schemas/RunItem"}}
    total: {type: integer}
    budget_usd: {type: number}
    cost_usd: {type: number}
    success_count: {type: integer}
    failure_count: {type: integer}
    skipped_count: {type: integer}
    success_rate: {type: number}
    started_at: {type: string, format: date-time}
    finished_at: {type: string, format: date-time}
Thread:
  type: object
  required: [channel, ts]
  properties:
    channel: {type: string}
    ts: {type: string}
Status:
  type: object
  required: [version, host, ready, paused, model_outage, janitor_enabled, janitor_mode, self_maintenance, attention, attention_total, running, queued, run, spend, rules, projects, consumers, warnings, last_event]
  properties:
    version: {type: string}
    host: {type: string}
    ready: {type: boolean}
    paused: {nullable: true, allOf: [{$ref: "#/components/schemas/Hold"}]}
    model_outage: {nullable: true, allOf: [{$ref: "#/components/schemas/Hold"}]}
    janitor_enabled: {type: boolean}
    janitor_mode: {$ref: "#/components/schemas/Mode"}
    self_maintenance: {type: boolean}
    attention: {type: array, items: {$ref: "#/components/schemas/Attention"}}
    attention_total: {type: integer}
    running: {type: integer}
    queued: {type: integer}
    run: {nullable: true, allOf: [{$ref: "#/components/schemas/Run"}]}
    spend: {$ref: "#/components/schemas/Spend"}
    rules: {type: array, items: {$ref: "#/components/schemas/RuleCount"}}
    projects: {type: array, items: {$ref: "#/components/schemas/ProjectHealth"}}
    consumers: {type: array, items: {$ref: "#/components/schemas/ConsumerHealth"}}
    warnings: {type: array, items: {type: string}}
    last_event: {type: integer}
Hold:
  type: object
  required: [since, reason]
  properties:
    since: {type: string, format: date-time}
    reason: {type: string}
Attention:
  type: object
  required: [kind, forge, repo, target, url, title, reason, since]
  properties:
    kind: {type: string, enum: [ready, bailed_out, flag, parked, left, finding]}
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    url: {type: string}
    title: {type: string}
    rule: {type: string}
    action: {$ref: "#/components/schemas/Action"}
    reason: {type: string}
    since: {type: string, format: date-time}
Spend:
  type: object
  required: [day, spent_usd, reserved_usd, limit_usd, runs, run_limit]
  properties:
    day: {type: string}
    spent_usd: {type: number}
    reserved_usd: {type: number}
    limit_usd: {type: number}
    runs: {type: integer}
    run_limit: {type: integer}
RuleCount:
  type: object
  required: [rule, mode, fired, would_have]
  properties:
    rule: {type: string}
    mode: {type: string, enum: ["off", dry-run, auto-heal]}
    fired: {type: integer}
    would_have: {type: integer}
ProjectHealth:
  type: object
  required: [forge, repo, url, unannounced_changes, has_task_reports]
  properties:
    forge: {type: string}
    repo: {type: string}
    url: {type: string}
    last_delivery: {type: string, format: date-time}
    last_good_sweep: {type: string, format: date-time}
    error: {type: string}
    unannounced_changes: {type: integer}
    has_task_reports: {type: boolean}
ConsumerHealth:
  type: object
  required: [name, lag, dropped]
  properties:
    name: {type: string}
    lag: {type: integer}
    dropped: {type: integer}
TaskEvent:
  type: object
  required: [type, task, ts]
  properties:
    id: {type: integer}
    type: {type: string, enum: [task]}
    task: {$ref: "#/components/schemas/Task"}
    ts: {type: string, format: date-time}
ReviewEvent:
  type: object
  required: [type, forge, repo, target, url, issue_iid, issue_title, commit, outcome, reason, ts]
  properties:
    id: {type: integer}
    type: {type: string, enum: [review]}
    forge: {type: string}
    repo: {type: string}
    target: {type: string}
    url: {type: string}
    issue_iid: {type: integer}
    issue_title: {type: string}
    commit: {type: string}
    outcome: {type: string, enum: [ignore, waiting, left, rejected, rework, parked, reviewing, merged]}
    reason: {type: string}
    run: {type: string}
    ts: {type: string, format: date-time}
RunEvent:
  type: object
  required: [type, change, run, ts]
  properties:
    id: {type: integer}
    type: {type: string, enum: [run]}
    change: {type: string, enum: [started, skipped, budget_spent, finished]}
    run: {$ref: "#/components/schemas/Run"}
    item: {$ref: "#/components/schemas/RunItem"}
    ts: {type: string, format: date-time}
Notice:
  type: object
  required: [type, kind, details, ts]
  properties:
    id: {type: integer}
    type: {type: string, enum: [notice]}
    kind: {type: string, enum: [parked, model_outage, model_recovered, daily_limit, paused, resumed]}
    subject: {$ref: "#/components/schemas/Subject"}
    details: {type: string}
    ts: {type: string, format: date-time}
