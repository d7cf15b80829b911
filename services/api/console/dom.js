// Creates all of the console's elements. A string always becomes text, never markup.
import { escapeControls } from "./format.js";

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";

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
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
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

/**
 * Like `fill`, for content that is drawn repeatedly. Unchanged content is left alone, and the focus
 * keeps its position within the nearest element that has a `data-key`.
 * @param {HTMLElement} element @param {Child[]} children
 */
export function redraw(element, ...children) {
  const fresh = populate(/** @type {Element} */ (element.cloneNode()), {}, children);
  if (fresh.isEqualNode(element)) return;

  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.closest("[data-key]")?.getAttribute("data-key");
  const focusables = () => {
    const scope = key ? element.querySelector(`[data-key="${CSS.escape(key)}"]`) : element;
    return [...(scope?.querySelectorAll(FOCUSABLE) ?? [])];
  };
  const position = focused ? focusables().indexOf(focused) : -1;
  element.replaceChildren(...fresh.childNodes);
  const successor = focusables()[position];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}
