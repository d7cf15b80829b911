// Browsing the files of a sandbox or a snapshot.
import { post, send } from "./api.js";
import { download, MAX_TEXT_LENGTH, readText } from "./content.js";
import { confirmAction, showDialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { bytes, plural, messageOf, oneLine } from "./format.js";
import { baseName, pathOf, percentEncoded, pathField, rawOf, displayPath } from "./raw.js";
import {
  asyncRegion,
  button,
  empty,
  loading,
  errorMessage,
  table,
  toast,
  relativeTime,
} from "./widgets.js";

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
  async function navigate(path, earlier = []) {
    const last = earlier.at(-1);
    const paging = snapshotActions
      ? {}
      : last
        ? { after_base64: btoa(baseName(pathOf(last))) }
        : { after: "" };
    /** @type {{ entries: FileEntry[] }} */
    const page = await post(`${owner}/files:list`, { ...pathField(path), ...paging });
    const entries = [...earlier, ...page.entries];
    const hadFocus = element.contains(document.activeElement);

    directory = path;
    fill(trail, breadcrumbs(path, navigate));
    fill(
      listing,
      entries.length ? tableOf(entries) : empty("This directory is empty"),
      !snapshotActions &&
        page.entries.length === PAGE_SIZE &&
        button("Show more", () => navigate(path, entries)),
    );
    if (hadFocus) listing.focus({ preventScroll: true });
  }

  /** @param {FileEntry} entry */
  async function open(entry) {
    const path = pathOf(entry);
    if (entry.file_type === "directory") await navigate(path);
    else if (entry.file_type === "symlink") await navigate(path).catch(() => showFile(owner, path));
    else showFile(owner, path);
  }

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
      async action() {
        await post(`${owner}/files:remove`, { ...pathField(path), recursive: true });
        await navigate(directory);
        return `Deleted ${displayPath(baseName(path))}.`;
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
          button(displayPath(baseName(pathOf(entry))), () => open(entry), {
            class: `link name ${entry.file_type}`,
            disabled: entry.file_type === "other",
          }),
          entry.symlink_target && h("small", {}, `→ ${oneLine(entry.symlink_target)}`),
        ],
        Size: (entry) => entry.file_type === "file" && bytes(entry.size_bytes),
        Mode: ({ mode }) => h("code", {}, mode.toString(8).padStart(3, "0")),
        Modified: ({ modified_at }) => relativeTime(modified_at),
        Actions: (entry) =>
          h(
            "div",
            { class: "tools" },
            entry.file_type === "file" &&
              button("Download", () => download(owner, pathOf(entry)), { class: "quiet" }),
            snapshotActions?.(pathOf(entry)) ??
              button("Delete", () => showRemoveDialog(pathOf(entry)), { class: "quiet risky" }),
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
    toast(`Uploaded ${plural(files.length, "file")}.`);
    await navigate(directory);
  }

  async function openHome() {
    /** @type {{ entry: FileEntry }} */
    const { entry } = await post(`${owner}/files:stat`, { path: "~" });
    await navigate(pathOf(entry));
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
          button("Refresh", () => navigate(directory)),
          button("Upload", () => picker.click()),
        ),
    ),
    listing,
  );
  picker.addEventListener("change", () =>
    upload().catch((error) => toast(messageOf(error), "bad")),
  );
  openHome()
    .catch(() => navigate("/"))
    .catch((error) => fill(listing, errorMessage(error)));
  return element;
}
