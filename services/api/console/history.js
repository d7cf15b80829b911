// The Checkpoints tab: the tree of checkpoints and forks, and the details of the selected one.
import { showCheckpointDialog, showForkDialog, showRollbackDialog } from "./actions.js";
import { all, get, firstPage } from "./api.js";
import { changesBetween, showRestoreDialog } from "./changes.js";
import { fill, h, redraw } from "./dom.js";
import { bytes, labelOf } from "./format.js";
import { liveRegion } from "./regions.js";
import { showFilesDialog, showForgetDialog } from "./snapshots.js";
import { drawTree, buildTrees, snapshotsIn } from "./tree.js";
import { badge, button, clipped, empty, facts, relativeTime, sandboxLink } from "./widgets.js";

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

/** @param {Sandbox} sandbox @param {Sandbox[]} relatives */
function detachedList(sandbox, relatives) {
  return h(
    "div",
    { class: "card padded detached" },
    h("small", {}, "Related, with no checkpoint left"),
    relatives.map((each) =>
      h(
        "div",
        { class: "inline" },
        sandboxLink(each),
        badge(each.state),
        h("small", {}, each.id === sandbox.parent_id ? "parent" : "fork"),
      ),
    ),
  );
}

/** @param {Sandbox} sandbox @param {Snapshot} snapshot */
function summaryOf(sandbox, snapshot) {
  const isOwn = snapshot.sandbox_id === sandbox.id || snapshot.id === sandbox.snapshot_id;
  const ownOnly = { disabled: !isOwn, title: !isOwn && "This is another sandbox's checkpoint" };
  const browse = () =>
    showFilesDialog(snapshot, (entry) =>
      button("Restore", () => showRestoreDialog(sandbox, snapshot, entry), { class: "quiet" }),
    );
  return [
    h(
      "div",
      { class: "heading", "data-snapshot": snapshot.id },
      h("h2", {}, clipped(labelOf(snapshot))),
      h(
        "div",
        { class: "tools" },
        button("Browse files", browse),
        button("Fork from here", () => showForkDialog(sandbox, snapshot), ownOnly),
        button("Roll back", () => showRollbackDialog(sandbox, snapshot), ownOnly),
        button("Forget", () => showForgetDialog(snapshot), { class: "risky" }),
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
  const detached = h("div");
  const summary = h("div", { class: "stack" });
  /** @type {HTMLSelectElement} */
  const base = h("select", { onchange: () => choose(shownId, base.value) });
  const direction = h("span");
  const comparison = h("label", { class: "inline" }, direction, base);
  const changes = h("div");
  // The selection follows the newest checkpoint until the user interacts with this panel.
  const details = h(
    "div",
    { class: "card padded stack", onfocusin: () => (chosenId = shownId) },
    summary,
    comparison,
    changes,
  );
  const element = h("div", { class: "history", hidden: true }, trees, details);
  /** @type {import("./tree.js").Branch[]} */
  let roots = [];
  /** The checkpoint that the user has chosen, and the one to compare it with. Either may be empty. */
  let [chosenId, baseId] = ["", ""];
  /** The checkpoint whose details are shown. */
  let shownId = "";
  /** The ids of the two whose changes are shown, which are read only once. */
  let comparedIds = "";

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
    drawComparison(family, chosen, find(baseId) ?? find(chosen.parent_id));
  }

  /** @param {Snapshot[]} family @param {Snapshot} chosen @param {Snapshot} [other] */
  function drawComparison(family, chosen, other) {
    comparison.hidden = family.length < 2;
    redraw(
      base,
      !other && h("option", { value: "" }, "Choose another checkpoint"),
      family.map((each) => each !== chosen && h("option", { value: each.id }, labelOf(each))),
    );
    base.value = other?.id ?? "";
    const isNewer = other && other.id > chosen.id;
    direction.textContent = isNewer ? "Changes until" : "Changes since";

    if (comparedIds === base.value + chosen.id) return;
    comparedIds = base.value + chosen.id;
    if (!other) fill(changes);
    else if (isNewer) fill(changes, changesBetween(sandbox, chosen, other));
    else fill(changes, changesBetween(sandbox, other, chosen));
  }

  const status = liveRegion(signal, async (attempt) => {
    /** @type {[Sandbox, Snapshot[], Page<Snapshot>, Page<Sandbox>]} */
    const [fresh, own, snapshots, sandboxes] = await Promise.all([
      get(`/sandboxes/${sandbox.id}`, attempt),
      all(`/sandboxes/${sandbox.id}/snapshots`, attempt),
      firstPage("/snapshots", attempt),
      firstPage("/sandboxes", attempt),
    ]);
    const family = buildTrees(
      fresh,
      mergeById(snapshots.data, own),
      mergeById(sandboxes.data, [fresh]),
    );
    [sandbox, roots] = [fresh, family.roots];
    draw();
    redraw(detached, family.detached.length > 0 && detachedList(sandbox, family.detached));
    return (
      !roots.length &&
      empty(
        "No checkpoints yet",
        "A checkpoint keeps memory and disk, to compare, fork or go back to.",
        button("Take a checkpoint", () => showCheckpointDialog(sandbox), { class: "primary" }),
      )
    );
  });
  return h("div", { class: "stack" }, status, element, detached);
}
