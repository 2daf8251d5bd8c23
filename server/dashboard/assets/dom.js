// The only ways in which data reaches the page. Strings become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

const present = (value) => value !== undefined && value !== null && value !== false && value !== "";

export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(present));
  return node;
}

// link is plain text unless the address is a web page's.
export function link(url, className, text) {
  if (!/^https?:\/\//i.test(url ?? "")) return el("span", { class: className }, text);
  return el("a", { class: className, href: url, target: "_blank", rel: "noopener noreferrer" }, text);
}

// button names an action of main.js. As nodes carry no listeners, equal ones can stand in for each other.
export function button(text, action, argument, attributes = {}) {
  return el("button", { "data-do": action, "data-arg": argument, ...attributes }, text);
}

export const badge = (tone, text) => el("span", { class: "badge", "data-tone": tone }, text);
export const state = (tone, text, extra = "") => el("span", { class: `state ${extra}`, "data-tone": tone }, text);
export const toned = (tone, text) => text && el("p", { class: "toned", "data-tone": tone }, text);
export const empty = (headline, text, tone) => el("li", { class: "empty", "data-tone": tone }, el("strong", {}, headline), text);

export function meta(...parts) {
  return el("p", { class: "meta" }, parts.filter(present).map((part) => el("span", {}, part)));
}

// bar draws a solid and a hatched share of a whole. The figures are always beside it in words.
export function bar(solid, hatched, whole, tone) {
  const share = (value, className) => {
    if (!(value > 0)) return null;
    const node = el("span", { class: className });
    node.style.width = `${(100 * value) / Math.max(whole, solid + hatched)}%`;
    return node;
  };
  return el("div", { class: "bar", "aria-hidden": "true", "data-tone": tone }, share(solid), share(hatched, "hatched"));
}

export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// fill gives a container new children. Those that have not changed stay, and with them the focus,
// the selection and a click under way. Children that can move or hold the focus carry a data-key.
export function fill(id, ...children) {
  const container = byId(id);
  const keyOf = (node, index) => node.dataset.key ?? index;
  const old = new Map([...container.children].map((node, i) => [keyOf(node, i), node]));
  const wanted = children.flat().filter(present).map((node, i) => {
    const before = old.get(keyOf(node, i));
    old.delete(keyOf(node, i));
    return before?.isEqualNode(node) ? before : node;
  });

  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  const kept = new Set(wanted);
  for (const node of [...container.children]) if (!kept.has(node)) node.remove();
  let next = container.firstElementChild;
  for (const node of wanted) {
    if (node === next) next = next.nextElementSibling;
    else container.insertBefore(node, next);
  }
  if (focused && focused !== document.activeElement) refocus(container, focused);
}

// refocus finds the control that took another's place, or else the heading of its section.
function refocus(container, lost) {
  const identity = (node) =>
    [node.closest("[data-key]")?.dataset.key, node.dataset.do, node.dataset.arg, node.getAttribute("href")].join("\n");
  const twin = [...container.querySelectorAll("a, button")].find((node) => identity(node) === identity(lost));
  (twin ?? container.closest("section")?.querySelector("h2") ?? byId("headline")).focus({ preventScroll: true });
}
