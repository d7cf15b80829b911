// A sandbox's checkpoints and forks, and what can be done with the one that is chosen.
import { askToCheckpoint, askToFork, askToRollBack } from "./actions.js";
import { all, send } from "./api.js";
import { changesBetween, restoreButton } from "./changes.js";
import { ask, showDialog } from "./dialog.js";
import { fill, h, redraw } from "./dom.js";
import { fileBrowser } from "./files.js";
import { bytes, labelOf } from "./format.js";
import { drawTree, familyOf, snapshotsIn } from "./tree.js";
import { button, empty, facts, liveRegion, when } from "./widgets.js";

/** @param {Snapshot} snapshot */
function askToForget(snapshot) {
  ask({
    title: `Forget ${labelOf(snapshot)}?`,
    verb: "Forget",
    destroys: true,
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
        button("Fork from here", () => askToFork(sandbox, snapshot), ownOnly),
        button("Roll back", () => askToRollBack(sandbox, snapshot), ownOnly),
        button("Forget", () => askToForget(snapshot), { class: "risky" }),
      ),
    ),
    facts({
      Taken: when(snapshot.created_at),
      Holds: snapshot.snapshot_type === "full" ? "Memory and disk" : "The disk",
      Stored: snapshot.durable ? bytes(snapshot.stored_bytes ?? 0) : "Only on its node so far",
    }),
  ];
}

/** @param {Sandbox} sandbox @param {Snapshot} snapshot @param {Snapshot[]} family */
function comparisonOf(sandbox, snapshot, family) {
  const others = family.filter(({ id }) => id !== snapshot.id);
  if (!others.length)
    return h(
      "p",
      { class: "muted" },
      "With a second checkpoint, this shows what changed between them.",
    );

  const changes = h("div");
  const base = h(
    "select",
    { onchange: compare },
    h("option", { value: "" }, "Choose a checkpoint"),
    others.map((each) =>
      h("option", { value: each.id, selected: each.id === snapshot.parent_id }, labelOf(each)),
    ),
  );
  function compare() {
    const from = others.find(({ id }) => id === base.value);
    fill(changes, from && changesBetween(sandbox, from, snapshot));
  }
  compare();
  return [h("label", { class: "inline" }, "Changes since", base), changes];
}

/** @param {AbortSignal} signal @param {() => Sandbox} current */
export function historyPanel(signal, current) {
  const summary = h("div", { class: "stack" });
  const comparison = h("div", { class: "stack" });
  const trees = h("div", { class: "card padded scrolls" });
  const element = h(
    "div",
    { class: "history", hidden: true },
    trees,
    h("div", { class: "card padded stack" }, summary, comparison),
  );
  /** @type {import("./tree.js").Branch[]} */
  let roots = [];
  let chosenId = "";
  let comparedId = "";

  /** @param {Snapshot} snapshot */
  function choose({ id }) {
    chosenId = id;
    draw();
  }

  function draw() {
    const sandbox = current();
    const family = snapshotsIn(roots);
    const find = (/** @type {string | null} */ wanted) => family.find(({ id }) => id === wanted);
    const chosen = find(chosenId) ?? find(sandbox.latest_snapshot_id) ?? family.at(-1);

    element.hidden = !chosen;
    if (!chosen) return;
    redraw(
      trees,
      roots.map((root) => drawTree(root, { sandboxId: sandbox.id, chosenId: chosen.id, choose })),
    );
    redraw(summary, summaryOf(sandbox, chosen));
    if (comparedId !== chosen.id) fill(comparison, comparisonOf(sandbox, chosen, family));
    comparedId = chosen.id;
  }

  return h(
    "div",
    { class: "stack" },
    liveRegion(signal, async () => {
      /** @type {[Snapshot[], Sandbox[]]} */
      const [snapshots, sandboxes] = await Promise.all([
        all("/snapshots", signal),
        all("/sandboxes", signal),
      ]);
      roots = familyOf(current(), snapshots, sandboxes);
      draw();
      return (
        !roots.length &&
        empty(
          "No checkpoints yet",
          "A checkpoint keeps memory and disk, to compare, fork or go back to.",
          button("Take a checkpoint", () => askToCheckpoint(current()), { class: "primary" }),
        )
      );
    }),
    element,
  );
}
