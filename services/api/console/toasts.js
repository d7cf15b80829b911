// Short messages in the corner of the window.
import { fill, h } from "./dom.js";
import { rememberFocus } from "./focus.js";

const TOAST_MS = 6000;

const toasts = h("div", { class: "toasts", role: "status" });

/** Moves the toasts into the dialog on top, if any, since a modal dialog covers all else. */
export function raiseToasts() {
  const parent = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  if (toasts.parentNode !== parent) parent.append(toasts);
}

/** @param {string} message @param {"good" | "bad"} tone A bad one stays until it is dismissed. */
export function toast(message, tone = "good") {
  const note = h("div", { class: `toast ${tone}` });
  const dismiss = () => {
    const restoreFocus = rememberFocus(toasts.parentElement ?? toasts);
    note.remove();
    restoreFocus();
  };
  fill(
    note,
    h("span", {}, message),
    h("button", { class: "quiet", "aria-label": "Dismiss", onclick: dismiss }, "×"),
  );
  raiseToasts();
  toasts.append(note);
  if (tone === "good") setTimeout(dismiss, TOAST_MS);
}
