import { expander } from "./attention.js";
import { bar, button, el, empty, fill, link, meta, setText, state, toned } from "./dom.js";
import { ago, count, duration, heading, money, ref, shortRef } from "./format.js";

const page = 6;

export const statuses = {
  queued: ["plain", "Queued"],
  running: ["info", "Running"],
  success: ["good", "Succeeded"],
  failed: ["bad", "Failed"],
  interrupted: ["warn", "Interrupted"],
  cancelled: ["plain", "Cancelled"],
};

export const isActive = (task) => task.status === "running" || task.status === "queued";

export function showTasks(status, tasks, view) {
  const reported = tasks.filter((task) => task.external && isActive(task)).length;
  const counts = [[status.running, "running"], [status.queued, "queued"], [reported, "in another system"]];
  setText("task-counts", counts.filter(([n]) => n > 0).map((pair) => pair.join(" ")).join(", ") || "None running");
  fill("run", status.run && progress(status.run));

  // Only an issue's latest task offers a retry: an older failure has been overtaken.
  const latest = new Set([...Map.groupBy(tasks, ref).values()].map((same) => same[0]));
  const limit = Math.max(page, tasks.filter(isActive).length);
  const shown = view.expanded.has("tasks") ? tasks : tasks.slice(0, limit);
  fill("tasks", shown.map((task) => row(task, latest.has(task))), !tasks.length && empty("No tasks yet",
    status.self_maintenance
      ? "An agent starts when an issue is routed to it."
      : ["Set ", el("code", {}, "self_maintenance.enabled"), " to hand issues to agents."]));
  fill("tasks-more", expander("tasks", tasks.length, limit, view));
}

function progress(run) {
  const done = run.success_count + run.failure_count + run.skipped_count;
  return el("div", { class: "progress" },
    el("div", { class: "split" },
      el("span", { class: "title" }, `Run requested by ${run.by}`),
      meta(`${done} of ${count(run.total, "issue")}`, `${money(run.cost_usd)} of ${money(run.budget_usd)}`)),
    bar(done, Math.min(1, run.total - done), run.total));
}

export function facts(task) {
  const verdict = task.review_verdict;
  return meta(
    task.agent && task.role !== "review" ? `${task.role} by ${task.agent}` : task.role,
    task.attempt > 1 && `attempt ${task.attempt}`,
    task.external && "reported",
    task.turns_used !== null && count(task.turns_used, "turn"),
    task.elapsed_seconds > 0 && `took ${duration(task.elapsed_seconds)}`,
    ago(task.finished_at ?? task.started_at ?? task.queued_at),
    task.mr_url && link(task.mr_url, "", verdict?.merged ? "MR merged" : "MR"),
    verdict && !verdict.merged && (verdict.approved ? "approved" : "rejected"));
}

export function cost(task) {
  if (task.cost_usd !== null) return el("span", { class: "cost" }, money(task.cost_usd));
  if (!(task.charged_usd > 0)) return el("span", {});
  return el("span", { class: "cost", title: "The agent reported no cost. This is what was charged." }, `~${money(task.charged_usd)}`);
}

function row(task, isLatest) {
  const own = !task.external;
  const act = (text, action, argument, className) =>
    button(text, action, argument, { class: className, "aria-label": `${text} ${shortRef(task)}` });
  const stopped = !isActive(task) && task.status !== "success";
  return el("li", { class: "row", "data-key": task.id },
    state(...statuses[task.status], task.status),
    el("div", { class: "what" }, heading(task, task.issue_title), facts(task), toned(statuses[task.status][0], task.error)),
    cost(task),
    el("div", { class: "actions" },
      own && isActive(task) && act("Cancel", "confirmCancel", ref(task)),
      own && stopped && isLatest && act("Retry", "retry", ref(task)),
      own && task.status !== "queued" ? act("Transcript", "transcript", task.id, "quiet") : act("Explain", "explain", ref(task), "quiet")));
}
