import { api } from "./api.js";
import { badge, button, byId, el, fill, setText, state, toned } from "./dom.js";
import { date, heading, localTimes } from "./format.js";
import { facts, isActive, statuses } from "./tasks.js";

const sheet = byId("sheet");
const transcriptEvery = 3000;
const toastLife = 8000;

// Counts the dialogs shown, so that a slow answer cannot land in a later one.
let shown = 0;

const inset = (...children) => el("div", { class: "inset" }, ...children);

// open returns a function that fills the dialog, and says whether it is still there.
function open(title) {
  const mine = ++shown;
  setText("sheet-title", title);
  fill("sheet-body", inset(el("p", { class: "reason" }, "Loading…")));
  if (!sheet.open) sheet.showModal();
  return (...content) => {
    const current = sheet.open && mine === shown;
    if (current) fill("sheet-body", ...content);
    return current;
  };
}

export const close = () => sheet.close();

export async function explain(target) {
  const show = open("What minh makes of it");
  try {
    const e = await api(`explain?target=${encodeURIComponent(target)}`);
    show(inset(heading(e, e.title)), el("ul", { class: "rows" }, alike(e.opinions).map((group) => opinion(group, e.target))));
  } catch (error) {
    show(inset(toned("bad", error.message)));
  }
}

const answerTones = { pass: "plain", ignore: "plain", off: "plain", eligible: "good", merged: "good", flag: "warn", rejected: "bad" };

// alike gathers the opinions that differ only in whose they are.
const alike = (opinions) => [...Map.groupBy(opinions, (o) => JSON.stringify({ ...o, by: "" })).values()];

function opinion(group, asked) {
  const [{ target, answer, reason, again }] = group;
  return el("li", { class: "opinion" },
    el("span", {}, group.map(({ by }) => el("code", {}, by)), target !== asked && el("span", { class: "ref" }, `on ${target}`)),
    badge(answerTones[answer] ?? "info", answer === "pass" ? "no action" : answer),
    el("p", { class: "reason" }, localTimes(reason), again && `\nLooks again on ${date(again)}.`));
}

export async function transcript(id) {
  const show = open("Transcript");
  const path = `tasks/${encodeURIComponent(id)}`;
  const block = (title, text) => text && [el("h3", {}, title), el("pre", {}, text.trimEnd())];
  do {
    try {
      const task = await api(path);
      const logs = await api(`${path}/logs`);
      const current = show(inset(
        el("div", {}, el("div", { class: "split" }, heading(task, task.issue_title), state(...statuses[task.status])), facts(task)),
        toned("bad", task.error),
        task.summary !== task.review_verdict?.reason && task.summary && el("p", { class: "reason" }, task.summary),
        task.review_verdict && el("p", { class: "reason" }, `Reviewer: ${task.review_verdict.reason}`),
        block("Output", logs.transcript) || el("p", { class: "reason" }, isActive(task) ? "The output appears here when the task ends." : "No output was kept."),
        block("Standard error", logs.stderr)));
      if (!current || !isActive(task)) return;
    } catch (error) {
      show(inset(toned("bad", error.message)));
      return;
    }
    await new Promise((resolve) => setTimeout(resolve, transcriptEvery));
  } while (sheet.open);
}

export function confirmCancel(target) {
  open(`Cancel ${target.slice(target.indexOf(":") + 1)}?`)(inset(
    el("p", { class: "confirm" }, "minh stops the agent and parks the issue. It stays parked until somebody retries it."),
    el("div", { class: "actions" }, button("Keep going", "close"), button("Cancel and park", "cancel", target, { class: "danger" }))));
}

// toast tells how an order went. A failure stays until it is dismissed.
export function toast(tone, text) {
  const node = el("div", { class: "banner", "data-tone": tone }, el("p", {}, text), button("Dismiss", "dismiss", "", { class: "quiet" }));
  byId("toasts").replaceChildren(node);
  if (tone !== "bad") setTimeout(() => node.remove(), toastLife);
}
