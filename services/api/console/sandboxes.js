// The list of sandboxes.
import { actionsOf, askToCreate } from "./actions.js";
import { all } from "./api.js";
import { h } from "./dom.js";
import { counted, shortId, size } from "./format.js";
import { refresh } from "./live.js";
import { badge, button, empty, heading, liveRegion, sandboxLink, table, when } from "./widgets.js";

const MOST_ROWS = 200;

/** @param {Sandbox} sandbox @param {string} filter Words, all of which must occur. */
function passes({ id, name, state, template, metadata }, filter) {
  const pairs = Object.entries(metadata).map((pair) => pair.join("="));
  const text = [id, name, state, template, ...pairs].join(" ").toLowerCase();
  return filter
    .toLowerCase()
    .split(" ")
    .every((word) => text.includes(word));
}

/** @param {Sandbox[]} sandboxes @param {string} filter */
function listOf(sandboxes, filter) {
  const matching = sandboxes.filter((sandbox) => passes(sandbox, filter));
  const running = matching.filter(({ state }) => state === "running");
  if (!sandboxes.length) {
    return empty("No sandboxes yet", [
      "Make one here, or with ",
      h("code", {}, "berth create"),
      ". It will show up at once.",
    ]);
  }
  if (!matching.length)
    return empty(
      "Nothing matches",
      "The filter looks at names, ids, states, templates and metadata.",
    );
  return [
    table(
      matching.slice(0, MOST_ROWS),
      {
        Name: (sandbox) => [
          sandboxLink(sandbox),
          sandbox.parent_id && h("small", {}, `fork of ${shortId(sandbox.parent_id)}`),
        ],
        State: ({ state }) => badge(state),
        Template: ({ template }) => template,
        Size: ({ resources }) => size(resources),
        Created: ({ created_at }) => when(created_at),
        Actions: (sandbox) => actionsOf(sandbox, true),
      },
      ({ id }) => id,
    ),
    h(
      "p",
      { class: "muted" },
      `${counted(matching.length, "sandbox", "sandboxes")}, ${running.length} running.`,
      matching.length > MOST_ROWS && ` These are the newest ${MOST_ROWS}; filter to find others.`,
    ),
  ];
}

/** @param {AbortSignal} signal @returns {View} */
export function sandboxesPage(signal) {
  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    "aria-keyshortcuts": "/",
    oninput: refresh,
  });
  return {
    element: h(
      "div",
      { class: "stack" },
      heading(
        "Sandboxes",
        filter,
        button("New sandbox", askToCreate, { class: "primary", "aria-keyshortcuts": "n" }),
      ),
      liveRegion(signal, async () => listOf(await all("/sandboxes", signal), filter.value)),
    ),
  };
}
