// The Egress tab: a sandbox's policy, what it has tried to reach, and what the gateway decided.
import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, clock, dateAndTime, plural, oneLine } from "./format.js";
import { hostsOf, policyCard, readPolicy, showAllowDialog } from "./policy.js";
import { dataRegion } from "./regions.js";
import { badge, button, empty, table } from "./widgets.js";

const MAX_ROWS = 200;

/** @param {string} sandboxId @param {EgressDecision[]} decisions Oldest first. @param {Policy} policy */
function tableOf(sandboxId, decisions, policy) {
  const allowed = new Set(hostsOf(policy.egress?.allow));
  return [
    table(
      decisions.slice(-MAX_ROWS).reverse(),
      {
        Time: ({ time }) => h("time", { title: dateAndTime(time) }, clock(time)),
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
        Actions({ allow }) {
          if (!allow) return null;
          if (allowed.has(allow)) return h("small", {}, "Now in the policy");
          return button("Allow", () => showAllowDialog(sandboxId, allow), { class: "quiet" });
        },
      },
      ({ decision_id }) => decision_id,
    ),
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
  const onlyDenied = h("input", { type: "checkbox" });
  /** The pages before the last one, which no longer change. @type {EgressDecision[]} */
  const earlierPages = [];
  let query = "";

  /** @param {AbortSignal} attempt */
  async function readDecisions(attempt) {
    for (;;) {
      /** @type {Page<EgressDecision>} */
      const { data, next_cursor } = await get(
        `/sandboxes/${sandboxId}/egress?suggest=true&limit=1000${query}`,
        attempt,
      );
      if (!next_cursor) return [...earlierPages, ...data];
      earlierPages.push(...data);
      query = `&cursor=${encodeURIComponent(next_cursor)}`;
    }
  }

  /** @param {AbortSignal} attempt */
  async function load(attempt) {
    return { loaded: await readDecisions(attempt), policy: await readPolicy(sandboxId, attempt) };
  }

  /** @param {{ loaded: EgressDecision[], policy: Policy }} data */
  function draw({ loaded, policy }) {
    const decisions = loaded.filter(({ verdict }) => !onlyDenied.checked || verdict === "deny");
    if (decisions.length) return tableOf(sandboxId, decisions, policy);
    return empty(
      onlyDenied.checked ? "Nothing has been denied" : "No decisions yet",
      "Each look-up and connection that the network policy decides will be listed here.",
    );
  }

  return h(
    "div",
    { class: "stack" },
    policyCard(signal, sandboxId),
    h("label", { class: "inline" }, onlyDenied, "Only what was denied"),
    dataRegion(signal, { load, draw, filter: onlyDenied }),
  );
}
