// The graph: a box for each item, a line for a pair, and a dot that joins three or more.

import { Chart } from "./card.js";
import { button, clamp, fill, html, svg } from "./dom.js";
import { layOut } from "./layout.js";
import {
  counted,
  inPlainWords,
  printable,
  titleOf,
  toneOf,
  whole,
  widthOf,
  wrapped,
} from "./text.js";

/** @import { Finding, Place } from "./types.js" */
/** @typedef {Place & {name: string, lines: string[]}} Box */
/** @typedef {ReturnType<typeof linkOf>} Link */

const LINE_HEIGHT = 14;
const MOST_LINES = 1600; // the layout takes time with the square of them
const ARROW_KEYS = new Map([
  ["ArrowLeft", -1],
  ["ArrowUp", -1],
  ["ArrowRight", 1],
  ["ArrowDown", 1],
]);

/** A crowd gets a canvas that is wider than the page, and is dragged or zoomed. */
const roomFor = (/** @type {number} */ crowd) => 190 * Math.sqrt(Math.max(0, crowd - 45));

/** The first rows, up to so many lines. @param {Finding[]} rows @param {number} lines */
function rowsWithin(rows, lines) {
  let drawn = 0;
  return rows.filter((row, i) => {
    const size = row.sides.flat().length;
    drawn += size === 2 ? 1 : size;
    return i === 0 || drawn <= lines;
  });
}

/** @param {string} name @returns {Box} */
function boxOf(name) {
  const lines = wrapped(printable(name), 116, 4, 170);
  const width = Math.max(...lines.map(widthOf)) + 18;
  return {
    name,
    lines,
    width,
    height: lines.length * LINE_HEIGHT + 12,
    x: 0,
    y: 0,
    neighbours: [],
  };
}

/**
 * The ends of a row's lines: from the "if" side or the joint, to the "then" side.
 * @param {Finding} row @param {Map<string, Place>} boxes
 */
function linkOf(row, boxes) {
  const [first, targets = []] = row.sides.map((side) => side.flatMap((n) => boxes.get(n) ?? []));
  const items = [...first, ...targets];
  /** @type {Place | null} */
  const joint = items.length > 2 ? { width: 10, height: 10, x: 0, y: 0, neighbours: [] } : null;
  const ends = joint
    ? items.map((box) => (targets.includes(box) ? [joint, box] : [box, joint]))
    : [items];
  for (const [from, to] of ends) {
    from.neighbours.push(to);
    to.neighbours.push(from);
  }
  return { row, items, joint, ends, targets };
}

function arrowhead(/** @type {Place[]} */ [from, to]) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const inside = Math.min(to.width / 2 / Math.abs(dx), to.height / 2 / Math.abs(dy));
  const degrees = (Math.atan2(dy, dx) * 180) / Math.PI;
  const transform = `translate(${to.x - inside * dx} ${to.y - inside * dy}) rotate(${degrees})`;
  return svg("path", { d: "M0 0 -10 -5 -10 5Z", transform });
}

/** The keyboard reaches a row's reasons through the table. @param {Link} link @param {number} thickness */
function drawLink({ row, joint, ends, targets }, thickness) {
  const lines = (/** @type {string} */ kind) =>
    ends.map(([a, b]) => svg("line", { class: kind, x1: a.x, y1: a.y, x2: b.x, y2: b.y }));
  const look = { class: `link ${toneOf(row)}`, "stroke-width": thickness };
  return svg(
    "a",
    { href: row.why, tabindex: row.why && -1, "aria-hidden": true, ...look },
    svg("title", {}, `${titleOf(row)}\n${inPlainWords(row)}`),
    lines("reach"),
    lines("edge"),
    ends.filter(([, to]) => targets.includes(to)).map(arrowhead),
    joint && svg("circle", { cx: joint.x, cy: joint.y, r: 5 }),
  );
}

/** @param {Box} box @param {string} href */
function drawBox({ name, lines, x, y, width, height }, href) {
  const place = { transform: `translate(${x} ${y})`, tabindex: -1 };
  return svg(
    "a",
    { class: "item", href, "aria-label": printable(name), ...place },
    svg("title", {}, printable(name)),
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 8 }),
    lines.map((line, i) => svg("text", { y: (i - (lines.length - 1) / 2) * LINE_HEIGHT }, line)),
  );
}

/** The graph is one stop for Tab, and the arrow keys go from item to item. */
function addKeyboard(/** @type {SVGElement[]} */ items) {
  items[0].tabIndex = 0;
  items.forEach((item, i) => {
    item.addEventListener("focusin", () => {
      for (const other of items) other.tabIndex = other === item ? 0 : -1;
    });
    item.addEventListener("keydown", (event) => {
      const step = ARROW_KEYS.get(event.key);
      if (!step || event.altKey) return;
      event.preventDefault();
      items.at((i + step) % items.length)?.focus();
    });
  });
}

