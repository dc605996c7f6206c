// Counts over time: as a chart, and as a strip to drag over.

import { Chart } from "../assets/card.js";
import { caption, colourKey, KEY_HEIGHT, picture } from "../assets/charts.js";
import { clamp, fill, svg } from "../assets/dom.js";
import { counted } from "../assets/text.js";
import { SECONDS, spellSpan, spellTime } from "../scope.js";

/** @import { Scope, Timeline } from "../schema.js" */

/** A year's periods are then about weeks, so that weekends don't make a false pattern. */
export const BUCKETS = 53;

export const total = (/** @type {number[]} */ counts) => counts.reduce((a, b) => a + b, 0);

export class Periods {
  /** @param {Timeline} reply */
  constructor({ edges = [], transactions = [], itemsets = [] }) {
    this.edges = edges.map(Date.parse);
    this.transactions = transactions.map(Number);
    this.series = itemsets.map(({ counts = [] }) => counts.map(Number));
    this.start = this.edges[0];
    this.span = (this.edges.at(-1) ?? 0) - this.start;
    this.seconds = this.span / 1000 / transactions.length;
    /** The largest round unit of time that tells one period from the next, in seconds. */
    this.unit = Object.values(SECONDS).find((size) => size <= this.seconds) ?? 1;
    /** A file without times gives all its transactions the time of their arrival. */
    this.areSpread = this.span >= 1000;
  }

  /** @param {number} i */
  nameOf(i) {
    return `${spellTime(this.edges[i], this.unit)} to ${spellTime(this.edges[i + 1], this.unit)}`;
  }

  /** @param {number} left @param {number} width @param {number} y */
  axis(left, width, y) {
    const steps = Math.max(1, Math.floor(width / 220));
    return Array.from({ length: steps + 1 }, (_, i) => {
      const anchor = i === 0 ? "start" : i === steps ? "end" : "middle";
      const time = spellTime(this.start + (this.span * i) / steps, this.unit);
      return caption(i === steps ? `${time} UTC` : time, left + (width * i) / steps, y, anchor);
    });
  }

  /**
   * @param {number[]} counts @param {(count: number) => number} y @param {number} left @param {number} width
   * @param {(i: number) => string} toneOf
   */
  bars(counts, y, left, width, toneOf) {
    const step = width / counts.length;
    const gap = Math.min(2, step / 5);
    return counts.map((count, i) => {
      const height = count && Math.max(1, y(0) - y(count));
      const place = { x: left + i * step, y: y(0) - height, width: step - gap, height };
      const title = svg(
        "title",
        {},
        `${this.nameOf(i)}: ${counted(Math.round(count), "transaction")}`,
      );
      return svg("rect", { class: `bar ${toneOf(i)}`, rx: 2, ...place }, title);
    });
  }
}

/** @typedef {{label: string, tone: string, counts: number[], byChance?: number[]}} Series */

/** @param {Periods} periods @param {Series} series @param {number} room */
function drawSeries(periods, { label, tone, counts, byChance }, room) {
  const [left, top, height] = [44, KEY_HEIGHT + 4, 170];
  const width = room - left;
  const most = Math.max(1, ...counts, ...(byChance ?? []));
  const power = 10 ** Math.floor(Math.log10(most));
  const tick = Math.max(
    1,
    [0.5, 1, 2].map((times) => times * power).find((step) => most / step <= 5) ?? 1,
  );
  const y = (/** @type {number} */ count) => top + height * (1 - count / most);
  /** @type {[string, string][]} */
  const key = [[tone, label]];
  if (byChance) key.push(["chance", "By chance, unadjusted"]);
  const bars = periods.bars(counts, y, left, width, () => tone);
  const chance = periods.bars(byChance ?? [], y, left, width, () => "chance");
  const isAbove = (/** @type {number} */ i) => counts[i] > (byChance?.[i] ?? 0);
  return picture(
    `${label}, by period`,
    room,
    top + height + 24,
    colourKey(key),
    Array.from({ length: Math.floor(most / tick) + 1 }, (_, i) => [
      svg("line", { class: "grid", x1: left, x2: room, y1: y(i * tick), y2: y(i * tick) }),
      caption(
        (i * tick).toLocaleString("en", { notation: "compact" }),
        left - 8,
        y(i * tick) + 4,
        "end",
      ),
    ]),
    bars.map((bar, i) => (isAbove(i) ? [bar, chance[i]] : [chance[i], bar])), // the lower in front
    periods.axis(left, width, top + height + 18),
  );
}

export class OverTime extends Chart {
  /** @type {import("../assets/types.js").Cell[][]} */
  #cells = [];

