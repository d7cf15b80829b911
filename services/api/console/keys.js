// Keyboard shortcuts. An element declares its shortcut in `aria-keyshortcuts`.
import { showDialog } from "./dialog.js";
import { h } from "./dom.js";

const HELP = {
  "s t o p": "Go to sandboxes, templates, nodes or pools",
  "1 – 6": "Go to a sandbox's tabs",
  "j k": "Move down or up a list",
  "/": "Filter the sandboxes",
  n: "Make a sandbox",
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
  const rows = [...document.querySelectorAll("main [data-key]")];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  const stop = rows[Math.max(at + step, 0)]?.querySelector("a, button, summary");
  if (stop instanceof HTMLElement) stop.focus();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;

  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (target instanceof HTMLElement) {
    event.preventDefault();
    target.focus();
    target.click();
  } else if (event.key === "j" || event.key === "k") {
    moveInList(event.key === "j" ? 1 : -1);
  }
}