/** @param {Finding[]} rows @param {number} room @param {(item: string) => string} addressOf */
function drawGraph(rows, room, addressOf) {
  const names = new Set(rows.flatMap((row) => row.sides.flat()));
  const boxes = new Map([...names].map((name) => [name, boxOf(name)]));
  const links = rows.map((row) => linkOf(row, boxes));
  const crowd = names.size + links.filter((link) => link.joint).length;
  const { width, height } = layOut([...boxes.values()], Math.max(room, roomFor(crowd)));

  const surprise = (/** @type {Finding} */ { value }) =>
    Math.abs((value.count ?? 0) - (value.expected ?? value.count ?? 0));
  const most = Math.max(1, ...rows.map(surprise));
  const lines = links.map((link) => drawLink(link, 1 + 5 * (surprise(link.row) / most)));
  const items = new Map([...boxes.values()].map((box) => [box, drawBox(box, addressOf(box.name))]));

  /** Fades all but the links of one item. */
  const spotlight = (/** @type {Box | null} */ lit) => {
    const isLit = (/** @type {Link} */ link) => !lit || link.items.includes(lit);
    const near = new Set(links.filter(isLit).flatMap((link) => link.items));
    for (const [i, link] of links.entries()) lines[i].classList.toggle("faded", !isLit(link));
    for (const [box, item] of items) item.classList.toggle("faded", !near.has(box));
  };
  for (const [box, item] of items) {
    for (const on of ["mouseenter", "focusin"]) item.addEventListener(on, () => spotlight(box));
    for (const off of ["mouseleave", "focusout"]) item.addEventListener(off, () => spotlight(null));
  }
  addKeyboard([...items.values()]);
  const label = "The items. The arrow keys go from one to the next.";
  const frame = { role: "group", "aria-label": label, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", frame, lines.toReversed(), [...items.values()]);
}

export class Graph extends Chart {
  #zoom = 1;
  #reach = 1; // how many times the usual number of lines are drawn
  #drawn = "";

  constructor() {
    super("How the items connect", "graph wide");
    /** @param {string} sign @param {string} label @param {() => number} zoom */
    const tool = (sign, label, zoom) =>
      button(sign, () => this.#zoomTo(zoom()), { class: "tool picture", "aria-label": label });
    this.tools.prepend(
      tool("−", "Zoom out", () => this.#zoom / 1.25),
      tool("+", "Zoom in", () => this.#zoom * 1.25),
      tool("Fit", "Fit the whole graph", () => this.#fittingZoom()),
    );
    this.body.addEventListener("pointermove", (event) => {
      const isDragging = event.pointerType === "mouse" && event.buttons === 1;
      if (isDragging) this.body.scrollBy(-event.movementX, -event.movementY);
    });
  }

  /** @param {Finding[]} found @param {string} noun @param {(item: string) => string} addressOf */
  update(found, noun, addressOf) {
    const rows = found.filter((row) => row.sides.flat().length > 1);
    const content = JSON.stringify(rows.map((row) => [row.sides, row.text, row.why]));
    if (content === this.#drawn) return;
    this.#drawn = content;
    this.show((room) => {
      const lines = Math.min(MOST_LINES, this.#reach * clamp(room / 28, 14, 44));
      const chosen = rowsWithin(rows, lines);
      this.#describe(chosen, rows.length, noun, lines < MOST_LINES);
      if (chosen.length) return drawGraph(chosen, room, addressOf);
      return html("p", { class: "nothing" }, "Nothing to draw.");
    });
  }

  /** @override */
  redraw() {
    super.redraw();
    this.#zoomTo(this.#zoom);
  }

  /** @param {Finding[]} rows @param {number} total @param {string} noun @param {boolean} hasRoom */
  #describe(rows, total, noun, hasRoom) {
    const isPart = rows.length < total;
    fill(
      this.note,
      rows.length > 0 && [
        `${isPart ? `The first ${whole(rows.length)} of ` : ""}${counted(total, noun)}. `,
        rows.some((row) => row.value.expected) && "A thicker line is further from chance. ",
        rows.some((row) => row.sides.flat().length > 2) && "A dot joins three or more items. ",
        rows.some((row) => !row.real) && "Dashed lines are not shown to be real. ",
        rows[0].why
          ? "Choose an item to follow it, or a line to see why."
          : "Choose an item to search for it.",
      ],
    );
    const reach = (/** @type {number} */ times) => () => {
      this.#reach = times;
      this.redraw();
    };
    fill(
      this.footer,
      isPart && hasRoom && button("Draw more", reach(this.#reach * 2)),
      this.#reach > 1 && button("Draw fewer", reach(this.#reach / 2)),
    );
  }

  #fittingZoom() {
    const { width = 1, height = 1 } = this.body.querySelector("svg")?.viewBox.baseVal ?? {};
    return Math.min(1, this.body.clientWidth / width, this.body.clientHeight / height);
  }

  /** Keeps the middle of the view where it is. */
  #zoomTo(/** @type {number} */ wanted) {
    const { body } = this;
    const drawing = body.querySelector("svg");
    const zoom = clamp(wanted, 0.1, 3);
    const growth = zoom / this.#zoom;
    const left = (body.scrollLeft + body.clientWidth / 2) * growth - body.clientWidth / 2;
    const top = (body.scrollTop + body.clientHeight / 2) * growth - body.clientHeight / 2;
    this.#zoom = zoom;
    drawing?.setAttribute("width", String(Math.floor(drawing.viewBox.baseVal.width * zoom)));
    drawing?.setAttribute("height", String(Math.floor(drawing.viewBox.baseVal.height * zoom)));
    body.scrollTo(left, top);
  }
}
