// The list of sandboxes.
import { actionsOf } from "./actions.js";
import { firstPage } from "./api.js";
import { showCreateDialog } from "./create.js";
import { h } from "./dom.js";
import { containsWords, nameOf, plural, shortId, size } from "./format.js";
import { dataRegion } from "./regions.js";
import {
  badge,
  button,
  clipped,
  empty,
  filterInput,
  heading,
  sandboxLink,
  table,
  relativeTime,
} from "./widgets.js";

const MAX_ROWS = 200;

/** @param {Sandbox} sandbox @param {string} filter Words, all of which must occur. */
function matchesFilter({ id, name, state, template, metadata }, filter) {
  const pairs = Object.entries(metadata).map((pair) => pair.join("="));
  return containsWords([id, name, state, template, ...pairs], filter);
}

/**
 * If there are too many sandboxes to load, has the API filter by the words of the form KEY=VALUE.
 * @param {string} filter @param {AbortSignal} signal @returns {Promise<Page<Sandbox>>}
 */
async function load(filter, signal) {
  const pairs = [...filter.matchAll(/(\S+?)=(\S+)/g)].map(([, key, value]) => [
    `metadata.${key}`,
    value,
  ]);
  /** @type {Page<Sandbox>} */
  const page = await firstPage("/sandboxes", signal);
  if (!page.next_cursor || !pairs.length) return page;

  /** @type {Page<Sandbox>} */
  const picked = await firstPage("/sandboxes", signal, pairs);
  return picked.data.length ? picked : page;
}

/** @param {Page<Sandbox>} page @param {string} filter */
function listOf({ data: sandboxes, next_cursor }, filter) {
  const partial =
    next_cursor &&
    ` Only the newest ${sandboxes.length} are looked at; KEY=VALUE finds older ones.`;
  const matching = sandboxes.filter((sandbox) => matchesFilter(sandbox, filter));
  const running = matching.filter(({ state }) => state === "running");
  const names = new Map(sandboxes.map((sandbox) => [sandbox.id, nameOf(sandbox)]));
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
      matching.slice(0, MAX_ROWS),
      {
        Name: (sandbox) => [
          sandboxLink(sandbox),
          sandbox.parent_id &&
            h(
              "small",
              {},
              clipped(`fork of ${names.get(sandbox.parent_id) ?? shortId(sandbox.parent_id)}`),
            ),
        ],
        State: ({ state }) => badge(state),
        Template: ({ template }) => template && clipped(template),
        Size: ({ resources }) => size(resources),
        Created: ({ created_at }) => relativeTime(created_at),
        Actions: (sandbox) => actionsOf(sandbox, true),
      },
      ({ id }) => id,
    ),
    h(
      "p",
      { class: "muted" },
      `${plural(matching.length, "sandbox", "sandboxes")}, ${running.length} running.`,
      matching.length > MAX_ROWS && ` These are the newest ${MAX_ROWS}; filter to find others.`,
      partial,
    ),
  ];
}

/** @param {AbortSignal} signal @returns {View} */
export function sandboxesPage(signal) {
  const filter = filterInput();
  return {
    element: h(
      "div",
      { class: "stack" },
      heading(
        "Sandboxes",
        filter,
        button("New sandbox", () => showCreateDialog(), {
          class: "primary",
          "aria-keyshortcuts": "n",
        }),
      ),
      dataRegion(signal, {
        load: (attempt) => load(filter.value, attempt),
        draw: (page) => listOf(page, filter.value),
        filter,
      }),
    ),
  };
}
