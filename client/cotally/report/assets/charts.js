// Observed against expected counts: as bars for the first rows, and as a dot for every row.

import { svg } from "./dom.js";
import { inPlainWords, titleOf, toneOf, widthOf, wrapped } from "./text.js";

/** @import { Child, Finding } from "./types.js" */
/** @typedef {{label: string, figure: string, bars: [tone: string, length: number][]}} BarGroup */

export const KEY_HEIGHT = 28;

/** @param {string} label @param {number} width @param {number} height @param {Child[]} parts */
export const picture = (label, width, height, ...parts) =>
  svg(
    "svg",
    { role: "img", "aria-label": label, viewBox: `0 0 ${width} ${height}`, width, height },
    parts,
  );

/** @param {string} text @param {number} x @param {number} y */
export const caption = (text, x, y, anchor = "start", kind = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: kind }, text);

/** What the colours mean. It is part of the picture, so that it is saved with it. */
export function colourKey(/** @type {[tone: string, meaning: string][]} */ entries) {
  let next = 0;
  return entries.map(([tone, meaning]) => {
    const x = next;
    next += widthOf(meaning) + 30;
    const swatch = svg("rect", { class: `swatch ${tone}`, x, y: 3, width: 10, height: 10, rx: 3 });
    return [swatch, caption(meaning, x + 15, 12)];
  });
}

/** @param {Finding[]} rows @returns {[string, string][]} */
function tonesAmong(rows) {
  const meanings = { above: "Real", below: "Real, apart", unproven: "Not real" };
  return Object.entries(meanings).filter(([tone]) => rows.some((row) => toneOf(row) === tone));
}

/**
 * @param {string} label @param {BarGroup[]} groups @param {[string, string][]} key
 * @param {number} width
 */
export function barChart(label, groups, key, width, thickness = 7) {
  const longest = Math.max(...groups.flatMap(({ bars }) => bars.map(([, length]) => length))) || 1;
  let y = key.length ? KEY_HEIGHT : 0;
  const parts = groups.map(({ label, figure, bars }) => {
    const lines = wrapped(label, width - widthOf(figure) - 16, 3).map((line) => {
      y += 15;
      return caption(line, 0, y - 3, "start", "name");
    });
    const number = caption(figure, width, y - 3, "end");
    const rectangles = bars.map(([tone, length]) => {
      y += thickness + 2;
      const size = { width: Math.max(1.5, (width * length) / longest), height: thickness };
      return svg("rect", { class: `bar ${tone}`, y: y - thickness, rx: 2, ...size });
    });
    y += 11;
    return svg("g", {}, lines, number, rectangles);
  });
  return picture(label, width, y - 8, colourKey(key), parts);
}

/** @param {Finding[]} rows @param {number} width */
export function observedAndExpected(rows, width) {
  /** @type {BarGroup[]} */
  const groups = rows.map((row) => ({
    label: titleOf(row),
    figure: `${row.text.count} against ${row.text.expected}`,
    bars: [
      [toneOf(row), row.value.count ?? 0],
      ["chance", row.value.expected ?? 0],
    ],
  }));
  const label = "Bars of each count, beside the count that chance would give";
  return barChart(label, groups, [...tonesAmong(rows), ["chance", "By chance"]], width);
}

/** A logarithmic axis over the values, with round ticks. @param {number[]} values @param {number} length */
function logAxis(values, length) {
  const [low, high] = [Math.min(...values) / 1.4, Math.max(...values) * 1.4];
  const decades = Math.log10(high / low);
  const steps = length / decades < 130 ? [1] : [1, 2, 5];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    ticks.push(...steps.map((step) => Number(`${step}e${power}`)));
  }
  const at = (/** @type {number} */ value) => (length * Math.log10(value / low)) / decades;
  return { low, high, at, ticks: ticks.filter((tick) => low <= tick && tick <= high) };
}

/** @param {Finding[]} rows @param {number} room */
export function scatter(rows, room) {
  const [left, top, width, height] = [58, KEY_HEIGHT + 6, room - 70, Math.min(room - 70, 380)];
  // A count of 0 has no logarithm, so it is drawn at a half, below the first tick.
  const points = rows.map((row) => [row.value.expected ?? 0, row.value.count || 0.5]);
  const expected = points.map(([count]) => count);
  const across = logAxis(expected, width);
  // The upright axis reaches the largest expected count, so that the line of chance is in view.
  const up = logAxis([...points.map(([, count]) => count), Math.max(...expected)], height);
  const x = (/** @type {number} */ value) => left + across.at(value);
  const y = (/** @type {number} */ value) => top + height - up.at(value);
  const number = (/** @type {number} */ tick) =>
    tick.toLocaleString("en", { maximumSignificantDigits: 1, notation: "compact" });

  const liftLine = (/** @type {number} */ lift) => {
    const from = Math.max(across.low, up.low / lift);
    const to = Math.min(across.high, up.high / lift);
    const [x1, y1, x2, y2] = [x(from), y(from * lift), x(to), y(to * lift)];
    return (
      x2 - x1 > 40 && [
        svg("line", { class: lift === 1 ? "parity" : "guide", x1, y1, x2, y2 }),
        caption(lift === 1 ? "chance" : `${lift}×`, x2 - 14, y2 + 2, "end"),
      ]
    );
  };
  const dots = rows.map((row, i) => {
    const place = { cx: x(points[i][0]), cy: y(points[i][1]), r: rows.length > 300 ? 2.5 : 4.5 };
    const title = svg("title", {}, `${titleOf(row)}\n${inPlainWords(row)}`);
    return svg("circle", { class: `dot ${toneOf(row)}`, ...place }, title);
  });
  const upright = `translate(11 ${top + height / 2}) rotate(-90)`;
  return picture(
    "A dot for each row: its count against the count that chance would give",
    room,
    top + height + 46,
    colourKey(tonesAmong(rows)),
    across.ticks.map((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: top + height }),
      caption(number(tick), x(tick), top + height + 18, "middle"),
    ]),
    up.ticks
      .filter((tick) => tick >= 1)
      .map((tick) => [
        svg("line", { class: "grid", x1: left, x2: left + width, y1: y(tick), y2: y(tick) }),
        caption(number(tick), left - 6, y(tick) + 4, "end"),
      ]),
    [0.1, 0.5, 1, 2, 10, 100].map(liftLine),
    caption("Count by chance", left + width / 2, top + height + 40, "middle"),
    svg("text", { "text-anchor": "middle", transform: upright }, "Count"),
    dots.reverse(),
  );
}
