// The buttons and dialogs that act on a sandbox.
import { all, runOperation } from "./api.js";
import { confirmAction, field } from "./dialog.js";
import { fill, h } from "./dom.js";
import { plural, labelOf, nameOf } from "./format.js";
import { button } from "./widgets.js";

/**
 * The transitions that each state offers, the most common first. @type {Record<string, string[]>}
 */
const TRANSITIONS = {
  running: ["Pause", "Suspend", "Stop"],
  paused: ["Wake", "Suspend", "Stop"],
  suspended: ["Wake", "Stop"],
  stopped: ["Start"],
  failed: ["Restore", "Start"],
};

export function showCreateDialog() {
  const name = h("input", { maxlength: 256, placeholder: "Optional" });
  const template = h("input", { value: "seed", required: true, list: "templates" });
  const known = h("datalist", { id: "templates" });
  const vcpu = h("input", { type: "number", min: 1, max: 32, placeholder: "The template's" });
  const memory = h("input", { type: "number", min: 512, placeholder: "The template's" });
  const hosts = h("input", { placeholder: "example.com, *.example.org" });

  // These are only suggestions, and the form works without them.
  all("/templates").then(
    (/** @type {Template[]} */ templates) =>
      fill(
        known,
        templates.map((each) => h("option", { value: each.name })),
      ),
    () => {},
  );
  confirmAction({
    title: "New sandbox",
    verb: "Create",
    content: [
      field("Name", name),
      field("Template", template),
      known,
      h("div", { class: "pair" }, field("vCPUs", vcpu), field("Memory in MiB", memory)),
      field("Hosts that it may reach", hosts, "With none, nothing gets out."),
    ],
    async action() {
      const allow = hosts.value
        .split(/[\s,]+/)
        .filter(Boolean)
        .map((host) => ({ [host.startsWith("*") ? "wildcard_domain" : "domain"]: host }));
      const { target_id } = await runOperation("POST", "/sandboxes", {
        name: name.value || undefined,
        template: template.value.trim(),
        resources: {
          vcpu: vcpu.valueAsNumber || undefined,
          memory_mib: memory.valueAsNumber || undefined,
        },
        network_policy: allow.length ? { egress: { allow } } : undefined,
      });
      location.hash = `#/sandboxes/${target_id}`;
      return "The sandbox is running.";
    },
  });
}

/** @param {Sandbox} sandbox */
export function showCheckpointDialog(sandbox) {
  const label = h("input", { maxlength: 256, placeholder: "Optional" });
  confirmAction({
    title: `Checkpoint ${nameOf(sandbox)}`,
    verb: "Checkpoint",
    content: field(
      "Label",
      label,
      "A labelled checkpoint is kept even after its sandbox is deleted.",
    ),
    async action() {
      await runOperation("POST", `/sandboxes/${sandbox.id}:checkpoint`, {
        label: label.value || undefined,
      });
      return "The checkpoint is taken.";
    },
  });
}

/** @param {Sandbox} sandbox @param {Snapshot} [snapshot] The default is the current state. */
export function showForkDialog(sandbox, snapshot) {
  const count = h("input", { type: "number", min: 1, max: 100, value: 1, required: true });
  confirmAction({
    title: `Fork ${snapshot ? labelOf(snapshot) : nameOf(sandbox)}`,
    verb: "Fork",
    content: field("Copies", count, "Each has the same files, memory and running processes."),
    async action() {
      await runOperation("POST", `/sandboxes/${sandbox.id}:fork`, {
        count: count.valueAsNumber,
        snapshot_id: snapshot?.id,
      });
      return `Made ${plural(count.valueAsNumber, "copy", "copies")}.`;
    },
  });
}

/** @param {Sandbox} sandbox @param {Snapshot} snapshot */
export function showRollbackDialog(sandbox, snapshot) {
  confirmAction({
    title: `Roll back to ${labelOf(snapshot)}?`,
    verb: "Roll back",
    destructive: true,
    content: h(
      "p",
      {},
      `What ${nameOf(sandbox)} has done since its last checkpoint will be lost. Newer checkpoints stay.`,
    ),
    async action() {
      await runOperation("POST", `/sandboxes/${sandbox.id}:rollback`, {
        snapshot_name: snapshot.id,
      });
      return `Rolled back to ${labelOf(snapshot)}.`;
    },
  });
}

/** @param {Sandbox} sandbox */
function showDeleteDialog(sandbox) {
  confirmAction({
    title: `Delete ${nameOf(sandbox)}?`,
    verb: "Delete",
    destructive: true,
    content: h(
      "p",
      {},
      "Its memory, its disk and its checkpoints that have no label will be lost.",
    ),
    async action() {
      await runOperation("DELETE", `/sandboxes/${sandbox.id}`);
      if (location.hash.includes(sandbox.id)) location.hash = "#/sandboxes";
      return `Deleted ${nameOf(sandbox)}.`;
    },
  });
}

/** @param {Sandbox} sandbox @param {string} verb */
function transition(sandbox, verb) {
  const change = async () =>
    void (await runOperation("POST", `/sandboxes/${sandbox.id}:${verb.toLowerCase()}`));
  if (verb !== "Stop") return change();
  return confirmAction({
    title: `Stop ${nameOf(sandbox)}?`,
    verb,
    destructive: true,
    content: h("p", {}, "Its processes will end, and its disk will be kept."),
    action: () => change().then(() => `Stopped ${nameOf(sandbox)}.`),
  });
}

/**
 * The buttons that apply in the sandbox's state.
 * @param {Sandbox} sandbox @param {boolean} [compact] Fewer buttons, for a row of a list.
 */
export function actionsOf(sandbox, compact) {
  const verbs = TRANSITIONS[sandbox.state] ?? [];
  const canBranch = verbs.length > 0 && sandbox.state !== "failed";
  const style = { class: compact && "quiet" };
  return h(
    "div",
    { class: "tools" },
    verbs
      .filter((verb) => !compact || verb !== "Stop")
      .map((verb) => button(verb, () => transition(sandbox, verb), style)),
    canBranch && !compact && button("Checkpoint", () => showCheckpointDialog(sandbox)),
    canBranch && button("Fork", () => showForkDialog(sandbox), style),
    button("Delete", () => showDeleteDialog(sandbox), { class: compact ? "quiet risky" : "risky" }),
  );
}
