// Lists the files that differ between two snapshots, and restores a file from either.
import { get, post } from "./api.js";
import { readText } from "./content.js";
import { confirmAction } from "./dialog.js";
import { h } from "./dom.js";
import { plural, labelOf, nameOf } from "./format.js";
import { diffLines } from "./lines.js";
import { pathOf, pathField, displayPath } from "./raw.js";
import { asyncRegion, badge, button } from "./widgets.js";

const SIGNS = { added: "+", removed: "−", same: " ", skipped: " " };

/** @param {string} label @param {Sandbox} sandbox @param {Snapshot} snapshot @param {RawPath} path @param {string} [kind] */
export function restoreButton(label, sandbox, snapshot, path, kind) {
  return button(
    label,
    () =>
      confirmAction({
        title: `Restore from ${labelOf(snapshot)}?`,
        verb: "Restore",
        destructive: true,
        content: h(
          "p",
          {},
          "This replaces ",
          h("code", {}, displayPath(path)),
          ` in ${nameOf(sandbox)}.`,
        ),
        async action() {
          /** @type {{ files_restored: number }} */
          const reply = await post(`/sandboxes/${sandbox.id}/files:restore`, {
            ...pathField(path),
            snapshot_id: snapshot.id,
          });
          return `Restored ${plural(reply.files_restored, "file")}.`;
        },
      }),
    { class: kind },
  );
}

/** The text to compare; null if it is not a short text file. @param {Snapshot | false} snapshot @param {RawPath} path */
async function textIn(snapshot, path) {
  if (!snapshot) return "";
  /** @type {{ entry: FileEntry }} */
  const { entry } = await post(`/snapshots/${snapshot.id}/files:stat`, pathField(path));
  if (entry.file_type !== "file") return entry.symlink_target && `→ ${entry.symlink_target}`;
  const { text, isTruncated } = await readText(`/snapshots/${snapshot.id}`, path);
  return isTruncated ? null : text;
}

/** @param {RawPath} path @param {(Snapshot | false)[]} sides Before and after; false where it is missing. */
async function fileDiff(path, sides) {
  const [before, after] = await Promise.all(sides.map((side) => textIn(side, path)));
  if (before === null || after === null)
    return h("p", { class: "muted" }, "Only short text files are compared line by line.");
  if (before === after) return h("p", { class: "muted" }, "No line differs.");
  return h(
    "pre",
    { class: "text diff", tabindex: 0 },
    diffLines(before, after).map(({ kind, text }) =>
      h("div", { class: kind }, `${SIGNS[kind]} ${text.replace(/\r$/, "")}`),
    ),
  );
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
              (side) => side && restoreButton(`Restore from ${labelOf(side)}`, sandbox, side, path),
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
    const { data, next_cursor } = await get(
      `/snapshots/${from.id}/diff?to=${to.id}${cursor && `&cursor=${encodeURIComponent(cursor)}`}`,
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
