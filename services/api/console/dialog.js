// Modal dialogs. The browser keeps the focus inside, closes them on Escape, and gives the focus back.
import { fill, h } from "./dom.js";
import { refresh } from "./live.js";
import { problem, toast } from "./widgets.js";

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
 * A form that is busy while `submit` runs, and shows its failure with the entries intact.
 * @param {Child} content @param {HTMLElement} footer @param {() => Promise<void>} submit
 */
export function form(content, footer, submit) {
  const trouble = h("div");
  const element = h("form", { class: "stack" }, content, trouble, footer);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(trouble);
    await submit().catch((error) =>
      element.isConnected
        ? fill(trouble, problem(error))
        : toast(problem(error).textContent ?? "", "bad"),
    );
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Asks before doing something.
 * @param {object} question
 * @param {string} question.title @param {Child} question.content @param {string} question.verb
 * @param {boolean} [question.destroys] The focus then starts on Cancel.
 * @param {() => Promise<string>} question.action Gives the news of its success.
 */
export function ask({ title, content, verb, destroys, action }) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const footer = h(
    "footer",
    {},
    cancel,
    h("button", { class: destroys ? "danger" : "primary" }, verb),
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
