// The UI components that the pages share.
import { ApiError } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { ago, messageOf, nameOf, shortId } from "./format.js";
import { reloadOnChange, refresh } from "./live.js";

const TOAST_MS = 6000;
const TONES = {
  good: ["running", "ready", "succeeded", "allow", "added"],
  bad: ["failed", "lost", "unhealthy", "deny", "removed"],
  idle: ["suspended", "stopped", "closed", "canceled"],
  warn: ["paused", "draining", "modified"],
};

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} message @param {"good" | "bad"} tone A bad one stays until it is dismissed. */
export function toast(message, tone = "good") {
  const note = h("div", { class: `toast ${tone}` });
  const dismiss = () => note.remove();
  fill(
    note,
    h("span", {}, message),
    h("button", { class: "quiet", "aria-label": "Dismiss", onclick: dismiss }, "×"),
  );
  toasts.append(note);
  if (tone === "good") setTimeout(dismiss, TOAST_MS);
}

/**
 * A button that is busy while its action runs. A toast shows the action's error or returned text.
 * @param {Child} label @param {() => unknown} action @param {import("./dom.js").Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      const outcome = await action();
      if (typeof outcome === "string") toast(outcome);
    } catch (error) {
      toast(messageOf(error), "bad");
    }
    element.ariaBusy = null;
    refresh();
  });
  return element;
}

/** @param {string} state */
export function badge(state) {
  const tone = Object.entries(TONES).find(([, states]) => states.includes(state))?.[0];
  return h("span", { class: `badge ${tone ?? "busy"}` }, state);
}

/** @param {string} time */
export function relativeTime(time) {
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));
}

/** @param {Sandbox | string} sandbox The record, or only its id. */
export function sandboxLink(sandbox) {
  const [id, name] =
    typeof sandbox === "string" ? [sandbox, shortId(sandbox)] : [sandbox.id, nameOf(sandbox)];
  return h("a", { href: `#/sandboxes/${id}`, class: "name" }, name);
}

/** @param {Child} title @param {Child[]} tools */
export function heading(title, ...tools) {
  return h("header", { class: "heading" }, h("h1", {}, title), h("div", { class: "tools" }, tools));
}

/** @param {string} title @param {Child[]} advice */
export function empty(title, ...advice) {
  return h(
    "div",
    { class: "empty" },
    h("h2", {}, title),
    advice.map((each) => h("p", {}, each)),
  );
}

/** @param {unknown} error */
export function errorMessage(error) {
  return h("p", { class: "problem", role: "alert" }, messageOf(error));
}

export function loading() {
  return h("p", { class: "loading" }, "Loading…");
}

/** @param {Record<string, Child>} entries Those with nothing to show are left out. */
export function facts(entries) {
  return h(
    "dl",
    { class: "facts" },
    Object.entries(entries).map(
      ([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)),
    ),
  );
}

/** @param {number} used @param {number} total @param {string} caption */
export function meter(used, total, caption) {
  return h("label", { class: "meter" }, caption, h("progress", { value: used, max: total || 1 }));
}

/**
 * @template Item
 * @param {Item[]} items @param {Record<string, (item: Item) => Child>} columns By title.
 * @param {(item: Item) => string} [keyOf] Lets the focus follow its row.
 */
export function table(items, columns, keyOf) {
  const cells = Object.entries(columns);
  return h(
    "div",
    { class: "card scrolls" },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          cells.map(([title]) => h("th", { "data-column": title }, title)),
        ),
      ),
      h(
        "tbody",
        {},
        items.map((item) =>
          h(
            "tr",
            { "data-key": keyOf?.(item) },
            cells.map(([title, cell]) => h("td", { "data-column": title }, cell(item))),
          ),
        ),
      ),
    ),
  );
}

/**
 * An element that shows the result of `draw`, and redraws it on every change. An error is shown
 * above the previous content, unless the resource no longer exists.
 * @param {AbortSignal} signal @param {() => Promise<Child>} draw
 */
export function liveRegion(signal, draw) {
  const errorArea = h("div");
  const content = h("div", { class: "stack" }, loading());
  reloadOnChange(signal, async () => {
    try {
      redraw(content, await draw());
      fill(errorArea);
    } catch (error) {
      const isGone = error instanceof ApiError && error.status === 404;
      if (isGone || content.querySelector(":scope > .loading")) fill(content);
      redraw(errorArea, errorMessage(error));
    }
  });
  return h("div", { class: "stack" }, errorArea, content);
}

/** An element that shows the result of `draw`, once. @param {() => Promise<Child>} draw */
export function asyncRegion(draw) {
  const element = h("div", { class: "stack" }, loading());
  draw()
    .catch(errorMessage)
    .then((content) => fill(element, content));
  return element;
}
