// Browsing the files of a sandbox or a snapshot.
import { nullIfNotFound, post } from "./api.js";
import { download, MAX_TEXT_LENGTH, readText } from "./content.js";
import { confirmAction, showDialog } from "./dialog.js";
import { h, redraw } from "./dom.js";
import { bytes, modeOf, oneLine } from "./format.js";
import { baseName, pathOf, pathField, displayPath } from "./raw.js";
import { asyncRegion, manualRegion } from "./regions.js";
import { uploadList } from "./uploads.js";
import { button, empty, table, relativeTime } from "./widgets.js";

/** How many entries of a sandbox's directory the API gives at a time. */
const PAGE_SIZE = 500;

/** @param {string} owner @param {RawPath} path */
function showFile(owner, path) {
  showDialog(
    displayPath(path),
    asyncRegion(async () => {
      const { text, isTruncated } = await readText(owner, path);
      return [
        text
          ? h("pre", { class: "text", tabindex: 0 }, text.replaceAll("\r\n", "\n"))
          : empty(text === null ? "This file is not text" : "This file is empty"),
        h(
          "footer",
          {},
          text &&
            isTruncated &&
            h("span", { class: "muted" }, `This is its first ${bytes(MAX_TEXT_LENGTH)}.`),
          button("Download", () => download(owner, path)),
        ),
      ];
    }),
    "wide",
  );
}

/** @param {RawPath} directory @param {(path: RawPath) => unknown} navigate */
function breadcrumbs(directory, navigate) {
  const names = directory.split("/").filter(Boolean);
  return [
    button("/", () => navigate("/"), { class: "link", "aria-label": "The root directory" }),
    names.map((name, index) => [
      index > 0 && "/",
      button(displayPath(name), () => navigate(`/${names.slice(0, index + 1).join("/")}`), {
        class: "link",
      }),
    ]),
  ];
}

/**
 * @param {string} owner The path of a sandbox or a snapshot in the API.
 * @param {object} options
 * @param {(path: RawPath) => unknown} options.navigate Must lead to a call of `show`.
 * @param {(entry: FileEntry) => Child} [options.actionsOf]
 * @param {(path: RawPath) => void} [options.onHomeFound]
 */
function browser(owner, { navigate, actionsOf, onHomeFound }) {
  const isPaged = owner.startsWith("/sandboxes/");
  const trail = h("nav", { class: "trail", "aria-label": "Path", tabindex: -1 });
  const listing = manualRegion(draw);
  /** Empty until the home directory has been found. */
  let directory = "";
  let pages = 1;

  /** @param {RawPath} path @param {FileEntry} [last] @returns {Promise<FileEntry[]>} */
  async function list(path, last) {
    const after = last ? { after_base64: btoa(baseName(pathOf(last))) } : { after: "" };
    const json = { ...pathField(path), ...(isPaged && after) };
    return (await post(`${owner}/files:list`, json)).entries;
  }

  async function findHome() {
    /** @type {{ entry: FileEntry } | null} */
    const home = await post(`${owner}/files:stat`, { path: "~" }).catch(nullIfNotFound);
    if (directory) return;
    directory = home ? pathOf(home.entry) : "/";
    onHomeFound?.(directory);
  }

  /** @param {FileEntry} entry */
  async function open(entry) {
    const [path, openedFrom] = [pathOf(entry), directory];
    const isDirectory =
      entry.file_type === "directory" ||
      (entry.file_type === "symlink" && (await list(path).catch(() => false)));
    // The user may have gone elsewhere while the link was followed.
    if (!trail.isConnected || directory !== openedFrom) return;
    if (isDirectory) navigate(path);
    else showFile(owner, path);
  }

  /** @param {FileEntry[]} entries */
  function tableOf(entries) {
    const rank = (/** @type {FileEntry} */ entry) => Number(entry.file_type !== "directory");
    return table(
      entries.toSorted((left, right) => rank(left) - rank(right)),
      {
        Name(entry) {
          const name = displayPath(baseName(pathOf(entry)));
          return [
            button(name, () => open(entry), {
              class: `link name ${entry.file_type}`,
              title: name,
              disabled: entry.file_type === "other",
            }),
            entry.symlink_target && h("small", {}, `→ ${oneLine(entry.symlink_target)}`),
          ];
        },
        Size: (entry) => entry.file_type === "file" && bytes(entry.size_bytes),
        Mode: (entry) => h("code", {}, modeOf(entry)),
        Modified: ({ modified_at }) => relativeTime(modified_at),
        Actions: (entry) => [
          entry.file_type === "file" &&
            button("Download", () => download(owner, pathOf(entry)), { class: "quiet" }),
          actionsOf?.(entry),
        ],
      },
      (entry) => btoa(pathOf(entry)),
    );
  }

  function showMore() {
    pages++;
    return listing.reload();
  }

  /** @returns {Promise<Child>} */
  async function draw() {
    if (!directory) await findHome();
    redraw(trail, breadcrumbs(directory, navigate));

    const path = directory;
    const entries = await list(path);
    for (let page = 1; page < pages && entries.length === page * PAGE_SIZE; page++)
      entries.push(...(await list(path, entries.at(-1))));
    return [
      entries.length ? tableOf(entries) : empty("This directory is empty"),
      isPaged && entries.length === pages * PAGE_SIZE && button("Show more", showMore),
    ];
  }

  /** @param {RawPath} path Empty for the home directory. */
  function show(path) {
    [directory, pages] = [path, 1];
    listing.replace();
  }
  return { trail, listing, show, directory: () => directory };
}

