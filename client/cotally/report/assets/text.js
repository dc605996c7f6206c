// Names and numbers as a person reads them.

import { html } from "./dom.js";
import { WORDS } from "./words.js";

/** @import { Child, Finding } from "./types.js" */

const UNPRINTABLE = new RegExp(WORDS.unprintable, "gu");

/** The text with its control codes spelled out, in escapes that JSON and Python read too. */
export const printable = (/** @type {string} */ text) =>
  text.replace(UNPRINTABLE, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Each name keeps its own direction, or one in Hebrew would reorder what stands beside it. */
export const named = (/** @type {string} */ name) => html("bdi", {}, printable(name));

/** The same, where there can be no element. */
export const isolated = (/** @type {string} */ name) => `\u2068${printable(name)}\u2069`;

/** @param {Child[]} parts @param {string} sign @returns {Child[]} */
export const joined = (parts, sign) =>
  parts.map((part, i) => [i > 0 && html("span", { class: "sign" }, sign), part]);

export const together = (/** @type {string[]} */ names) => joined(names.map(named), " + ");

export const sidesOf = (/** @type {Finding} */ row) => row.sides.filter((side) => side.length);

export const titleOf = (/** @type {Finding} */ row) =>
  sidesOf(row)
    .map((side) => side.map(isolated).join(" + "))
    .join(" → ");

export const whole = (/** @type {number} */ number) => Math.round(number).toLocaleString("en");

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** About three significant digits, and never fewer than the whole part. */
export const amount = (/** @type {number} */ value) =>
  Math.abs(value) >= 99.95 || value === 0 ? whole(value) : value.toPrecision(3);

export const percent = (/** @type {number} */ fraction) => `${amount(100 * fraction)}%`;

/** Works from the logarithm, since p itself is often too small for a number. */
export function pValue(/** @type {number} */ log10) {
  if (log10 >= -3) return String(Number((10 ** log10).toPrecision(2)));
  const exponent = Math.floor(log10);
  const [mantissa, carry] = (10 ** (log10 - exponent)).toExponential(0).split("e");
  return `${mantissa}e${exponent + Number(carry)}`;
}

export const isBelowChance = (/** @type {Finding} */ { value }) =>
  (value.count ?? 0) < (value.expected ?? 0);

/** The class that colours a row: real and above chance, real and below it, or neither. */
export const toneOf = (/** @type {Finding} */ row) =>
  row.real ? (isBelowChance(row) ? "below" : "above") : "unproven";

/** A row's count beside what chance would give. */
export function inPlainWords(/** @type {Finding} */ row) {
  const count = `${isBelowChance(row) && row.real ? "only " : ""}${counted(row.value.count ?? 0, "transaction")}`;
  const chance = row.text.expected ? `, where chance would give about ${row.text.expected}` : "";
  return `Together in ${count}${chance}.`;
}

const ruler = /** @type {CanvasRenderingContext2D} */ (html("canvas").getContext("2d"));

/** The width of a chart's label, in pixels. */
export function widthOf(/** @type {string} */ label) {
  ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(label).width;
}

/**
 * A chart's label in lines, broken between words only. What doesn't fit ends in an ellipsis.
 * @param {string} label @param {number} width @param {number} mostLines
 */
export function wrapped(label, width, mostLines, widest = width) {
  /** @type {string[]} */
  const lines = [];
  for (const word of label.trim().split(/ +/)) {
    const longer = `${lines.at(-1)} ${word}`;
    const isLast = lines.length === mostLines;
    if (lines.length && (isLast || widthOf(longer) <= width)) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines.map((line) => {
    const fits = widest / widthOf(line);
    const letters = [...line];
    return fits >= 1 ? line : `${letters.slice(0, letters.length * fits - 2).join("")}…`;
  });
}
