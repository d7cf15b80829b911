// Creates all of the console's elements. A string always becomes text, never markup.
import { rememberFocus } from "./focus.js";
import { escapeControls } from "./format.js";

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [escapeControls(String(child))] : [];
}

/**
 * @template {Element} Made
 * @param {Made} element @param {Attributes} attributes @param {Child} children
 */
function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value !== null && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes A function listens for an event.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return populate(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return populate(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );
}

/** Replaces an element's children. @param {HTMLElement} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  populate(element, {}, children);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLTableRowElement ? node.dataset.key : undefined;
}

/**
 * Gives `element` the children of `fresh`. A table's unchanged rows stay in place, so that a click
 * or a selection in one survives a change to another. All else is replaced, as an element that
 * looks the same may have other listeners.
 * @param {Node} element @param {Node} fresh
 */
function update(element, fresh) {
  const old = [...element.childNodes];
  const rows = new Map(old.map((node) => [keyOf(node), node]));
  const wanted = [...fresh.childNodes].map((node, index) => {
    const twin = keyOf(node) ? rows.get(keyOf(node)) : old[index];
    if (keyOf(node)) return twin?.isEqualNode(node) ? twin : node;
    const holdsRows = node instanceof Element && node.matches(".table, table, tbody");
    if (!holdsRows || !twin?.cloneNode().isEqualNode(node.cloneNode())) return node;
    update(twin, node);
    return twin;
  });

  const kept = new Set(wanted);
  for (const node of old) if (!kept.has(node)) node.remove();
  let next = element.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else element.insertBefore(node, next);
  }
}

/**
 * Like `fill`, for content that is drawn repeatedly. Unchanged content is left alone, and the focus
 * keeps its place.
 * @param {HTMLElement} element @param {Child[]} children
 */
export function redraw(element, ...children) {
  const fresh = populate(/** @type {Element} */ (element.cloneNode()), {}, children);
  if (fresh.isEqualNode(element)) return;

  const restoreFocus = rememberFocus(element);
  update(element, fresh);
  restoreFocus();
}
