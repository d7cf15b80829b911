// Keeps the keyboard's place when the element that has the focus is replaced.

const FOCUSABLE = "a[href], button:enabled, input, select, summary, [tabindex]";

/**
 * The control in `scope` that takes the place of `old`: one with the same label, or else with the
 * same `data-slot`. It is never chosen by position, where Delete may have taken the place of Pause.
 * @param {Element} old @param {Element} scope
 */
function successorOf(old, scope) {
  const controls = [...scope.querySelectorAll(FOCUSABLE)];
  const slot = old.getAttribute("data-slot");
  return (
    controls.find((each) => each.tagName === old.tagName && each.textContent === old.textContent) ??
    controls.find((each) => slot && each.getAttribute("data-slot") === slot) ??
    controls[0]
  );
}

/**
 * Notes where in `root` the focus is. The result puts it back there if it has been lost since. It
 * follows its row, which is the nearest element with a `data-key`, or goes to the next row.
 * @param {Element} root
 */
export function rememberFocus(root) {
  const old = document.activeElement;
  if (!old || !root.contains(old)) return () => {};

  const rows = () => [...root.querySelectorAll("[data-key]")];
  const position = rows().findIndex((row) => row.contains(old));
  const key = rows()[position]?.getAttribute("data-key");

  function successor(/** @type {Element} */ control) {
    if (control.isConnected) return control;
    const scope = key ? rows().find((row) => row.getAttribute("data-key") === key) : root;
    if (scope) return successorOf(control, scope);
    return (rows()[position] ?? rows().at(-1))?.querySelector(FOCUSABLE);
  }
  return () => {
    if (document.activeElement !== document.body) return;
    const target = successor(old) ?? root.closest("[tabindex]");
    if (target instanceof HTMLElement) target.focus({ preventScroll: true });
  };
}
