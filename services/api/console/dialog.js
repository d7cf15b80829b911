// Modal dialogs and forms. The browser keeps the focus inside a dialog, and closes it on Escape.
import { ApiError, mayHaveWorked, newIdempotencyKey } from "./api.js";
import { fill, h } from "./dom.js";
import { rememberFocus } from "./focus.js";
import { messageOf } from "./format.js";
import { refresh } from "./live.js";
import { raiseToasts, toast } from "./toasts.js";
import { errorMessage } from "./widgets.js";

const ALREADY_DONE =
  "Your earlier attempt did reach Berth, with the values that it had. Submit again to do this too.";

/** @param {string} title @param {Child} content @param {string} [kind] */
export function showDialog(title, content, kind) {
  const dialog = h("dialog", { class: kind, "aria-label": title });
  const close = () => dialog.close();
  // The browser restores the focus only if its element has not been drawn again meanwhile.
  const restoreFocus = rememberFocus(
    document.activeElement?.closest("dialog, main") ?? document.body,
  );
  dialog.addEventListener("close", () => {
    raiseToasts();
    dialog.remove();
    restoreFocus();
  });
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
  raiseToasts();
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

/** The items of a field that holds a list. @param {HTMLInputElement} input */
export function wordsIn(input) {
  return input.value.split(/[\s,]+/).filter(Boolean);
}

/**
 * A form that is busy while `submit` runs, and keeps its values if that fails.
 * @param {string} title Names the form in a toast, if it fails after it has been closed.
 * @param {Child} content @param {HTMLElement} footer
 * @param {(idempotencyKey: string) => Promise<void>} submit The key stays the same for as long as
 * it is unknown whether an attempt has worked.
 */
export function form(title, content, footer, submit) {
  const errorArea = h("div");
  const element = h("form", { class: "stack" }, content, errorArea, footer);
  let idempotencyKey = newIdempotencyKey();

  /** @param {unknown} error */
  function showError(error) {
    const isRepeat = error instanceof ApiError && error.code === "idempotency_conflict";
    const message = isRepeat ? ALREADY_DONE : messageOf(error);
    if (element.isConnected) {
      fill(errorArea, errorMessage(message));
      footer.scrollIntoView({ block: "nearest" });
    } else {
      const outcome = mayHaveWorked(error) ? "may or may not have worked" : "failed";
      toast(`“${title}” ${outcome}. ${message}`, "bad");
    }
  }

  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(errorArea);
    await submit(idempotencyKey).catch((error) => {
      if (!mayHaveWorked(error)) idempotencyKey = newIdempotencyKey();
      showError(error);
    });
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Shows a dialog, and runs an action if the user confirms it. The action cannot be cancelled, but
 * the dialog can be closed meanwhile, and a toast then gives the outcome.
 * @param {object} options
 * @param {string} options.title @param {Child} options.content @param {string} options.verb
 * @param {boolean} [options.destructive] The focus then starts on Cancel.
 * @param {string} [options.kind] The dialog's class.
 * @param {(attempt: Attempt) => Promise<string>} options.action Resolves to the message to show.
 */
export function confirmAction({ title, content, verb, destructive, kind, action }) {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const footer = h(
    "footer",
    {},
    h("small", { class: "while-busy" }, "This goes on if you close the dialog."),
    cancel,
    h("button", { class: destructive ? "danger" : "primary" }, verb),
  );
  const goTo = (/** @type {string} */ hash) => dialog.open && location.assign(hash);
  const dialog = showDialog(
    title,
    form(title, content, footer, async (idempotencyKey) => {
      cancel.disabled = true;
      try {
        const message = await action({ idempotencyKey, goTo });
        dialog.close();
        toast(message);
      } finally {
        cancel.disabled = false;
        refresh();
      }
    }),
    kind,
  );
  (dialog.querySelector("input") ?? dialog.querySelector("textarea") ?? cancel).focus();
}