  constructor() {
    super("Over time");
    this.offerCsv(() => this.#cells);
  }

  /** @param {Periods} periods @param {Series} series */
  update(periods, series) {
    const { edges, transactions, areSpread } = periods;
    const { label, counts, byChance } = series;
    const time = (/** @type {number} */ i) => new Date(edges[i]).toISOString();
    this.element.hidden = !areSpread;
    this.#cells = [
      ["From", "Before", "Transactions", label, ...(byChance ? ["By chance"] : [])],
      ...counts.map((count, i) => [
        time(i),
        time(i + 1),
        transactions[i],
        count,
        ...(byChance ? [byChance[i]] : []),
      ]),
    ];
    if (!areSpread) return;
    fill(this.note, `Each bar is ${spellSpan(periods.seconds)}.`);
    this.show((width) => drawSeries(periods, series, width));
  }
}

const STRIP = 44;

/** The keyboard chooses a period through the filters. */
export class Histogram extends Chart {
  /** @type {Periods | null} */
  #periods = null;
  /** @type {number[]} the ends of the scope's period */
  #chosen = [];
  /** @type {number[] | null} where a drag began and where it is, as fractions of the width */
  #drag = null;

  /** @param {(since: string, until: string) => void} onChoose */
  constructor(onChoose) {
    super("Transactions over time");
    const { body } = this;
    body.className = "histogram";
    const at = (/** @type {PointerEvent} */ { clientX }) =>
      clamp((clientX - body.getBoundingClientRect().left) / body.offsetWidth, 0, 1);
    const dragTo = (/** @type {number[] | null} */ drag) => {
      this.#drag = drag;
      this.redraw();
    };
    body.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      body.setPointerCapture(event.pointerId);
      dragTo([at(event), at(event)]);
    });
    body.addEventListener(
      "pointermove",
      (event) => this.#drag && dragTo([this.#drag[0], at(event)]),
    );
    body.addEventListener("pointercancel", () => dragTo(null));
    body.addEventListener("pointerup", () => {
      if (!this.#drag || !this.#periods) return;
      this.#chosen = draggedPeriod(this.#periods, this.#drag);
      const [since, until] = this.#chosen.map((time) => new Date(time).toISOString());
      dragTo(null);
      onChoose(since, until);
    });
  }

  /** @param {Periods} periods @param {Scope} scope */
  update(periods, { since, sinceAgo, until }) {
    const start = sinceAgo
      ? Date.now() - 1000 * Number.parseFloat(sinceAgo)
      : since
        ? Date.parse(since)
        : -Infinity;
    this.#periods = periods;
    this.#chosen = [start, until ? Date.parse(until) : Infinity];
    this.body.hidden = this.tools.hidden = !periods.areSpread;
    this.show((width) => this.#drawStrip(periods, width));
  }

  /** @param {Periods} periods @param {number} width */
  #drawStrip(periods, width) {
    const { edges, transactions, start, span } = periods;
    const [from, to] = this.#drag ? draggedPeriod(periods, this.#drag) : this.#chosen;
    const isPart = Number.isFinite(from) || Number.isFinite(to);
    const most = Math.max(...transactions);
    const x = (/** @type {number} */ time) => clamp((width * (time - start)) / span, 1, width - 1);
    const y = (/** @type {number} */ count) => 2 + STRIP * (1 - count / most);
    const isChosen = (/** @type {number} */ i) =>
      isPart && from < (edges[i] + edges[i + 1]) / 2 && (edges[i] + edges[i + 1]) / 2 < to;
    const dragged = () => `${spellTime(from)} to ${spellTime(to)}`;
    return picture(
      "Transactions over time",
      width,
      STRIP + 22,
      isPart &&
        svg("rect", {
          class: "brush",
          x: x(from),
          y: 0.5,
          width: x(to) - x(from),
          height: STRIP + 3,
          rx: 4,
        }),
      periods.bars(transactions, y, 0, width, (i) => (isChosen(i) ? "plain" : "faint")),
      this.#drag
        ? caption(dragged(), width / 2, STRIP + 18, "middle", "name")
        : periods.axis(0, width, STRIP + 18),
    );
  }
}

/** The whole bars under a drag, out to round times. @param {Periods} periods @param {number[]} drag */
function draggedPeriod({ edges, unit }, drag) {
  const bars = drag.map((fraction) =>
    Math.min(edges.length - 2, Math.floor(fraction * (edges.length - 1))),
  );
  const size = 1000 * unit;
  return [
    size * Math.floor(edges[Math.min(...bars)] / size),
    size * Math.ceil(edges[Math.max(...bars) + 1] / size),
  ];
}
