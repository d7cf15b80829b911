// The buttons and dialogs that act on a sandbox.
import { runOperation } from "./api.js";
import { confirmAction, field } from "./dialog.js";
import { h } from "./dom.js";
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
/** The state that each passing state leads to. @type {Record<string, string>} */
const NEXT_STATES = {
  creating: "running",
  starting: "running",
  resuming: "running",
  restoring: "running",
  migrating: "running",
  pausing: "paused",
  suspending: "suspended",
  stopping: "stopped",
};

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
    async action({ idempotencyKey }) {
      await runOperation("POST", `/sandboxes/${sandbox.id}:checkpoint`, {
        json: { label: label.value || undefined },
        idempotencyKey,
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
    async action({ idempotencyKey }) {
      await runOperation("POST", `/sandboxes/${sandbox.id}:fork`, {
        json: { count: count.valueAsNumber, snapshot_id: snapshot?.id },
        idempotencyKey,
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
    async action({ idempotencyKey }) {
      await runOperation("POST", `/sandboxes/${sandbox.id}:rollback`, {
        json: { snapshot_name: snapshot.id },
        idempotencyKey,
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
      "Its memory, its disk and its checkpoints that have no label will be lost. Labelled ones stay under Snapshots.",
    ),
    async action({ idempotencyKey, goTo }) {
      await runOperation("DELETE", `/sandboxes/${sandbox.id}`, { idempotencyKey });
      goTo("#/sandboxes");
      return `Deleted ${nameOf(sandbox)}.`;
    },
  });
}

/** @param {Sandbox} sandbox */
function showStopDialog(sandbox) {
  confirmAction({
    title: `Stop ${nameOf(sandbox)}?`,
    verb: "Stop",
    destructive: true,
    content: h("p", {}, "Its processes will end, and its disk will be kept."),
    async action({ idempotencyKey }) {
      await runOperation("POST", `/sandboxes/${sandbox.id}:stop`, { idempotencyKey });
      return `Stopped ${nameOf(sandbox)}.`;
    },
  });
}

/** @param {Sandbox} sandbox @param {string} verb */
async function transition(sandbox, verb) {
  if (verb === "Stop") showStopDialog(sandbox);
  else await runOperation("POST", `/sandboxes/${sandbox.id}:${verb.toLowerCase()}`);
}

/**
 * The buttons that apply in the sandbox's state. While that is changing, they are those of the next
 * state and do nothing, so that the focus has a place to stay.
 * @param {Sandbox} sandbox @param {boolean} [compact] Fewer buttons, for a row of a list.
 */
export function actionsOf(sandbox, compact) {
  const nextState = NEXT_STATES[sandbox.state];
  const verbs = TRANSITIONS[nextState ?? sandbox.state] ?? [];
  const canBranch = verbs.length > 0 && sandbox.state !== "failed";
  const style = { class: compact && "quiet", "aria-disabled": nextState && "true" };
  return [
    verbs
      .filter((verb) => !compact || verb !== "Stop")
      .map((verb) =>
        button(verb, () => transition(sandbox, verb), { ...style, "data-slot": "state" }),
      ),
    canBranch && !compact && button("Checkpoint", () => showCheckpointDialog(sandbox), style),
    canBranch && button("Fork", () => showForkDialog(sandbox), style),
    button("Delete", () => showDeleteDialog(sandbox), { class: compact ? "quiet risky" : "risky" }),
  ];
}
