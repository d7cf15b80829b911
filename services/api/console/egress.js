// What a sandbox has tried to reach, and what the gateway decided.
import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, clock, plural, oneLine } from "./format.js";
import { refresh } from "./live.js";
import { badge, empty, liveRegion, table } from "./widgets.js";

const MAX_ROWS = 200;

/** @param {EgressDecision[]} decisions Oldest first. */
function tableOf(decisions) {
  return [
    table(decisions.slice(-MAX_ROWS).reverse(), {
      Time: ({ time }) => h("time", { title: new Date(time).toLocaleString() }, clock(time)),
      Verdict: ({ verdict }) => badge(verdict),
      Destination: ({ host, port, error }) => [
        h("code", {}, oneLine(host), port && `:${port}`),
        error && h("small", {}, oneLine(error)),
      ],
      Protocol: ({ protocol }) => protocol,
      Rule: ({ rule, credential_rule }) => [
        oneLine(rule),
        credential_rule && h("small", {}, `with ${oneLine(credential_rule)}`),
      ],
      Sent: ({ bytes_sent }) => bytes(bytes_sent),
      Received: ({ bytes_received }) => bytes(bytes_received),
    }),
    h(
      "p",
      { class: "muted" },
      `${plural(decisions.length, "decision")}.`,
      decisions.length > MAX_ROWS && ` These are the newest ${MAX_ROWS}.`,
    ),
  ];
}

/** @param {AbortSignal} signal @param {string} sandboxId */
export function egressPanel(signal, sandboxId) {
  const onlyDenied = h("input", { type: "checkbox", onchange: refresh });
  /** The pages before the last one, which no longer change. @type {EgressDecision[]} */
  const earlierPages = [];
  let query = "";

  async function load() {
    for (;;) {
      /** @type {Page<EgressDecision>} */
      const { data, next_cursor } = await get(
        `/sandboxes/${sandboxId}/egress?limit=1000${query}`,
        signal,
      );
      if (!next_cursor) return [...earlierPages, ...data];
      earlierPages.push(...data);
      query = `&cursor=${encodeURIComponent(next_cursor)}`;
    }
  }

  return h(
    "div",
    { class: "stack" },
    h("label", { class: "inline" }, onlyDenied, "Only what was denied"),
    liveRegion(signal, async () => {
      const decisions = (await load()).filter(
        ({ verdict }) => !onlyDenied.checked || verdict === "deny",
      );
      return decisions.length
        ? tableOf(decisions)
        : empty(
            onlyDenied.checked ? "Nothing has been denied" : "No decisions yet",
            "Each look-up and connection that the network policy decides will be listed here.",
          );
    }),
  );
}
