// An event only says that something changed. What the page shows is read again from the API.
import { showActivity } from "./activity.js";
import { api } from "./api.js";
import { showAttention } from "./attention.js";
import { close, confirmCancel, explain, toast, transcript } from "./dialogs.js";
import { byId, setText } from "./dom.js";
import { showHealth, showRules, showSpend, showState } from "./health.js";
import { Live } from "./live.js";
import { isActive, showTasks } from "./tasks.js";

const keptEvents = 60;
const recentTasks = 30;
const settle = 200; // ms for which a burst of events is gathered
const pollEvery = 10_000; // what needs a person can end with no event

const view = { kind: "", expanded: new Set() };
let status = null;
let tasks = [];
let events = [];
let connected = null;
let failure = "";

const live = new Live((event) => {
  events = [event, ...events.slice(0, keptEvents - 1)];
  drawActivity();
  refresh();
}, (isConnected) => {
  connected = isConnected;
  showConnection();
  refresh();
});

// coalesced makes a function that runs work soon, never twice at once, and once more if asked meanwhile.
function coalesced(delay, work) {
  let asked = false;
  let running = false;
  return async () => {
    asked = true;
    if (running) return;
    running = true;
    try {
      while (asked) {
        if (status) await new Promise((resolve) => setTimeout(resolve, delay));
        asked = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}

const drawActivity = coalesced(16, () => showActivity(events));

const refresh = coalesced(settle, async () => {
  try {
    const [fresh, recent] = await Promise.all([api("status"), api(`tasks?limit=${recentTasks}`)]);
    tasks = await activeFirst(fresh, recent);
    follow(fresh.last_event);
    status = fresh;
    failure = "";
    draw();
  } catch (error) {
    failure = error.message;
  }
  showConnection();
});

// activeFirst also finds the tasks that have run for so long that they are no longer recent.
async function activeFirst({ running, queued }, recent) {
  let active = recent.filter(isActive);
  if (active.filter((task) => !task.external).length < running + queued) {
    active = (await Promise.all([api("tasks?status=running"), api("tasks?status=queued")])).flat();
  }
  const ordered = [...active.filter((task) => task.status === "running"), ...active, ...recent];
  return [...Map.groupBy(ordered, (task) => task.id).values()].map((copies) => copies[0]);
}

// follow starts the stream a little in the past: at first, when the tab comes back, and when the
// ids have started again because the store was lost.
function follow(newest) {
  const lost = status !== null && newest < status.last_event;
  if (lost) {
    events = [];
    live.close();
    live.last = 0;
  }
  if (!document.hidden && !live.isOn) live.open(Math.max(live.last, newest - keptEvents));
}

function draw() {
  byId("view").hidden = false;
  showState(status);
  showAttention(status, view);
  showTasks(status, tasks, view);
  showActivity(events);
  showSpend(status.spend);
  showRules(status);
  showHealth(status, view);
}

function showConnection() {
  const [tone, text] = failure || connected === false ? ["bad", "Disconnected"] : connected ? ["good", "Live"] : ["plain", "Connecting"];
  byId("connection").dataset.tone = tone;
  setText("connection", text);
  byId("trouble").hidden = !failure;
  setText("trouble", failure && `This page may be out of date, and will catch up by itself. ${failure}`);
}

async function order(route, body, control) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true"; // not disabled, which would drop the focus
  close();
  try {
    toast("good", (await api(route, { ...body, by: "dashboard" })).message);
  } catch (error) {
    toast("bad", error.message);
  }
  control.ariaBusy = null;
  refresh();
}

const actions = {
  explain,
  transcript,
  confirmCancel,
  close,
  pause: (_, control) => order("pause", {}, control),
  resume: (_, control) => order("resume", {}, control),
  cancel: (target, control) => order("cancel", { target }, control),
  retry: (target, control) => order("retry", { target }, control),
  dismiss: (_, control) => control.parentElement.remove(),
  kind(kind) {
    view.kind = kind;
    draw();
  },
  expand(list) {
    if (!view.expanded.delete(list)) view.expanded.add(list);
    draw();
  },
};

document.addEventListener("click", ({ target }) => {
  const control = target.closest("[data-do]");
  if (control) actions[control.dataset.do](control.dataset.arg ?? "", control);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, dialog")) return;
  event.preventDefault();
  byId("explain-target").focus();
});

byId("explain-form").addEventListener("submit", (event) => {
  event.preventDefault();
  explain(byId("explain-target").value.trim());
});

// A browser keeps only six connections to a host, so a tab out of sight gives up its stream.
document.addEventListener("visibilitychange", () => (document.hidden ? live.close() : refresh()));

setInterval(() => {
  if (status) live.check(status.last_event);
  refresh();
}, pollEvery);
refresh();
