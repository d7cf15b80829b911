// A sandbox's events, newest first.
import { fill, h } from "./dom.js";
import { clock, dateAndTime, oneLine } from "./format.js";
import { followEvents } from "./live.js";
import { empty, errorMessage, loading } from "./widgets.js";

const MAX_ROWS = 500;
/** The fields of an event's body that its one-line summary shows. */
const SUMMARY_FIELDS = ["kind", "cause", "desired", "state", "verdict", "host", "error"];

/** @param {BusEvent} event */
function rowOf(event) {
  const summary = SUMMARY_FIELDS.map((name) => event.body[name]).filter(
    (value) => value && event.type !== `sandbox.${value}`,
  );
  return h(
    "details",
    { "data-key": event.time },
    h(
      "summary",
      {},
      h("time", { title: dateAndTime(event.time) }, clock(event.time, 3)),
      h("strong", { class: Boolean(event.body.error) && "risky" }, event.type),
      h("span", { class: "event-summary" }, oneLine(summary.join(" · "))),
      h("small", {}, event.service),
    ),
    h("pre", { class: "text" }, JSON.stringify(event, null, 2)),
  );
}

/** @param {AbortSignal} signal @param {string} sandboxId */
export function timelinePanel(signal, sandboxId) {
  const errorArea = h("div", {}, loading());
  const none = empty("No events", "This sandbox's events will be listed here as they happen.");
  none.hidden = true;
  const rows = h("div", { class: "card rows timeline" });
  followEvents(`/events?sandbox_id=${sandboxId}`, signal, {
    after: "0",
    onStatus(error) {
      fill(errorArea, Boolean(error) && errorMessage(error));
      none.hidden = Boolean(error);
    },
    onEvent(/** @type {BusEvent} */ event) {
      none.remove();
      rows.prepend(rowOf(event));
      rows.children[MAX_ROWS]?.remove();
    },
  });
  return h("div", { class: "stack" }, errorArea, none, rows);
}
