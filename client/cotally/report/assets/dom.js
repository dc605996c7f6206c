// Everything on a page is built through these, and append() keeps a string as text.

/** @import { Child } from "./types.js" */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child[]} children @returns {(Node | string)[]} */
const present = (children) =>
  children.flatMap((child) => (Array.isArray(child) ? present(child) : child || []));

/**
 * A function listens for the event of its name, and false leaves an attribute out.
 * @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function built(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export const html = (tag, attributes = {}, ...children) =>
  built(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} selector @param {ParentNode} within */
export const find = (selector, within = document) =>
  /** @type {HTMLElement} */ (within.querySelector(selector));

/** @param {Child} label @param {(event: MouseEvent) => unknown} click @param {Attributes} more */
export const button = (label, click, more = {}) =>
  html("button", { type: "button", click, ...more }, label);

/** @param {Element} control */
const identity = (control) =>
  control.getAttribute("data-key") ?? control.getAttribute("aria-label") ?? control.textContent;

/**
 * Replaces an element's content. The keyboard stays on the control that takes its own's place.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...present(children));
  if (!focused || focused === document.activeElement) return;
  const controls = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(focused.localName)]);
  controls.find((other) => identity(other) === identity(focused))?.focus({ preventScroll: true });
}

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
