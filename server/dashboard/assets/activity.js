import { el, empty, fill, link, state } from "./dom.js";
import { ago, count, localTimes, money, shortRef } from "./format.js";
import { statuses } from "./tasks.js";

const actions = { close: "Closed", bounce: "Bounced", redispatch: "Redispatched", flag: "Flagged", noop: "No longer needed" };

const outcomes = {
  merged: ["good", "Merged"],
  rejected: ["bad", "Rejected"],
  left: ["info", "Left for you"],
  rework: ["warn", "Rework"],
  parked: ["warn", "Parked"],
  reviewing: ["info", "In review"],
  waiting: ["plain", "Waiting"],
};

const notices = {
  parked: ["warn", "Parked"],
  model_outage: ["bad", "Model outage"],
  model_recovered: ["good", "Model is back"],
  daily_limit: ["warn", "Daily limit"],
  paused: ["warn", "Paused"],
  resumed: ["good", "Resumed"],
};

const changes = {
  started: ["info", "Run started"],
  skipped: ["plain", "Skipped"],
  budget_spent: ["warn", "Budget spent"],
  finished: ["good", "Run finished"],
};

// Each gives an event's tone, label, subject and text.
const readers = {
  janitor_action: (e) => e.dry_run
    ? ["plain", `Would ${e.action}`, e, e.details]
    : [{ flag: "warn", noop: "plain" }[e.action] ?? "good", actions[e.action], e, e.details],
  task: ({ task }) => {
    const [tone, label] = statuses[task.status];
    const role = task.role.charAt(0).toUpperCase() + task.role.slice(1);
    return [tone, `${role} ${label.toLowerCase()}`, task, task.error || task.issue_title || (task.external && `reported by ${task.agent}`)];
  },
  review: (e) => [...(outcomes[e.outcome] ?? ["plain", e.outcome]), e, e.reason],
  notice: (e) => [...(notices[e.kind] ?? ["plain", e.kind]), e.subject, e.details],
  run: ({ change, run, item }) => [...(changes[change] ?? ["plain", change]), item, item?.reason ?? (change === "started"
    ? `${count(run.total, "issue")}, requested by ${run.by}`
    : `${run.success_count} succeeded, ${run.failure_count} failed, ${money(run.cost_usd)} spent`)],
};

export function showActivity(events) {
  fill("activity", events.map(row), !events.length &&
    empty("Quiet so far", "Janitor actions, tasks and reviews appear here as they happen."));
}

function row(event) {
  const [tone, label, subject, text] = readers[event.type](event);
  return el("li", { "data-key": event.id },
    state(tone, label),
    el("p", { class: "reason" },
      subject && [link(subject.url, "ref", shortRef(subject)), " "], localTimes(text || ""), event.rule && [" ", el("code", {}, `(${event.rule})`)]),
    ago(event.ts));
}
