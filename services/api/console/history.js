// The Checkpoints tab: the tree of checkpoints and forks, and the details of the selected one.
import { showCheckpointDialog, showForkDialog, showRollbackDialog } from "./actions.js";
import { all, get, firstPage, send } from "./api.js";
import { changesBetween, restoreButton } from "./changes.js";
import { confirmAction, showDialog } from "./dialog.js";
import { fill, h, redraw } from "./dom.js";
import { fileBrowser } from "./files.js";
import { bytes, labelOf } from "./format.js";
import { drawTree, buildTrees, snapshotsIn } from "./tree.js";
import { button, empty, facts, liveRegion, relativeTime } from "./widgets.js";

/**
 * Merges two lists without duplicates, newest first.
 * @template {{ id: string }} Item @param {Item[]} first @param {Item[]} more
 */
function mergeById(first, more) {
  const known = new Set(first.map(({ id }) => id));
  return [...first, ...more.filter(({ id }) => !known.has(id))].sort((a, b) =>
    a.id < b.id ? 1 : -1,
  );
}

/** @param {Snapshot} snapshot */
function showDeleteCheckpointDialog(snapshot) {
  confirmAction({
    title: `Forget ${labelOf(snapshot)}?`,
    verb: "Forget",
    destructive: true,
    content: h(
      "p",
      {},
      "This deletes the checkpoint. No sandbox and no other checkpoint is harmed.",
    ),
    async action() {
      await send("DELETE", `/snapshots/${snapshot.id}`);
      return `Deleted ${labelOf(snapshot)}.`;
    },
  });
}

/** @param {Sandbox} sandbox @param {Snapshot} snapshot */
function summaryOf(sandbox, snapshot) {
  const isOwn = snapshot.sandbox_id === sandbox.id || snapshot.id === sandbox.snapshot_id;
  const ownOnly = { disabled: !isOwn, title: !isOwn && "This is another sandbox's checkpoint" };
  const browse = () =>
    showDialog(
      `Files in ${labelOf(snapshot)}`,
      fileBrowser(`/snapshots/${snapshot.id}`, (path) =>
        restoreButton("Restore", sandbox, snapshot, path, "quiet"),
      ),
      "wide",
    );
  return [
    h(
      "div",
      { class: "heading" },
      h("h2", { class: "name", title: snapshot.id }, labelOf(snapshot)),
      h(
        "div",
        { class: "tools" },
        button("Browse files", browse),
        button("Fork from here", () => showForkDialog(sandbox, snapshot), ownOnly),
        button("Roll back", () => showRollbackDialog(sandbox, snapshot), ownOnly),
        button("Forget", () => showDeleteCheckpointDialog(snapshot), { class: "risky" }),
      ),
    ),
    facts({
      Taken: relativeTime(snapshot.created_at),
      Holds: snapshot.snapshot_type === "full" ? "Memory and disk" : "The disk",
      Stored: snapshot.durable ? bytes(snapshot.stored_bytes ?? 0) : "Only on its node so far",
    }),
  ];
}

/** @param {AbortSignal} signal @param {Sandbox} sandbox */
export function historyPanel(signal, sandbox) {
  const trees = h("div", { class: "card padded scrolls" });
  const summary = h("div", { class: "stack" });
  /** @type {HTMLSelectElement} */
  const base = h("select", { onchange: () => choose(shownId, base.value) });
  const changes = h("div");
  // The selection follows the newest checkpoint until the user interacts with this panel.
  const details = h(
    "div",
    { class: "card padded stack", onfocusin: () => (chosenId = shownId) },
    summary,
    h("label", { class: "inline" }, "Changes since", base),
    changes,
  );
  const element = h("div", { class: "history", hidden: true }, trees, details);
  /** @type {import("./tree.js").Branch[]} */
  let roots = [];
  let chosenId = "";
  let baseId = "";
  let shownId = "";
  let compared = "";

  /** @param {string} id @param {string} against The checkpoint to compare with; the default is the parent. */
  function choose(id, against = "") {
    [chosenId, baseId] = [id, against];
    draw();
  }

  function draw() {
    const family = snapshotsIn(roots);
    const find = (/** @type {string | null} */ wanted) => family.find(({ id }) => id === wanted);
    const chosen = find(chosenId) ?? find(sandbox.latest_snapshot_id) ?? family.at(-1);

    element.hidden = !chosen;
    if (!chosen) return;
    shownId = chosen.id;
    redraw(
      trees,
      roots.map((root) => drawTree(root, { sandboxId: sandbox.id, chosenId: shownId, choose })),
    );
    redraw(summary, summaryOf(sandbox, chosen));

    const from = find(baseId) ?? find(chosen.parent_id);
    redraw(
      base,
      !from && h("option", { value: "" }, "Choose another checkpoint"),
      family.map((each) => each !== chosen && h("option", { value: each.id }, labelOf(each))),
    );
    base.value = from?.id ?? "";
    if (compared !== base.value + shownId)
      fill(changes, from && changesBetween(sandbox, from, chosen));
    compared = base.value + shownId;
  }

  const status = liveRegion(signal, async () => {
    /** @type {[Sandbox, Snapshot[], Page<Snapshot>, Page<Sandbox>]} */
    const [fresh, own, snapshots, sandboxes] = await Promise.all([
      get(`/sandboxes/${sandbox.id}`, signal),
      all(`/sandboxes/${sandbox.id}/snapshots`, signal),
      firstPage("/snapshots", signal),
      firstPage("/sandboxes", signal),
    ]);
    sandbox = fresh;
    roots = buildTrees(
      sandbox,
      mergeById(snapshots.data, own),
      mergeById(sandboxes.data, [sandbox]),
    );
    draw();
    return (
      !roots.length &&
      empty(
        "No checkpoints yet",
        "A checkpoint keeps memory and disk, to compare, fork or go back to.",
        button("Take a checkpoint", () => showCheckpointDialog(sandbox), { class: "primary" }),
      )
    );
  });
  return h("div", { class: "stack" }, status, element);
}
