// Keyboard shortcuts. An element declares its shortcut in `aria-keyshortcuts`.
import { showDialog } from "./dialog.js";
import { h } from "./dom.js";

const HELP = {
  "s c e t": "Go to sandboxes, snapshots, secrets or templates",
  "o p": "Go to nodes or pools",
  "1 – 9": "Go to a sandbox's tabs",
  "j k": "Move down or up a list",
  "/": "Filter the list",
  n: "Make a sandbox or a secret",
  "Shift+Tab": "Leave the terminal",
  Esc: "Close a dialog",
};

export function showKeys() {
  showDialog(
    "Keyboard",
    h(
      "dl",
      { class: "keys" },
      Object.entries(HELP).map(([keys, effect]) => [
        h("dt", {}, h("kbd", {}, keys)),
        h("dd", {}, effect),
      ]),
    ),
  );
}

/** @param {number} step */
function moveInList(step) {
  const controlOf = (/** @type {Element} */ row) => row.querySelector("a, button:enabled, summary");
  const rows = [...document.querySelectorAll("main [data-key]")].filter(controlOf);
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  const row = rows[Math.max(at + step, 0)];
  const control = row && controlOf(row);
  if (control instanceof HTMLElement) control.focus();
}

/**
 * Stops the second click of a double click, or a held key, from pressing a button. By then it may
 * be another one, such as Wake in the place of Pause.
 * @param {MouseEvent | KeyboardEvent} event
 */
export function ignoreRepeatedPress(event) {
  const isRepeat =
    event instanceof KeyboardEvent ? event.repeat && event.key === "Enter" : event.detail > 1;
  if (!isRepeat || !(event.target instanceof Element && event.target.closest("button"))) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (isTyping || hasModifier || document.querySelector("dialog[open]")) return;

  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  // A command that is typed while the terminal lacks the focus must not leave the page, because
  // that would end the shell.
  const isTerminalShown = document.querySelector(".terminal-area:not([hidden])");
  if (isTerminalShown && target?.closest(".bar nav")) return;

  if (target instanceof HTMLElement) {
    event.preventDefault();
    target.focus();
    target.click();
  } else if (event.key === "j" || event.key === "k") {
    moveInList(event.key === "j" ? 1 : -1);
  }
}
