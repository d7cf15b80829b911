// The Egress tab: a sandbox's policy, what it has tried to reach, and what the gateway decided.
import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, clock, dateAndTime, plural, oneLine } from "./format.js";
import { policyCard, showAllowDialog } from "./policy.js";
import { dataRegion } from "./regions.js";
import { badge, button, empty, table } from "./widgets.js";

const MAX_ROWS = 200;
/** The guest chooses the name, which must not pass for `all`, a wildcard, a range or a list. */
const ORDINARY_HOST = /^\w[\w-]*(\.[\w-]+)+(?<!\.arpa)$/;
const ADDRESS = /^[\d./]+$/;

/**
 * The narrowest host that would allow what was denied, or null if none would. The API's `denials`
 * suggests the same, but only for the first 20.
 * @param {EgressDecision} decision
 */
function hostToAllow({ verdict, host, port, protocol, rule }) {
  const isAddress = ADDRESS.test(host);
  const needsPort = !isAddress && protocol === "tcp" && port !== 80 && port !== 443;
  const [, denied] = /^egress\.deny\.\d+ \((.*)\)/.exec(rule) ?? [];
  const canOverrule = denied
    ? ADDRESS.test(denied) === isAddress
    : rule === "egress.default_action" || (needsPort && rule.startsWith("egress.allow."));

  if (verdict !== "deny" || !canOverrule || !ORDINARY_HOST.test(host)) return null;
  if (isAddress || needsPort) return `${host}:${port}`;
  return protocol === "udp" ? null : host;
}

/** @param {string} sandboxId @param {EgressDecision[]} decisions Oldest first. */
function tableOf(sandboxId, decisions) {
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
        Actions(decision) {
          const host = hostToAllow(decision);
          return (
            host && button("Allow", () => showAllowDialog(sandboxId, host), { class: "quiet" })
          );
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
  async function load(attempt) {
    for (;;) {
      /** @type {Page<EgressDecision>} */
      const { data, next_cursor } = await get(
        `/sandboxes/${sandboxId}/egress?limit=1000${query}`,
        attempt,
      );
      if (!next_cursor) return [...earlierPages, ...data];
      earlierPages.push(...data);
      query = `&cursor=${encodeURIComponent(next_cursor)}`;
    }
  }

  /** @param {EgressDecision[]} loaded */
  function draw(loaded) {
    const decisions = loaded.filter(({ verdict }) => !onlyDenied.checked || verdict === "deny");
    if (decisions.length) return tableOf(sandboxId, decisions);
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
