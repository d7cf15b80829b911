// The UI components that the pages share.
import { h } from "./dom.js";
import { ago, dateAndTime, messageOf, nameOf, shortId } from "./format.js";
import { refresh } from "./live.js";
import { toast } from "./toasts.js";

const TONES = {
  good: ["running", "ready", "succeeded", "allow", "added"],
  bad: ["failed", "lost", "unhealthy", "deny", "removed"],
  idle: ["suspended", "stopped", "closed", "canceled", "private"],
  warn: ["paused", "draining", "modified", "public"],
};

/**
 * A button that is busy while its action runs. A toast shows the action's error or returned text.
 * @param {Child} label @param {() => unknown} action @param {import("./dom.js").Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", async () => {
    if (element.ariaBusy || element.ariaDisabled) return;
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
  return h("time", { datetime: time, title: dateAndTime(time) }, ago(time));
}

/** @param {Sandbox | string} sandbox The record, or only its id. */
export function sandboxLink(sandbox) {
  const [id, name] =
    typeof sandbox === "string" ? [sandbox, shortId(sandbox)] : [sandbox.id, nameOf(sandbox)];
  return h("a", { href: `#/sandboxes/${id}`, class: "name", title: name }, name);
}

/** Text that is cut if it is long, and is whole in its tooltip. @param {string} text */
export function clipped(text) {
  return h("span", { class: "name", title: text }, text);
}

/** Gives nothing if there are none. @param {string[]} texts */
export function tags(texts) {
  return (
    texts.length > 0 &&
    h(
      "span",
      { class: "tags" },
      texts.map((text) => h("code", {}, text)),
    )
  );
}

/** A link to a guest's page, which gets no handle on the console. @param {string} url @param {string} text */
export function externalLink(url, text) {
  return h(
    "a",
    { href: url, target: "_blank", rel: "noopener noreferrer", class: "name", title: text },
    text,
  );
}

export function filterInput() {
  return h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    "aria-keyshortcuts": "/",
    oninput: refresh,
  });
}

/** @param {string} note @param {Child[]} tools */
export function toolbar(note, ...tools) {
  return h(
    "div",
    { class: "heading" },
    h("p", { class: "muted" }, note),
    h("div", { class: "tools" }, tools),
  );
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
    { class: "card scrolls table" },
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
