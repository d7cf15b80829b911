// What can be done to a sandbox.
import { all, operate } from "./api.js";
import { ask, field } from "./dialog.js";
import { fill, h } from "./dom.js";
import { counted, labelOf, nameOf } from "./format.js";
import { button } from "./widgets.js";

/** The changes of state that each state offers, the likeliest first. @type {Record<string, string[]>} */
const TRANSITIONS = {
  running: ["Pause", "Suspend", "Stop"],
  paused: ["Wake", "Suspend", "Stop"],
  suspended: ["Wake", "Stop"],
  stopped: ["Start"],
  failed: ["Restore", "Start"],
};

export function askToCreate() {
  const name = h("input", { maxlength: 256, placeholder: "Optional" });
  const template = h("input", { value: "seed", required: true, list: "templates" });
  const known = h("datalist", { id: "templates" });
  const vcpu = h("input", { type: "number", min: 1, max: 32, placeholder: "The template's" });
  const memory = h("input", { type: "number", min: 512, max: 8192, placeholder: "The template's" });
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
  ask({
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
      const { target_id } = await operate("POST", "/sandboxes", {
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
export function askToCheckpoint(sandbox) {
  const label = h("input", { maxlength: 256, placeholder: "Optional" });
  ask({
    title: `Checkpoint ${nameOf(sandbox)}`,
    verb: "Checkpoint",
    content: field(
      "Label",
      label,
      "A labelled checkpoint is kept even after its sandbox is deleted.",
    ),
    async action() {
      await operate("POST", `/sandboxes/${sandbox.id}:checkpoint`, {
        label: label.value || undefined,
      });
      return "The checkpoint is taken.";
    },
  });
}

/** @param {Sandbox} sandbox @param {Snapshot} [snapshot] By default, the sandbox as it is. */
export function askToFork(sandbox, snapshot) {
  const count = h("input", { type: "number", min: 1, max: 100, value: 1, required: true });
  ask({
    title: `Fork ${snapshot ? labelOf(snapshot) : nameOf(sandbox)}`,
    verb: "Fork",
    content: field("Copies", count, "Each has the same files, memory and running processes."),
    async action() {
      await operate("POST", `/sandboxes/${sandbox.id}:fork`, {
        count: count.valueAsNumber,
        snapshot_id: snapshot?.id,
      });
      return `Made ${counted(count.valueAsNumber, "copy", "copies")}.`;
    },
  });
}

/** @param {Sandbox} sandbox @param {Snapshot} snapshot */
export function askToRollBack(sandbox, snapshot) {
  ask({
    title: `Roll back to ${labelOf(snapshot)}?`,
    verb: "Roll back",
    destroys: true,
    content: h(
      "p",
      {},
      `What ${nameOf(sandbox)} has done since its last checkpoint will be lost. Newer checkpoints stay.`,
    ),
    async action() {
      await operate("POST", `/sandboxes/${sandbox.id}:rollback`, { snapshot_name: snapshot.id });
      return `Rolled back to ${labelOf(snapshot)}.`;
    },
  });
}

/** @param {Sandbox} sandbox */
function askToDelete(sandbox) {
  ask({
    title: `Delete ${nameOf(sandbox)}?`,
    verb: "Delete",
    destroys: true,
    content: h(
      "p",
      {},
      "Its memory, its disk and its checkpoints that have no label will be lost.",
    ),
    async action() {
      await operate("DELETE", `/sandboxes/${sandbox.id}`);
      if (location.hash.includes(sandbox.id)) location.hash = "#/sandboxes";
      return `Deleted ${nameOf(sandbox)}.`;
    },
  });
}

/** @param {Sandbox} sandbox @param {string} verb */
function transition(sandbox, verb) {
  const change = async () =>
    void (await operate("POST", `/sandboxes/${sandbox.id}:${verb.toLowerCase()}`));
  if (verb !== "Stop") return change();
  return ask({
    title: `Stop ${nameOf(sandbox)}?`,
    verb,
    destroys: true,
    content: h("p", {}, "Its processes will end, and its disk will be kept."),
    action: () => change().then(() => `Stopped ${nameOf(sandbox)}.`),
  });
}

/** The buttons that fit its state. @param {Sandbox} sandbox @param {boolean} [few] For a row of a list. */
export function actionsOf(sandbox, few) {
  const verbs = TRANSITIONS[sandbox.state] ?? [];
  const canBranch = verbs.length > 0 && sandbox.state !== "failed";
  const style = { class: few && "quiet" };
  return h(
    "div",
    { class: "tools" },
    verbs
      .filter((verb) => !few || verb !== "Stop")
      .map((verb) => button(verb, () => transition(sandbox, verb), style)),
    canBranch && !few && button("Checkpoint", () => askToCheckpoint(sandbox)),
    canBranch && button("Fork", () => askToFork(sandbox), style),
    button("Delete", () => askToDelete(sandbox), { class: few ? "quiet risky" : "risky" }),
  );
}
