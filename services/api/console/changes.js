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

/** @param {Snapshot} snapshot @param {RawPath} path @returns {Promise<FileEntry>} */
async function entryIn(snapshot, path) {
  return (await post(`/snapshots/${snapshot.id}/files:stat`, pathField(path))).entry;
}

/** @param {Sandbox} sandbox @param {Snapshot} snapshot @param {RawPath} path */
export async function showRestoreDialog(sandbox, snapshot, path) {
  const place = [h("code", {}, displayPath(path)), ` in ${nameOf(sandbox)}`];
  const effect =
    (await entryIn(snapshot, path)).file_type === "directory"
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

/**
 * One side of a comparison. `text` is null if the file is not short text.
 * @param {Snapshot | false} snapshot @param {RawPath} path
 * @returns {Promise<{ entry?: FileEntry, text: string | null }>}
 */
async function versionIn(snapshot, path) {
  if (!snapshot) return { text: "" };
  const entry = await entryIn(snapshot, path);
  if (entry.file_type !== "file")
    return { entry, text: entry.symlink_target ? `→ ${entry.symlink_target}\n` : "" };
  const { text, isTruncated } = await readText(`/snapshots/${snapshot.id}`, path);
  return { entry, text: isTruncated ? null : text };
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

/** @param {string} before @param {string} after */
function lineChanges(before, after) {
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

/** @param {RawPath} path @param {(Snapshot | false)[]} sides Before and after; false where it is missing. */
async function fileDiff(path, sides) {
  const [before, after] = await Promise.all(sides.map((side) => versionIn(side, path)));
  const note = (/** @type {string} */ text) => h("p", { class: "muted" }, text);
  return [
    propertyChanges(before.entry, after.entry),
    before.text === null || after.text === null
      ? note("Only short text files are compared line by line.")
      : before.text === after.text
        ? note("No line differs.")
        : lineChanges(before.text, after.text),
  ];
}

/** @param {Sandbox} sandbox @param {Snapshot} from @param {Snapshot} to @param {Change} change */
function rowOf(sandbox, from, to, change) {
  const path = pathOf(change);
  const sides = [change.change !== "added" && from, change.change !== "removed" && to];
  const row = h(
    "details",
    { "data-key": btoa(path) },
    h("summary", {}, h("code", {}, displayPath(path)), badge(change.change)),
  );
  row.addEventListener(
    "toggle",
    () =>
      row.append(
        h(
          "div",
          { class: "stack" },
          asyncRegion(() => fileDiff(path, sides)),
          h(
            "div",
            { class: "tools" },
            sides.map(
              (side) =>
                side &&
                button(
                  `Restore from ${labelOf(side)}`,
                  () => showRestoreDialog(sandbox, side, path),
                  { class: "name", title: labelOf(side) },
                ),
            ),
          ),
        ),
      ),
    { once: true },
  );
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
