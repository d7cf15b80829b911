// Shows and changes a sandbox's network policy.
import { get, nullIfNotFound, OperationError, runOperation } from "./api.js";
import { confirmAction, field, wordsIn } from "./dialog.js";
import { fill, h } from "./dom.js";
import { messageOf, oneLine } from "./format.js";
import { liveRegion } from "./regions.js";
import { button, facts, tags } from "./widgets.js";

export const HOSTS_HINT =
  "Names, *.names, addresses or ranges, with or without :PORT; @LIST; or all.";
/** What the editor starts with if there is no policy. It has the same effect. */
const BLANK_POLICY = { version: "v1", egress: { default_action: "deny", allow: [], deny: [] } };

/**
 * The policy, which is `{}` if the sandbox has none.
 * @param {string} sandboxId @param {AbortSignal} [signal] @returns {Promise<Policy>}
 */
export async function readPolicy(sandboxId, signal) {
  const path = `/sandboxes/${sandboxId}/network-policy`;
  return (await get(path, signal).catch(nullIfNotFound)) ?? {};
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

/** @param {Policy} policy */
function formatPolicy(policy) {
  return JSON.stringify(Object.keys(policy).length ? policy : BLANK_POLICY, null, 2);
}

/** @param {string} sandboxId @param {Policy} expected Saving replaces only this policy. */
function showEditDialog(sandboxId, expected) {
  const editor = h(
    "textarea",
    { rows: 16, required: true, spellcheck: "false" },
    formatPolicy(expected),
  );
  const otherVersion = h("div", { class: "field" });

  /** Shows what somebody else has saved, which the next Save then replaces. @param {unknown} error */
  async function explainConflict(error) {
    if (!(error instanceof OperationError && error.code === "failed_precondition")) throw error;
    expected = await readPolicy(sandboxId);
    fill(
      otherVersion,
      h("span", {}, "The policy as it is now"),
      h("pre", { class: "text", tabindex: 0 }, formatPolicy(expected)),
    );
    throw new OperationError(
      "The policy has changed since you opened it. Copy what you need from it, and save again to replace it.",
    );
  }

  confirmAction({
    title: "Edit the network policy",
    verb: "Save",
    kind: "wide",
    content: [
      field("Policy in JSON", editor, "Connections that it denies are reset at once."),
      otherVersion,
    ],
    async action({ idempotencyKey }) {
      const json = { network_policy: { mode: "set", policy: parsePolicy(editor.value), expected } };
      const path = `/sandboxes/${sandboxId}`;
      await runOperation("PATCH", path, { json, idempotencyKey }).catch(explainConflict);
      return "The policy is in force.";
    },
  });
}

/** Rules in the form that `--allow` takes. @param {EgressRule[] | null} [rules] */
export function hostsOf(rules) {
  return (rules ?? []).flatMap(({ domain, wildcard_domain, ip, cidr, ports }) => {
    const host = oneLine(domain ?? wildcard_domain ?? ip ?? cidr ?? "");
    return ports?.map((port) => `${host}:${port}`) ?? host;
  });
}

/** @param {AbortSignal} signal @param {string} sandboxId */
export function policyCard(signal, sandboxId) {
  async function edit() {
    const policy = await readPolicy(sandboxId);
    // By now the user may be looking at another sandbox.
    if (!signal.aborted) showEditDialog(sandboxId, policy);
  }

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
        button("Edit", edit),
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
