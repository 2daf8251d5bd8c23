import { el, link } from "./dom.js";

export const money = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
export const count = (n, noun) => `${n.toLocaleString("en-GB")} ${noun}${n === 1 ? "" : "s"}`;

// ref is a subject as the API takes it.
export const ref = (subject) => `${subject.forge}:${subject.repo}${subject.target}`;
export const shortRef = (subject) => subject.repo + subject.target;

// heading is a title and its reference, as a link to the forge.
export function heading(subject, title) {
  return el("p", {},
    link(subject.url, "title", title || shortRef(subject)),
    title && [" ", el("span", { class: "ref" }, shortRef(subject))]);
}

export function duration(seconds) {
  const s = Math.round(seconds);
  return s < 120 ? `${s} s` : s < 7200 ? `${Math.round(s / 60)} min` : `${(s / 3600).toFixed(1)} h`;
}

function relative(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return `${Math.floor(minutes / (24 * 60))} days ago`;
}

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const date = (iso) => dates.format(new Date(iso));

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const stamp = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g;

// localTimes puts the UTC stamps in one of minh's reasons into the reader's own time.
export function localTimes(reason) {
  return reason?.replace(stamp, (iso) => {
    const time = new Date(iso);
    if (Number.isNaN(time.getTime())) return iso;
    return time.toDateString() === new Date().toDateString() ? clock.format(time) : date(iso);
  });
}

// Go writes a time that was never set as the year 1, where it does not leave it out.
export function ago(iso) {
  const time = Date.parse(iso);
  if (!(time > 0)) return el("span", {});
  return el("time", { class: "when", datetime: iso, title: date(iso) }, relative(time));
}
