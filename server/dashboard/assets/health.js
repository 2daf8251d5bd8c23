import { expander } from "./attention.js";
import { bar, button, byId, el, empty, fill, link, meta, setText, state, toned } from "./dom.js";
import { ago, count, date, money } from "./format.js";

const page = 5;

// showState is what holds for all of minh: its modes, and whatever stops it.
export function showState(status) {
  const mode = (name, value) => el("span", {}, `${name} `, el("b", {}, value));
  fill("modes",
    mode("Janitor", status.janitor_enabled ? status.janitor_mode : "off"),
    mode("Agents", !status.self_maintenance ? "off" : status.paused || status.model_outage ? "held" : "on"));

  const banner = (tone, lead, text, action) =>
    el("div", { class: "banner", "data-tone": tone, "data-key": lead + text }, el("p", {}, el("strong", {}, lead), " ", text), action);
  const since = (hold) => `Since ${date(hold.since)}: ${hold.reason}`;
  fill("banners",
    !status.ready && banner("bad", "Not ready.", "Deliveries cannot be stored."),
    status.paused && banner("warn", "Paused: no new tasks or forge writes.", since(status.paused)),
    status.model_outage && banner("bad", "The model API is failing.", since(status.model_outage),
      !status.paused && button("Try again now", "resume")),
    status.warnings.map((warning) => banner("warn", "Warning.", warning)));

  const hold = byId("hold");
  hold.hidden = false;
  hold.dataset.do = status.paused ? "resume" : "pause";
  hold.className = status.paused ? "primary" : "";
  setText("hold", status.paused ? "Resume" : "Pause");
  setText("about", `minh ${status.version} on ${status.host}`);
}

export function showSpend({ spent_usd: spent, reserved_usd: reserved, limit_usd: limit, runs, run_limit: runLimit }) {
  const tone = spent >= limit ? "bad" : spent + reserved >= 0.8 * limit ? "warn" : null;
  fill("spend",
    el("p", { class: "amount" }, el("b", {}, money(spent)), ` of ${money(limit)}`),
    bar(spent, reserved, limit, tone),
    meta(
      reserved > 0 && `${money(reserved)} reserved`,
      `${money(Math.max(0, limit - spent - reserved))} left`,
      runLimit ? `${runs} of ${count(runLimit, "run")}` : count(runs, "run")));
}

export function showRules({ rules, janitor_mode: usual }) {
  const most = Math.max(1, ...rules.map((rule) => rule.fired + rule.would_have));
  fill("rules", rules.map(({ rule, mode, fired, would_have: would }) => el("li", { "data-key": rule },
    el("div", { class: "split" },
      el("span", {}, el("code", {}, rule), mode !== usual && el("span", { class: "when" }, mode)),
      el("span", { class: "cost", title: `Fired ${fired}, would have fired ${would}` },
        (fired > 0 || !would) && String(fired),
        would > 0 && el("span", { class: "ref" }, fired ? ` + ${would}` : would))),
    bar(fired, would, most))));
}

export function showHealth({ projects, consumers }, view) {
  const sum = (field) => consumers.reduce((total, consumer) => total + consumer[field], 0);
  const backlog = sum("lag") ? `${count(sum("lag"), "event")} waiting` : "No backlog";
  setText("backlog", sum("dropped") ? `${backlog}, ${sum("dropped")} dropped` : backlog);

  const trouble = (project) => (project.error ? 2 : project.unannounced_changes ? 1 : 0);
  const sorted = projects.toSorted((a, b) => trouble(b) - trouble(a));
  fill("projects", (view.expanded.has("projects") ? sorted : sorted.slice(0, page)).map(projectRow),
    !projects.length && empty("No projects", "Add one to the configuration."));
  fill("projects-more", expander("projects", projects.length, page, view));
}

function verdict(project) {
  if (project.error) return state("bad", "Sweep failed");
  if (project.unannounced_changes) return state("warn", "Missed deliveries");
  return project.last_good_sweep ? state("good", "Healthy") : state("plain", "Not swept yet");
}

function projectRow(project) {
  const missed = project.unannounced_changes;
  return el("li", { "data-key": `${project.forge}:${project.repo}` },
    el("div", { class: "split" }, link(project.url, "title", project.repo), verdict(project)),
    meta(
      project.last_delivery ? ["Last delivery ", ago(project.last_delivery)] : "No delivery yet",
      project.last_good_sweep && ["good sweep ", ago(project.last_good_sweep)]),
    toned("bad", project.error),
    missed > 0 && toned("warn", [`A sweep found ${count(missed, "change")} that no delivery announced. Check the webhook with `,
      el("code", {}, "minh doctor"), "."]));
}
