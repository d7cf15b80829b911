// The page of all snapshots, including those whose sandbox has been deleted.
import { firstPage, nullIfNotFound, pagesOf, send } from "./api.js";
import { showCreateDialog } from "./create.js";
import { confirmAction, showDialog } from "./dialog.js";
import { h } from "./dom.js";
import { snapshotBrowser } from "./files.js";
import { bytes, containsWords, labelOf, plural, shortId } from "./format.js";
import { dataRegion } from "./regions.js";
import {
  badge,
  button,
  clipped,
  empty,
  filterInput,
  heading,
  relativeTime,
  sandboxLink,
  table,
} from "./widgets.js";

const ROWS_AT_A_TIME = 200;

/** `sandbox` is only an id if it is not among the newest. @typedef {{ snapshot: Snapshot, sandbox: Sandbox | string, isDeleted: boolean }} Row */

/** @param {Snapshot} snapshot */
export function showForgetDialog(snapshot) {
  confirmAction({
    title: `Forget ${labelOf(snapshot)}?`,
    verb: "Forget",
    destructive: true,
    content: h("p", {}, "This deletes the snapshot. No sandbox and no other snapshot is harmed."),
    async action() {
      await send("DELETE", `/snapshots/${snapshot.id}`).catch(nullIfNotFound);
      return `Deleted ${labelOf(snapshot)}.`;
    },
  });
}

/** @param {Snapshot} snapshot @param {(entry: FileEntry) => Child} [actionsOf] For each file. */
export function showFilesDialog(snapshot, actionsOf) {
  showDialog(`Files in ${labelOf(snapshot)}`, snapshotBrowser(snapshot.id, actionsOf), "wide");
}

/** @param {Row} row @param {string} filter */
function matches({ snapshot, sandbox, isDeleted }, filter) {
  const { id, label, origin, template, sandbox_id, retention_tier } = snapshot;
  const owner = isDeleted ? "deleted" : typeof sandbox === "object" && sandbox.name;
  return containsWords([id, label, origin, template, retention_tier, sandbox_id, owner], filter);
}

/**
 * Reads pages until more than `count` snapshots match, or there are no more.
 * @param {string} filter @param {number} count @param {AbortSignal} signal
 */
async function load(filter, count, signal) {
  /** @type {Snapshot[]} */
  let snapshots;
  /** @type {Page<Sandbox> | undefined} */
  let newest;
  /** @type {Row[]} */
  const rows = [];
  for await (snapshots of pagesOf("/snapshots", signal)) {
    // Read after the first snapshots, so that a sandbox that is missing cannot be a new one.
    newest ??= await firstPage("/sandboxes", signal);
    const sandboxes = new Map(newest.data.map((each) => [each.id, each]));
    const oldestKnownId = newest.next_cursor ? newest.data[newest.data.length - 1].id : "";
    for (const snapshot of snapshots) {
      const id = snapshot.sandbox_id;
      const isDeleted = !sandboxes.has(id) && id > oldestKnownId;
      rows.push({ snapshot, sandbox: sandboxes.get(id) ?? id, isDeleted });
    }
    if (rows.filter((row) => matches(row, filter)).length > count) return { rows, isWhole: false };
  }
  return { rows, isWhole: true };
}

/** @param {Row[]} rows */
function tableOf(rows) {
  return table(
    rows,
    {
      Name: ({ snapshot }) => [
        h(snapshot.label ? "strong" : "span", {}, clipped(labelOf(snapshot))),
        snapshot.state !== "ready" && [" ", badge(snapshot.state)],
      ],
      Sandbox: ({ snapshot, sandbox, isDeleted }) =>
        isDeleted
          ? [shortId(snapshot.sandbox_id), h("small", {}, "deleted")]
          : sandboxLink(sandbox),
      Holds: ({ snapshot }) => (snapshot.snapshot_type === "full" ? "Memory and disk" : "The disk"),
      Stored: ({ snapshot }) => (snapshot.durable ? bytes(snapshot.stored_bytes ?? 0) : "Not yet"),
      Taken: ({ snapshot }) => relativeTime(snapshot.created_at),
      Actions: ({ snapshot }) => [
        snapshot.state === "ready" && [
          button("New sandbox", () => showCreateDialog(snapshot), { class: "quiet" }),
          button("Files", () => showFilesDialog(snapshot), { class: "quiet" }),
        ],
        button("Forget", () => showForgetDialog(snapshot), { class: "quiet risky" }),
      ],
    },
    ({ snapshot }) => snapshot.id,
  );
}

/** @param {AbortSignal} signal @returns {View} */
export function snapshotsPage(signal) {
  const filter = filterInput();
  let count = ROWS_AT_A_TIME;

  /** @param {{ rows: Row[], isWhole: boolean }} loaded */
  function draw({ rows, isWhole }) {
    const matching = rows.filter((row) => matches(row, filter.value));
    if (!rows.length)
      return empty("No snapshots yet", "Checkpoints, forks and suspends each leave one.");
    if (!matching.length)
      return empty(
        isWhole ? "Nothing matches" : "Searching…",
        "The filter looks at labels, ids, origins, templates and sandboxes. Try labelled or deleted.",
      );
    return [
      tableOf(matching.slice(0, count)),
      matching.length > count
        ? button("Show more", () => void (count += ROWS_AT_A_TIME))
        : h(
            "p",
            { class: "muted" },
            isWhole ? `${plural(matching.length, "snapshot")}.` : "Searching…",
          ),
    ];
  }

  return {
    element: h(
      "div",
      { class: "stack" },
      heading("Snapshots", filter),
      dataRegion(signal, { load: (attempt) => load(filter.value, count, attempt), draw, filter }),
    ),
  };
}
