// The page of secrets. The API never returns a value, and the page keeps none once it is sent.
import { all, nullIfNotFound, post, send } from "./api.js";
import { confirmAction, field, wordsIn } from "./dialog.js";
import { h } from "./dom.js";
import { oneLine } from "./format.js";
import { liveRegion } from "./regions.js";
import { button, clipped, empty, heading, relativeTime, table, tags } from "./widgets.js";

const PATH = "/credential-references";
const HOSTS_HINT = "Names or *.names, with or without :PORT. It is sent to no other host.";

function valueInput() {
  return h("input", { type: "password", autocomplete: "new-password", required: true });
}

function showSetDialog() {
  const name = h("input", {
    required: true,
    maxlength: 128,
    autocomplete: "off",
    placeholder: "API_KEY",
  });
  const value = valueInput();
  const hosts = h("input", { required: true, placeholder: "api.example.com" });
  const header = h("input", { placeholder: "Authorization" });
  const prefix = h("input");
  const user = h("input");
  let edits = 0;
  for (const input of [name, value, hosts, header, prefix, user])
    input.addEventListener("input", () => edits++);
  confirmAction({
    title: "New secret",
    verb: "Save",
    content: [
      field("Name", name),
      field("Value", value, "It cannot be shown again."),
      field("Hosts", hosts, HOSTS_HINT),
      h(
        "details",
        {},
        h("summary", {}, "Send it in another form than a bearer token"),
        h(
          "div",
          { class: "stack" },
          h("div", { class: "pair" }, field("Header", header), field("Prefix", prefix)),
          field("User", user, "Sends the secret as this user's password, as git needs."),
        ),
      ),
    ],
    async action({ idempotencyKey }) {
      const json = {
        name: name.value.trim(),
        value: value.value.trim(),
        hosts: wordsIn(hosts),
        header_name: header.value.trim() || undefined,
        prefix: prefix.value || undefined,
        basic_user: user.value.trim() || undefined,
      };
      // The API answers a repeated key with the first secret, whatever the value. An edited form
      // therefore gets another key, or the new value would seem to have been saved.
      await post(PATH, json, { idempotencyKey: `${idempotencyKey}-${edits}` });
      return `Saved ${json.name}.`;
    },
  });
}

/** @param {Secret} secret */
function showRotateDialog(secret) {
  const value = valueInput();
  const hosts = h("input", { value: secret.hosts.join(", "), required: secret.hosts.length > 0 });
  confirmAction({
    title: `Rotate ${secret.name}`,
    verb: "Rotate",
    content: [
      field("New value", value, "Running sandboxes use it at once."),
      field("Hosts", hosts, HOSTS_HINT),
    ],
    async action() {
      const changed = hosts.value !== hosts.defaultValue;
      const json = { value: value.value.trim(), hosts: changed ? wordsIn(hosts) : undefined };
      await send("PUT", `${PATH}/${secret.credential_reference_id}`, { json });
      return `Rotated ${secret.name}.`;
    },
  });
}

/** @param {Secret} secret */
function showDeleteDialog(secret) {
  confirmAction({
    title: `Delete ${secret.name}?`,
    verb: "Delete",
    destructive: true,
    content: h("p", {}, "Its value will be lost. A secret that a sandbox uses cannot be deleted."),
    async action() {
      await send("DELETE", `${PATH}/${secret.credential_reference_id}`).catch(nullIfNotFound);
      return `Deleted ${secret.name}.`;
    },
  });
}

/** @param {Secret[]} secrets */
function tableOf(secrets) {
  if (!secrets.length)
    return empty("No secrets yet", "Berth adds a secret to a sandbox's requests, outside its VM.");
  return table(
    secrets,
    {
      Name: ({ name }) => h("strong", {}, clipped(name)),
      Hosts: ({ hosts }) => tags(hosts),
      "Sent as": ({ header_name, prefix, basic_user }) =>
        clipped(
          oneLine(`${header_name}: ${basic_user ? `Basic ${basic_user}:` : (prefix ?? "")}…`),
        ),
      Changed: ({ updated_at }) => relativeTime(updated_at),
      Actions: (secret) => [
        button("Rotate", () => showRotateDialog(secret), { class: "quiet" }),
        button("Delete", () => showDeleteDialog(secret), { class: "quiet risky" }),
      ],
    },
    ({ credential_reference_id }) => credential_reference_id,
  );
}

/** @param {AbortSignal} signal @returns {View} */
export function secretsPage(signal) {
  return {
    element: h(
      "div",
      { class: "stack" },
      heading(
        "Secrets",
        button("New secret", showSetDialog, { class: "primary", "aria-keyshortcuts": "n" }),
      ),
      liveRegion(signal, async (attempt) => tableOf(await all(PATH, attempt))),
    ),
  };
}
