// Tables as CSV or on the clipboard, and charts as pictures.

import { button, html } from "./dom.js";
import { WORDS } from "./words.js";

/** @import { Cell } from "./types.js" */

const FORMULA = new RegExp(WORDS.formula, "g");
const PAINT = `fill fill-opacity stroke stroke-opacity stroke-width stroke-dasharray stroke-linecap
  font-family font-size font-weight text-anchor dominant-baseline unicode-bidi`.split(/\s+/);
const MARGIN = 20;
const HEADING = 36;
const LONGEST_SIDE = 8000; // a browser gives a blank canvas far beyond it

/** A text that a spreadsheet would run as a formula gets an apostrophe. */
function spelled(/** @type {Cell} */ cell) {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = cell.replace(FORMULA, "$1'$2");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {Cell[][]} rows @param {string} separator */
export const delimited = (rows, separator) =>
  rows.map((row) => `${row.map(spelled).join(separator)}\r\n`).join("");

/** @param {Blob} blob @param {string} title @param {string} extension */
function download(blob, title, extension) {
  const href = URL.createObjectURL(blob);
  const name = title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
  html("a", { href, download: `${name}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Cell[][]} rows @param {string} title */
export function saveCsv(rows, title) {
  // Without the mark, Excel takes the file for the local code page.
  download(new Blob(["\ufeff", delimited(rows, ",")], { type: "text/csv" }), title, "csv");
}

/** A picture can't see the page's style sheet, so each part takes its paint along. */
function selfContained(/** @type {SVGSVGElement} */ chart) {
  const copy = /** @type {SVGSVGElement} */ (chart.cloneNode(true));
  const copies = copy.querySelectorAll("*");
  chart.querySelectorAll("*").forEach((part, i) => {
    const style = getComputedStyle(part);
    for (const name of PAINT) copies[i].setAttribute(name, style.getPropertyValue(name));
  });
  return new XMLSerializer().serializeToString(copy);
}

/** @param {SVGSVGElement} chart @param {string} title */
export async function savePicture(chart, title) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(selfContained(chart))}`;
  await image.decode();
  const { width, height } = chart.viewBox.baseVal;
  const [across, down] = [width + 2 * MARGIN, height + 2 * MARGIN + HEADING];
  const scale = Math.min(2, LONGEST_SIDE / Math.max(across, down));
  const canvas = html("canvas", { width: across * scale, height: down * scale });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const card = getComputedStyle(chart.closest(".card") ?? document.body);
  pen.scale(scale, scale);
  pen.fillStyle = card.backgroundColor;
  pen.fillRect(0, 0, across, down);
  pen.fillStyle = card.color;
  pen.font = `600 16px ${card.fontFamily}`;
  pen.fillText(title, MARGIN, MARGIN + 14, width);
  pen.drawImage(image, MARGIN, MARGIN + HEADING, width, height);
  canvas.toBlob((blob) => blob && download(blob, title, "png"));
}

/** @param {string} label @param {() => string} text */
export function copyButton(label, text, description = label) {
  const copy = async () => {
    await navigator.clipboard.writeText(text());
    control.textContent = "Copied";
    setTimeout(() => control.replaceChildren(label), 1500);
  };
  const control = button(label, copy, { class: "tool", "aria-label": description });
  return control;
}
