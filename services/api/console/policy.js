// Shows and changes a sandbox's network policy.
import { get, nullIfNotFound, runOperation } from "./api.js";
import { confirmAction, field, wordsIn } from "./dialog.js";
import { h } from "./dom.js";
import { messageOf, oneLine } from "./format.js";
import { liveRegion } from "./regions.js";
import { button, facts, tags } from "./widgets.js";

export const HOSTS_HINT =
  "Names, *.names, addresses or ranges, with or without :PORT; @LIST; or all.";
/** Has the same effect as no policy. */
const BLANK_POLICY = { version: "v1", egress: { default_action: "deny", allow: [], deny: [] } };

/** @param {string} sandboxId @param {AbortSignal} [signal] @returns {Promise<Policy>} */
async function readPolicy(sandboxId, signal) {
  const path = `/sandboxes/${sandboxId}/network-policy`;
  return (await get(path, signal).catch(nullIfNotFound)) ?? BLANK_POLICY;
}

/** @param {string} sandboxId @param {string} verb @param {string[]} hosts @param {Attempt} attempt */
async function changeHosts(sandboxId, verb, hosts, { idempotencyKey }) {
  const path = `/sandboxes/${sandboxId}:${verb.toLowerCase()}`;
  await runOperation("POST", path, { json: { hosts }, idempotencyKey });
  return `${verb === "Allow" ? "Allowed" : "Denied"} ${hosts.join(", ")}.`;
}

/** @param {string} sandboxId @param {string} host */
export function showAllowDialog(sandboxId, host) {
  confirmAction({
    title: `Allow ${host}?`,
    verb: "Allow",
    content: h("p", {}, "Code in the sandbox chose this host, and could then send it anything."),
    action: (attempt) => changeHosts(sandboxId, "Allow", [host], attempt),
  });
}

/** @param {string} sandboxId @param {"Allow" | "Deny"} verb */
function showHostsDialog(sandboxId, verb) {
  const hosts = h("input", { required: true, placeholder: "example.com, db.example.org:5432" });
  confirmAction({
    title: `${verb} hosts`,
    verb,
    content: field("Hosts", hosts, HOSTS_HINT),
    action: (attempt) => changeHosts(sandboxId, verb, wordsIn(hosts), attempt),
  });
}

/** @param {string} text */
function parsePolicy(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`The policy is not valid JSON. ${messageOf(error)}`);
  }
}

/** @param {string} sandboxId */
async function showEditDialog(sandboxId) {
  const read = async () => JSON.stringify(await readPolicy(sandboxId), null, 2);
  let known = await read();
  const editor = h("textarea", { rows: 18, required: true, spellcheck: "false" }, known);
  confirmAction({
    title: "Edit the network policy",
    verb: "Save",
    kind: "wide",
    content: field("Policy in JSON", editor, "Connections that it denies are reset at once."),
    async action() {
      const json = { network_policy: { mode: "set", policy: parsePolicy(editor.value) } };
      const earlier = known;
      known = await read();
      if (known !== earlier)
        throw new Error("The policy has changed since you opened it. Save again to replace it.");
      await runOperation("PATCH", `/sandboxes/${sandboxId}`, { json });
      return "The policy is in force.";
    },
  });
}

/** Rules in the form that `--allow` takes. @param {EgressRule[] | null} [rules] */
function hostsOf(rules) {
  return (rules ?? []).flatMap(({ domain, wildcard_domain, ip, cidr, ports }) => {
    const host = oneLine(domain ?? wildcard_domain ?? ip ?? cidr ?? "");
    return ports?.map((port) => `${host}:${port}`) ?? host;
  });
}

/** @param {AbortSignal} signal @param {string} sandboxId */
export function policyCard(signal, sandboxId) {
  return h(
    "div",
    { class: "card padded stack policy" },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, "Network policy"),
      h(
        "div",
        { class: "tools" },
        button("Allow hosts", () => showHostsDialog(sandboxId, "Allow")),
        button("Deny hosts", () => showHostsDialog(sandboxId, "Deny")),
        button("Edit", () => showEditDialog(sandboxId)),
      ),
    ),
    liveRegion(signal, async (attempt) => {
      const { egress, network_credential_rules } = await readPolicy(sandboxId, attempt);
      return facts({
        Allowed: tags(hostsOf(egress?.allow)),
        Denied: tags(hostsOf(egress?.deny)),
        "By default": egress?.default_action === "allow" ? "Allow" : "Deny",
        Secrets: tags((network_credential_rules ?? []).map(({ rule_id }) => oneLine(rule_id))),
      });
    }),
  );
}
