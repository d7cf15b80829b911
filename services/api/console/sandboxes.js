// The list of sandboxes.
import { actionsOf, askToCreate } from "./actions.js";
import { newest } from "./api.js";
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

/**
 * Where there are too many to load, the API picks by each word of the form KEY=VALUE.
 * @param {string} filter @param {AbortSignal} signal @returns {Promise<Page<Sandbox>>}
 */
async function load(filter, signal) {
  const pairs = [...filter.matchAll(/(\S+?)=(\S+)/g)].map(([, key, value]) => [
    `metadata.${key}`,
    value,
  ]);
  /** @type {Page<Sandbox>} */
  const page = await newest("/sandboxes", signal);
  if (!page.next_cursor || !pairs.length) return page;

  /** @type {Page<Sandbox>} */
  const picked = await newest("/sandboxes", signal, pairs);
  return picked.data.length ? picked : page;
}

/** @param {Page<Sandbox>} page @param {string} filter */
function listOf({ data: sandboxes, next_cursor }, filter) {
  const partial =
    next_cursor &&
    ` Only the newest ${sandboxes.length} are looked at; KEY=VALUE finds older ones.`;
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
    return empty("Nothing matches", [
      "The filter looks at names, ids, states, templates and metadata.",
      partial,
    ]);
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
      partial,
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
      liveRegion(signal, async () => listOf(await load(filter.value, signal), filter.value)),
    ),
  };
}
