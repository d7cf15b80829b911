// The family tree of a sandbox's checkpoints and forks, oldest first.
import { h } from "./dom.js";
import { labelOf } from "./format.js";
import { badge, clipped, sandboxLink, relativeTime } from "./widgets.js";

/**
 * @typedef {object} Branch
 * @property {Snapshot} snapshot
 * @property {Branch[]} children
 * @property {Sandbox[]} heads The sandboxes whose latest snapshot this is.
 * @property {boolean} isOwn Whether it is, or leads to, a snapshot of the sandbox that is shown.
 */

/** A sandbox, its parent, its forks and theirs. @param {Sandbox} sandbox @param {Sandbox[]} sandboxes Newest first. */
function relativesOf(sandbox, sandboxes) {
  const ids = new Set([sandbox.id]);
  for (const { id, parent_id } of sandboxes.toReversed())
    if (parent_id && ids.has(parent_id)) ids.add(id);
  return sandboxes.filter(({ id }) => ids.has(id) || id === sandbox.parent_id).reverse();
}

/**
 * Builds the trees that contain a snapshot of the sandbox, or that it or a relative continues from.
 * `detached` is the relatives that are in no tree, because their checkpoints have been deleted.
 * @param {Sandbox} sandbox @param {Snapshot[]} snapshots Newest first. @param {Sandbox[]} sandboxes
 */
export function buildTrees(sandbox, snapshots, sandboxes) {
  /** @type {Map<string | null, Branch>} */
  const branches = new Map();
  const ready = snapshots.filter(({ state }) => state === "ready");
  /** @type {Branch[]} */
  const roots = [];

  for (const snapshot of ready.toReversed()) {
    const isOwn = snapshot.sandbox_id === sandbox.id || snapshot.id === sandbox.latest_snapshot_id;
    const branch = { snapshot, children: [], heads: [], isOwn };
    (branches.get(snapshot.parent_id)?.children ?? roots).push(branch);
    branches.set(snapshot.id, branch);
  }
  for (const each of sandboxes.toReversed())
    branches.get(each.latest_snapshot_id)?.heads.push(each);
  for (const { id, parent_id } of ready) {
    const parent = branches.get(parent_id);
    if (parent && branches.get(id)?.isOwn) parent.isOwn = true;
  }

  const relatives = relativesOf(sandbox, sandboxes);
  const starts = new Set(relatives.map(({ latest_snapshot_id }) => latest_snapshot_id));
  return {
    roots: roots.filter(
      (root) => root.isOwn || snapshotsIn([root]).some(({ id }) => starts.has(id)),
    ),
    detached: relatives.filter(
      (each) => each.id !== sandbox.id && !branches.has(each.latest_snapshot_id),
    ),
  };
}

/** @param {Branch[]} branches @returns {Snapshot[]} */
export function snapshotsIn(branches) {
  const reached = [...branches];
  for (const { children } of reached) reached.push(...children);
  return reached.map(({ snapshot }) => snapshot);
}

/**
 * One child continues in its parent's column, so that a chain does not drift to the right.
 * @param {Branch} root
 * @param {{ sandboxId: string, chosenId?: string, choose: (id: string) => void }} view
 * @returns {HTMLElement}
 */
export function drawTree(root, view) {
  const list = h("ol", { class: "tree" });
  /** @type {Branch | undefined} */
  let branch = root;
  while (branch) {
    /** @type {Branch} */
    const { snapshot, children, heads } = branch;
    branch = children.findLast(({ isOwn }) => isOwn) ?? children.at(-1);
    list.append(
      h(
        "li",
        {},
        h(
          "div",
          { "data-key": snapshot.id },
          h(
            "button",
            {
              class: snapshot.label ? "checkpoint labelled" : "checkpoint",
              "aria-pressed": String(snapshot.id === view.chosenId),
              onclick: () => view.choose(snapshot.id),
            },
            clipped(labelOf(snapshot)),
            relativeTime(snapshot.created_at),
          ),
        ),
        heads.map((head) =>
          h(
            "div",
            { class: "head" },
            sandboxLink(head),
            badge(head.state),
            head.id === view.sandboxId && h("small", {}, "this one"),
          ),
        ),
        children.filter((child) => child !== branch).map((child) => drawTree(child, view)),
      ),
    );
  }
  return list;
}
