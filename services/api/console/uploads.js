// Uploads files to a sandbox one at a time, and lists the progress and the result of each.
import { nullIfNotFound, post, upload } from "./api.js";
import { h, redraw } from "./dom.js";
import { bytes, messageOf, oneLine } from "./format.js";
import { pathField, percentEncoded, rawOf } from "./raw.js";
import { toast } from "./toasts.js";
import { button, clipped } from "./widgets.js";

/** @param {string} owner The sandbox's path in the API. @param {() => unknown} onUploaded */
export function uploadList(owner, onUploaded) {
  const element = h("ul", { class: "card uploads", "aria-label": "Uploads", tabindex: -1 });
  let queue = Promise.resolve();

  /** @param {File} file @param {RawPath} path */
  function addRow(file, path) {
    const name = oneLine(file.name);
    const status = h("div", { class: "tools", role: "status", tabindex: -1 });
    const row = h("li", {}, clipped(name), status);
    const action = (/** @type {string} */ label, /** @type {() => void} */ onPress) =>
      button(label, onPress, { class: "quiet" });

    /** @param {string} text @param {Child[]} actions */
    function showProblem(text, ...actions) {
      redraw(status, h("span", { class: "risky" }, text), actions);
      if (!row.checkVisibility()) toast(`${name} was not uploaded. ${text}`, "bad");
    }

    /** @param {string} text */
    function showResult(text) {
      row.classList.add("finished");
      redraw(status, text);
    }

    /** @param {boolean} mayReplace @param {AbortSignal} signal @param {HTMLProgressElement} progress */
    async function transfer(mayReplace, signal, progress) {
      /** @type {{ entry: FileEntry } | null} */
      const found = await post(`${owner}/files:stat`, pathField(path), { signal }).catch(
        nullIfNotFound,
      );
      const skip = action("Skip", () => showResult("Skipped"));
      if (found?.entry.file_type === "directory")
        return showProblem("A directory has this name.", skip);
      if (found && !mayReplace)
        return showProblem(
          "A file has this name. Replace it?",
          action("Replace", () => enqueue(true)),
          skip,
        );

      await upload(`${owner}/files?path=${percentEncoded(path)}`, file, signal, (sent) => {
        progress.value = sent;
      });
      showResult(`Uploaded ${bytes(file.size)}`);
      onUploaded();
    }

    /** @param {boolean} mayReplace */
    function enqueue(mayReplace) {
      const cancellation = new AbortController();
      const progress = h("progress", { value: 0, max: file.size || 1, "aria-label": name });
      const cancel = () => {
        cancellation.abort();
        showResult("Cancelled");
      };
      redraw(status, progress, action("Cancel", cancel));
      queue = queue
        .then(() => transfer(mayReplace, cancellation.signal, progress))
        .catch((error) => {
          if (cancellation.signal.aborted) return;
          showProblem(
            messageOf(error),
            action("Try again", () => enqueue(mayReplace)),
            action("Skip", () => showResult("Skipped")),
          );
        });
    }

    element.append(row);
    enqueue(false);
  }

  /** @param {File[]} files @param {RawPath} directory */
  function add(files, directory) {
    for (const row of element.querySelectorAll(".finished")) row.remove();
    for (const file of files) addRow(file, `${directory.replace(/\/$/, "")}/${rawOf(file.name)}`);
  }
  return { element, add };
}
