// Modal dialogs. The browser keeps the focus inside, closes them on Escape, and restores the focus.
import { fill, h } from "./dom.js";
import { refresh } from "./live.js";
import { errorMessage, toast } from "./widgets.js";

/** @param {string} title @param {Child} content @param {string} [kind] */
export function showDialog(title, content, kind) {
  const dialog = h("dialog", { class: kind, "aria-label": title });
  const close = () => dialog.close();
  dialog.addEventListener("close", () => dialog.remove());
  fill(
    dialog,
    h(
      "header",
      {},
      h("h2", {}, title),
      h("button", { class: "quiet", "aria-label": "Close", onclick: close }, "×"),
    ),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  return h(
    "label",
    { class: "field" },
    h("span", {}, label),
    control,
    hint && h("small", {}, hint),
  );
}

/**
 * A form that is busy while `submit` runs, and keeps its values if that fails.
 * @param {Child} content @param {HTMLElement} footer @param {() => Promise<void>} submit
 */
export function form(content, footer, submit) {
  const errorArea = h("div");
  const element = h("form", { class: "stack" }, content, errorArea, footer);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(errorArea);
    await submit().catch((error) =>
      element.isConnected
        ? fill(errorArea, errorMessage(error))
        : toast(errorMessage(error).textContent ?? "", "bad"),
    );
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Shows a dialog, and runs an action if the user confirms it.
 * @param {object} options
 * @param {string} options.title @param {Child} options.content @param {string} options.verb
 * @param {boolean} [options.destructive] The focus then starts on Cancel.
 * @param {() => Promise<string>} options.action Resolves to the message to show on success.
 */
export function confirmAction({ title, content, verb, destructive, action }) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const footer = h(
    "footer",
    {},
    cancel,
    h("button", { class: destructive ? "danger" : "primary" }, verb),
  );
  const dialog = showDialog(
    title,
    form(content, footer, async () => {
      toast(await action());
      dialog.close();
      refresh();
    }),
  );
  (dialog.querySelector("input") ?? cancel).focus();
}
