// The one way that elements are made. A string only ever becomes text, never markup.
import { visible } from "./format.js";

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";

/** @param {Child} child @returns {(Node | string)[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [visible(String(child))] : [];
}

/**
 * @template {Element} Made
 * @param {Made} element @param {Attributes} attributes @param {Child} children
 */
function furnish(element, attributes, children) {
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
  return furnish(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces what an element holds. @param {HTMLElement} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  furnish(element, {}, children);
}

/**
 * As `fill`, for what is drawn again and again: content that has not changed is left alone, and the
 * focus stays at its place within the nearest element that has a `data-key`.
 * @param {HTMLElement} element @param {Child[]} children
 */
export function redraw(element, ...children) {
  const fresh = furnish(/** @type {Element} */ (element.cloneNode()), {}, children);
  if (fresh.isEqualNode(element)) return;

  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.closest("[data-key]")?.getAttribute("data-key");
  const stops = () => {
    const scope = key ? element.querySelector(`[data-key="${CSS.escape(key)}"]`) : element;
    return [...(scope?.querySelectorAll(FOCUSABLE) ?? [])];
  };
  const place = focused ? stops().indexOf(focused) : -1;
  element.replaceChildren(...fresh.childNodes);
  const successor = stops()[place];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}
