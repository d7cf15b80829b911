// Browsing the files of a sandbox or a snapshot.
import { post, send } from "./api.js";
import { download, LONGEST_TEXT, readText } from "./content.js";
import { ask, showDialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { bytes, counted, messageOf, oneLine } from "./format.js";
import { baseName, pathOf, percentEncoded, placeOf, rawOf, readable } from "./raw.js";
import { awaited, button, empty, loading, problem, table, toast, when } from "./widgets.js";

/** How many entries of a sandbox's directory the API gives at a time. */
const PAGE = 500;

/** @param {string} owner @param {RawPath} path */
function showFile(owner, path) {
  showDialog(
    readable(path),
    awaited(async () => {
      const { text, isCut } = await readText(owner, path);
      return [
        text
          ? h("pre", { class: "text", tabindex: 0 }, text.replaceAll("\r\n", "\n"))
          : empty(text === null ? "This file is not text" : "This file is empty"),
        h(
          "footer",
          {},
          text &&
            isCut &&
            h("span", { class: "muted" }, `This is its first ${bytes(LONGEST_TEXT)}.`),
          button("Download", () => download(owner, path)),
        ),
      ];
    }),
    "wide",
  );
}

/** @param {RawPath} directory @param {(path: RawPath) => unknown} go */
function trailTo(directory, go) {
  const names = directory.split("/").filter(Boolean);
  return [
    button("/", () => go("/"), { class: "link", "aria-label": "The root directory" }),
    names.map((name, index) => [
      index > 0 && "/",
      button(readable(name), () => go(`/${names.slice(0, index + 1).join("/")}`), {
        class: "link",
      }),
    ]),
  ];
}

/**
 * @param {string} owner The path of a sandbox or a snapshot in the API.
 * @param {(path: RawPath) => Child} [snapshotActions] Given for a snapshot, which cannot be changed.
 */
export function fileBrowser(owner, snapshotActions) {
  const trail = h("nav", { class: "trail", "aria-label": "Path" });
  const listing = h("div", { class: "stack", tabindex: -1 }, loading());
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    "aria-label": "Files to upload",
  });
  let directory = "/";

  /** @param {RawPath} path @param {FileEntry[]} earlier The pages that are shown already. */
  async function go(path, earlier = []) {
    const last = earlier.at(-1);
    const paging = snapshotActions
      ? {}
      : last
        ? { after_base64: btoa(baseName(pathOf(last))) }
        : { after: "" };
    /** @type {{ entries: FileEntry[] }} */
    const page = await post(`${owner}/files:list`, { ...placeOf(path), ...paging });
    const entries = [...earlier, ...page.entries];
    const hadFocus = element.contains(document.activeElement);

    directory = path;
    fill(trail, trailTo(path, go));
    fill(
      listing,
      entries.length ? tableOf(entries) : empty("This directory is empty"),
      !snapshotActions &&
        page.entries.length === PAGE &&
        button("Show more", () => go(path, entries)),
    );
    if (hadFocus) listing.focus({ preventScroll: true });
  }

  /** @param {FileEntry} entry */
  async function open(entry) {
    const path = pathOf(entry);
    if (entry.file_type === "directory") await go(path);
    else if (entry.file_type === "symlink") await go(path).catch(() => showFile(owner, path));
    else showFile(owner, path);
  }

  /** @param {RawPath} path */
  function askToRemove(path) {
    ask({
      title: `Delete ${readable(baseName(path))}?`,
      verb: "Delete",
      destroys: true,
      content: h("p", {}, h("code", {}, readable(path)), " will be lost, with all that is in it."),
      async action() {
        await post(`${owner}/files:remove`, { ...placeOf(path), recursive: true });
        await go(directory);
        return `Deleted ${readable(baseName(path))}.`;
      },
    });
  }

  /** @param {FileEntry[]} entries */
  function tableOf(entries) {
    const rank = (/** @type {FileEntry} */ entry) => Number(entry.file_type !== "directory");
    return table(
      entries.toSorted((left, right) => rank(left) - rank(right)),
      {
        Name: (entry) => [
          button(readable(baseName(pathOf(entry))), () => open(entry), {
            class: `link name ${entry.file_type}`,
            disabled: entry.file_type === "other",
          }),
          entry.symlink_target && h("small", {}, `→ ${oneLine(entry.symlink_target)}`),
        ],
        Size: (entry) => entry.file_type === "file" && bytes(entry.size_bytes),
        Mode: ({ mode }) => h("code", {}, mode.toString(8).padStart(3, "0")),
        Modified: ({ modified_at }) => when(modified_at),
        Actions: (entry) =>
          h(
            "div",
            { class: "tools" },
            entry.file_type === "file" &&
              button("Download", () => download(owner, pathOf(entry)), { class: "quiet" }),
            snapshotActions?.(pathOf(entry)) ??
              button("Delete", () => askToRemove(pathOf(entry)), { class: "quiet risky" }),
          ),
      },
      (entry) => btoa(pathOf(entry)),
    );
  }

  async function upload() {
    const [files, destination] = [[...(picker.files ?? [])], directory];
    picker.value = "";
    for (const file of files) {
      await send(
        "PUT",
        `${owner}/files?path=${percentEncoded(`${destination}/${rawOf(file.name)}`)}`,
        { body: file },
      );
    }
    toast(`Uploaded ${counted(files.length, "file")}.`);
    await go(directory);
  }

  async function goHome() {
    /** @type {{ entry: FileEntry }} */
    const { entry } = await post(`${owner}/files:stat`, { path: "~" });
    await go(pathOf(entry));
  }

  const element = h(
    "div",
    { class: "stack" },
    h(
      "div",
      { class: "heading" },
      trail,
      !snapshotActions &&
        h(
          "div",
          { class: "tools" },
          picker,
          button("Refresh", () => go(directory)),
          button("Upload", () => picker.click()),
        ),
    ),
    listing,
  );
  picker.addEventListener("change", () =>
    upload().catch((error) => toast(messageOf(error), "bad")),
  );
  goHome()
    .catch(() => go("/"))
    .catch((error) => fill(listing, problem(error)));
  return element;
}
