// The dialog that creates a sandbox, from a template or from a snapshot.
import { all, runOperation } from "./api.js";
import { confirmAction, field, wordsIn } from "./dialog.js";
import { fill, h } from "./dom.js";
import { labelOf } from "./format.js";
import { HOSTS_HINT } from "./policy.js";
import { asyncRegion } from "./regions.js";

/** The fields that choose a template and a size, and a function that reads them. */
function templateFields() {
  const template = h("input", { value: "seed", required: true, list: "templates" });
  const known = h("datalist", { id: "templates" });
  const vcpu = h("input", { type: "number", min: 1, max: 32, placeholder: "The template's" });
  const memory = h("input", { type: "number", min: 512, placeholder: "The template's" });

  // These are only suggestions, and the form works without them.
  all("/templates").then(
    (/** @type {Template[]} */ templates) =>
      fill(
        known,
        templates.map((each) => h("option", { value: each.name })),
      ),
    () => {},
  );
  return {
    content: [
      field("Template", template),
      known,
      h("div", { class: "pair" }, field("vCPUs", vcpu), field("Memory in MiB", memory)),
    ],
    read: () => ({
      template: template.value.trim(),
      resources: {
        vcpu: vcpu.valueAsNumber || undefined,
        memory_mib: memory.valueAsNumber || undefined,
      },
    }),
  };
}

async function secretChoices() {
  /** @type {Secret[]} */
  const secrets = await all("/credential-references");
  return (
    secrets.length > 0 &&
    h(
      "fieldset",
      { class: "tags" },
      h("legend", {}, "Secrets that it may use"),
      secrets.map(({ name }) =>
        h("label", { class: "inline" }, h("input", { type: "checkbox", value: name }), name),
      ),
    )
  );
}

/** @param {Snapshot} [snapshot] Replaces the choice of a template. */
export function showCreateDialog(snapshot) {
  const name = h("input", { maxlength: 256, placeholder: "Optional" });
  const hosts = h("input", { placeholder: "With none, nothing gets out" });
  const secrets = asyncRegion(secretChoices);
  const source = snapshot
    ? { content: [], read: () => ({ snapshot_id: snapshot.id }) }
    : templateFields();

  confirmAction({
    title: snapshot ? `New sandbox from ${labelOf(snapshot)}` : "New sandbox",
    verb: "Create",
    content: [
      field("Name", name),
      source.content,
      field("Hosts that it may reach", hosts, HOSTS_HINT),
      secrets,
    ],
    async action({ idempotencyKey, goTo }) {
      const allow = wordsIn(hosts);
      const chosen = [...secrets.querySelectorAll("input")].filter(({ checked }) => checked);
      const json = {
        ...source.read(),
        name: name.value || undefined,
        unique_name: Boolean(name.value),
        allow: allow.length ? allow : undefined,
        secrets: chosen.length ? chosen.map(({ value }) => value) : undefined,
      };
      const { target_id } = await runOperation("POST", "/sandboxes", { json, idempotencyKey });
      goTo(`#/sandboxes/${target_id}`);
      return "The new sandbox is running.";
    },
  });
}
