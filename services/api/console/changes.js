// Lists the files that differ between two snapshots, and restores a file from either.
import { call, LONG_TIMEOUT_MS, post } from "./api.js";
import { readText } from "./content.js";
import { confirmAction } from "./dialog.js";
import { h } from "./dom.js";
import { plural, labelOf, modeOf, nameOf } from "./format.js";
import { diffLines } from "./lines.js";
import { pathOf, pathField, displayPath } from "./raw.js";
import { asyncRegion } from "./regions.js";
import { badge, button } from "./widgets.js";

const SIGNS = { added: "+", removed: "−", same: " ", skipped: " " };
/** What a diff compares, apart from content. @type {Record<string, (entry: FileEntry) => string>} */
const PROPERTIES = {
  type: ({ file_type }) => file_type,
  mode: modeOf,
  owner: ({ owner_uid, owner_gid }) => `${owner_uid}:${owner_gid}`,
};

/** @typedef {{ snapshot: Snapshot, entry: FileEntry, text: string | null }} Version `text` is null unless the file is short UTF-8 text. */

/** @param {Sandbox} sandbox @param {Snapshot} snapshot @param {FileEntry} entry */
export function showRestoreDialog(sandbox, snapshot, entry) {
  const path = pathOf(entry);
  const place = [h("code", {}, displayPath(path)), ` in ${nameOf(sandbox)}`];
  const effect =
    entry.file_type === "directory"
      ? [
          "This copies the checkpoint's files into ",
          place,
          ", over those with the same names. Files that the checkpoint does not have stay.",
        ]
      : ["This replaces ", place, "."];
  confirmAction({
    title: `Restore from ${labelOf(snapshot)}?`,
    verb: "Restore",
    destructive: true,
    content: h("p", {}, effect),
    async action({ idempotencyKey }) {
      /** @type {{ files_restored: number }} */
      const reply = await post(
        `/sandboxes/${sandbox.id}/files:restore`,
        { ...pathField(path), snapshot_id: snapshot.id },
        { idempotencyKey, timeout: LONG_TIMEOUT_MS },
      );
      return `Restored ${plural(reply.files_restored, "file")}.`;
    },
  });
}

/** @param {Snapshot} snapshot @param {RawPath} path @returns {Promise<Version>} */
async function versionIn(snapshot, path) {
  const owner = `/snapshots/${snapshot.id}`;
  /** @type {{ entry: FileEntry }} */
  const { entry } = await post(`${owner}/files:stat`, pathField(path));
  if (entry.file_type !== "file")
    return { snapshot, entry, text: entry.symlink_target ? `→ ${entry.symlink_target}\n` : "" };

  const { text, isTruncated } = await readText(owner, path);
  // All bytes that are not UTF-8 become one character, so a change among them would not show.
  return { snapshot, entry, text: isTruncated || text?.includes("\ufffd") ? null : text };
}

/** @param {FileEntry} [before] @param {FileEntry} [after] */
function propertyChanges(before, after) {
  if (!before || !after) return [];
  return Object.entries(PROPERTIES)
    .filter(([, valueOf]) => valueOf(before) !== valueOf(after))
    .map(([name, valueOf]) =>
      h("p", {}, `Its ${name} changed from ${valueOf(before)} to ${valueOf(after)}.`),
    );
}

/** @param {string | null} before @param {string | null} after Empty if the file is missing. */
function lineChanges(before = "", after = "") {
  if (before === null || after === null)
    return h("p", { class: "muted" }, "Only short UTF-8 text files are compared line by line.");
  if (before === after) return h("p", { class: "muted" }, "No line differs.");

  // Carriage returns are hidden, unless they may be what has changed.
  const usesCrLf = ![before, after].some((text) => /(?<!\r)\n/.test(text));
  return h(
    "pre",
    { class: "text diff", tabindex: 0 },
    diffLines(before, after).map(({ kind, text }) => [
      h("div", { class: kind }, `${SIGNS[kind]} ${text.replace(usesCrLf ? /\r?\n$/ : /\n$/, "")}`),
      !text.endsWith("\n") && h("div", { class: "skipped" }, "  No newline at the end of the file"),
    ]),
  );
}

/** @param {Sandbox} sandbox @param {Version} version */
function restoreButton(sandbox, { snapshot, entry }) {
  const label = labelOf(snapshot);
  return button(`Restore from ${label}`, () => showRestoreDialog(sandbox, snapshot, entry), {
    class: "name",
    title: label,
  });
}

/** @param {Sandbox} sandbox @param {Snapshot} from @param {Snapshot} to @param {Change} change */
function rowOf(sandbox, from, to, change) {
  const path = pathOf(change);
  const row = h(
    "details",
    { "data-key": btoa(path) },
    h("summary", {}, h("code", {}, displayPath(path)), badge(change.change)),
  );

  async function drawDiff() {
    const [before, after] = await Promise.all([
      change.change === "added" ? null : versionIn(from, path),
      change.change === "removed" ? null : versionIn(to, path),
    ]);
    const buttons = [before, after].map((version) => version && restoreButton(sandbox, version));
    return [
      propertyChanges(before?.entry, after?.entry),
      lineChanges(before?.text, after?.text),
      h("div", { class: "tools" }, buttons),
    ];
  }

  row.addEventListener("toggle", () => row.append(asyncRegion(drawDiff)), { once: true });
  return row;
}

/** @param {Sandbox} sandbox @param {Snapshot} from @param {Snapshot} to @returns {HTMLElement} */
export function changesBetween(sandbox, from, to, cursor = "") {
  return asyncRegion(async () => {
    /** @type {Page<Change>} */
    const { data, next_cursor } = await call(
      "GET",
      `/snapshots/${from.id}/diff?to=${to.id}${cursor && `&cursor=${encodeURIComponent(cursor)}`}`,
      { timeout: LONG_TIMEOUT_MS },
    );
    const more = button("Show more", () =>
      more.replaceWith(changesBetween(sandbox, from, to, next_cursor ?? "")),
    );
    if (!data.length) return h("p", { class: "muted" }, "No file differs.");
    return [
      h(
        "div",
        { class: "rows" },
        data.map((change) => rowOf(sandbox, from, to, change)),
      ),
      next_cursor && more,
    ];
  });
}
