// A sandbox's events, newest first.
import { fill, h } from "./dom.js";
import { clock, oneLine } from "./format.js";
import { follow } from "./live.js";
import { empty, problem } from "./widgets.js";

const MOST_ROWS = 500;
/** The members of a body that say most. */
const TELLING = ["kind", "cause", "desired", "state", "verdict", "host", "error"];

/** @param {BusEvent} event */
function rowOf(event) {
  const gist = TELLING.map((name) => event.body[name]).filter(
    (value) => value && event.type !== `sandbox.${value}`,
  );
  return h(
    "details",
    { "data-key": event.time },
    h(
      "summary",
      {},
      h("time", { title: new Date(event.time).toLocaleString() }, clock(event.time, 3)),
      h("strong", { class: Boolean(event.body.error) && "risky" }, event.type),
      h("span", { class: "gist" }, oneLine(gist.join(" · "))),
      h("small", {}, event.service),
    ),
    h("pre", { class: "text" }, JSON.stringify(event, null, 2)),
  );
}

/** @param {AbortSignal} signal @param {string} sandboxId */
export function timelinePanel(signal, sandboxId) {
  const trouble = h("div");
  const none = empty("No events", "This sandbox's events will be listed here as they happen.");
  const rows = h("div", { class: "card rows timeline" });
  follow(`/events?sandbox_id=${sandboxId}`, signal, {
    after: "0",
    onHealth: (error) => fill(trouble, Boolean(error) && problem(error)),
    onEvent(/** @type {BusEvent} */ event) {
      none.remove();
      rows.prepend(rowOf(event));
      rows.children[MOST_ROWS]?.remove();
    },
  });
  return h("div", { class: "stack" }, trouble, none, rows);
}
