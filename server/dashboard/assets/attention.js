import { badge, button, el, empty, fill, setText } from "./dom.js";
import { ago, count, heading, localTimes, ref, shortRef } from "./format.js";

const page = 8;

const kinds = {
  ready: { label: "Ready to merge", tone: "good", repeats: /^ready to merge: / },
  left: { label: "Left for you", tone: "info" },
  parked: { label: "Parked", tone: "warn", retry: true },
  bailed_out: { label: "Bailed out", tone: "bad", retry: true, repeats: /^bailed out — / },
  flag: { label: "Flagged", tone: "warn" },
  finding: { label: "Dry-run finding", tone: "plain" },
};

export function showAttention(status, view) {
  const total = status.attention_total;
  setText("headline", total ? `${count(total, "thing")} ${total === 1 ? "needs" : "need"} you` : "Nothing needs you");
  document.title = total ? `(${total}) minh` : "minh";

  const groups = Map.groupBy(status.attention, (item) => item.kind);
  if (groups.size < 2 || !groups.has(view.kind)) view.kind = "";
  const tab = (kind, label, size) =>
    button([label, el("span", {}, size)], "kind", kind, { class: "quiet", "aria-pressed": String(kind === view.kind) });
  fill("kinds", groups.size > 1 && [
    tab("", "All", status.attention.length),
    ...Object.keys(kinds).filter((kind) => groups.has(kind)).map((kind) => tab(kind, kinds[kind].label, groups.get(kind).length)),
  ]);

  const items = groups.get(view.kind) ?? status.attention;
  const shown = view.expanded.has("attention") ? items : items.slice(0, page);
  fill("attention", shown.map(row), !total && nothing(status.projects));
  fill("attention-more",
    expander("attention", items.length, page, view),
    total > status.attention.length && el("span", {}, `Only the newest ${status.attention.length} are listed.`));
}

// nothing gives the all-clear only when minh has been able to look.
function nothing(projects) {
  const unseen = projects.filter((project) => project.error || !project.last_good_sweep).length;
  if (unseen) return empty("Not all is known yet", `${count(unseen, "project")} still ${unseen === 1 ? "needs" : "need"} a good sweep. See Health, below.`);
  return empty("All clear", "Merge requests that are ready, parked issues and the janitor’s findings appear here.", "good");
}

// expander is the button under a list that is cut short.
export function expander(list, size, limit, view) {
  return size > limit &&
    button(view.expanded.has(list) ? "Show fewer" : `Show ${size - limit} more`, "expand", list, { class: "quiet" });
}

function row(item) {
  const kind = kinds[item.kind] ?? kinds.flag;
  const reason = localTimes(item.reason.replace(kind.repeats ?? "", "")); // without what the badge says
  const would = item.kind === "finding" && item.action && `Would ${item.action}: `;
  return el("li", { class: "row", "data-key": `${item.kind} ${item.rule} ${ref(item)}` },
    badge(kind.tone, kind.label),
    el("div", { class: "what" }, heading(item, item.title), el("p", { class: "reason", title: item.rule }, would, reason)),
    ago(item.since),
    el("div", { class: "actions" },
      kind.retry && button("Retry", "retry", ref(item), { "aria-label": `Retry ${shortRef(item)}` }),
      button("Explain", "explain", ref(item), { class: "quiet", "aria-label": `Explain ${shortRef(item)}` })));
}