/** @param {string} snapshotId @param {(entry: FileEntry) => Child} [actionsOf] */
export function snapshotBrowser(snapshotId, actionsOf) {
  const navigate = (/** @type {RawPath} */ path) => files.show(path);
  const files = browser(`/snapshots/${snapshotId}`, { navigate, actionsOf });
  files.show("");
  return h("div", { class: "stack" }, files.trail, files.listing.element);
}

/**
 * The Files tab. It is kept while another tab is shown, so that its uploads are too.
 * @param {string} sandboxId
 * @param {{ navigate: (path: RawPath) => void, onHomeFound: (path: RawPath) => void }} listener
 */
export function filesPanel(sandboxId, listener) {
  const owner = `/sandboxes/${sandboxId}`;
  const actionsOf = (/** @type {FileEntry} */ entry) =>
    button("Delete", () => showRemoveDialog(pathOf(entry)), { class: "quiet risky" });
  const { trail, listing, show, directory } = browser(owner, { ...listener, actionsOf });
  const uploads = uploadList(owner, () => listing.element.isConnected && listing.reload());
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    "aria-label": "Files to upload",
  });

  /** @param {RawPath} path */
  function showRemoveDialog(path) {
    confirmAction({
      title: `Delete ${displayPath(baseName(path))}?`,
      verb: "Delete",
      destructive: true,
      content: h(
        "p",
        {},
        h("code", {}, displayPath(path)),
        " will be lost, with all that is in it.",
      ),
      async action({ idempotencyKey }) {
        const json = { ...pathField(path), recursive: true };
        await post(`${owner}/files:remove`, json, { idempotencyKey });
        await listing.reload();
        return `Deleted ${displayPath(baseName(path))}.`;
      },
    });
  }

  picker.addEventListener("change", () => {
    uploads.add([...(picker.files ?? [])], directory() || "~");
    picker.value = "";
  });
  const tools = h(
    "div",
    { class: "tools" },
    picker,
    button("Refresh", listing.reload),
    button("Upload", () => picker.click()),
  );
  return {
    element: h(
      "div",
      { class: "stack" },
      h("div", { class: "heading" }, trail, tools),
      uploads.element,
      listing.element,
    ),
    show,
  };
}
