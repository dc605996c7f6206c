// Places the graph's boxes. Each has a width and a height and a list of neighbours, and gets the
// x and y of its centre. Nothing is random, so a page always looks the same.

import { clamp } from "./dom.js";

/** @import { Place } from "./types.js" */
/** @typedef {[Place, Place, number]} Pair two boxes, and the number of edges between them */

const EDGE_LENGTH = 84;
const STRETCH = 1.9; // names are wide
const GAP = 20;

/** The number of edges from a box to each box that it can reach. */
function distancesFrom(/** @type {Place} */ start) {
  const distances = new Map([[start, 0]]);
  for (const [box, distance] of distances) {
    for (const next of box.neighbours) if (!distances.has(next)) distances.set(next, distance + 1);
  }
  return distances;
}

/** Stress layout: moves each pair towards its distance in the graph, in ever smaller steps. */
function relax(/** @type {Place[]} */ boxes) {
  const pairs = boxes.flatMap((a, i) => {
    const distances = distancesFrom(a);
    return boxes.slice(0, i).map((b) => /** @type {Pair} */ ([a, b, distances.get(b)]));
  });
  boxes.forEach((box, i) => {
    box.x = Math.sqrt(i) * Math.cos(2.4 * i);
    box.y = Math.sqrt(i) * Math.sin(2.4 * i);
  });
  for (let step = 30; step > 0.01; step *= 0.9) {
    for (const [a, b, distance] of pairs) {
      const dx = a.x - b.x;
      const dy = a.y - b.y;
      const length = Math.sqrt(dx * dx + dy * dy) || 1;
      const pull = (Math.min(1, step / distance ** 2) * (length - distance)) / (2 * length);
      a.x -= pull * dx;
      a.y -= pull * dy;
      b.x += pull * dx;
      b.y += pull * dy;
    }
  }
  return pairs;
}

/**
 * Scales to pixels, with the longest axis across, or upright where that is much too wide for the
 * room. A crowd needs longer edges.
 * @param {Place[]} boxes @param {number} room
 */
function orient(boxes, room) {
  const mean = (/** @type {(box: Place) => number} */ of) =>
    boxes.reduce((sum, box) => sum + of(box), 0) / boxes.length;
  const [cx, cy] = [mean((b) => b.x), mean((b) => b.y)];
  const covariance = mean((b) => (b.x - cx) * (b.y - cy));
  const excess = mean((b) => (b.x - cx) ** 2 - (b.y - cy) ** 2);
  const radius = Math.sqrt(mean((b) => (b.x - cx) ** 2 + (b.y - cy) ** 2));
  const scale = Math.max(EDGE_LENGTH, (0.4 * EDGE_LENGTH * Math.sqrt(boxes.length)) / radius);
  const isUpright = 2 * radius * scale * STRETCH > room;
  const angle = Math.atan2(2 * covariance, excess) / 2 + (isUpright ? Math.PI / 2 : 0);
  const [cos, sin] = [scale * Math.cos(angle), scale * Math.sin(angle)];
  for (const box of boxes) [box.x, box.y] = [box.x * cos + box.y * sin, box.y * cos - box.x * sin];

  const across = boxes.map((box) => box.x);
  const [left, right] = [Math.min(...across), Math.max(...across)];
  const widest = Math.max(...boxes.map((box) => box.width));
  const stretch = clamp((room - widest) / (right - left), 0, STRETCH);
  for (const box of boxes) box.x = (box.x - (left + right) / 2) * stretch;
}

/**
 * Pushes overlapping boxes apart, along the axis that takes the shorter move and has room.
 * @param {Pair[]} pairs @param {number} room
 */
function separate(pairs, room) {
  for (let round = 0, moved = true; moved && round < 300; round++) {
    moved = false;
    for (const [a, b] of pairs) {
      const x = (a.width + b.width) / 2 + GAP - Math.abs(a.x - b.x);
      const y = (a.height + b.height + GAP) / 2 - Math.abs(a.y - b.y);
      if (x <= 0 || y <= 0) continue;
      const reach = Math.max(2 * Math.abs(a.x) + a.width, 2 * Math.abs(b.x) + b.width) + x + 1;
      const axis = x < y && reach < room ? "x" : "y";
      const push = (a[axis] < b[axis] ? -1 : 1) * ((axis === "x" ? x : y) / 2 + 0.5);
      a[axis] += push;
      b[axis] -= push;
      moved = true;
    }
  }
}

/** @param {Place[]} boxes @param {number} room */
function arrangeCluster(boxes, room) {
  const pairs = relax(boxes);
  orient(boxes, room - GAP);
  separate(pairs, room - GAP);
  /** @param {"x" | "y"} axis @param {"width" | "height"} size */
  const extent = (axis, size) => {
    const start = Math.min(...boxes.map((box) => box[axis] - box[size] / 2)) - GAP / 2;
    for (const box of boxes) box[axis] -= start;
    return Math.max(...boxes.map((box) => box[axis] + box[size] / 2)) + GAP / 2;
  };
  return { boxes, width: extent("x", "width"), height: extent("y", "height") + GAP / 2 };
}

/**
 * Arranges each connected cluster, then packs them, tallest first, each as high as it fits.
 * @param {Place[]} all @param {number} room
 */
export function layOut(all, room) {
  const unplaced = new Set(all);
  const clusters = [];
  for (const box of unplaced) {
    const reached = [...distancesFrom(box).keys()];
    for (const other of reached) unplaced.delete(other);
    clusters.push(arrangeCluster(reached, room));
  }
  /** @type {{left: number, right: number, bottom: number}[]} */
  const placed = [];
  for (const { boxes, width, height } of clusters.sort((a, b) => b.height - a.height)) {
    const above = (/** @type {number} */ left) =>
      placed.filter((p) => p.left < left + width && left < p.right);
    const [{ left, top }] = [0, ...placed.map((p) => p.right + GAP)]
      .filter((left) => left === 0 || left + width <= room)
      .map((left) => ({ left, top: Math.max(0, ...above(left).map((p) => p.bottom)) }))
      .sort((a, b) => a.top - b.top);
    for (const box of boxes) [box.x, box.y] = [box.x + left, box.y + top];
    placed.push({ left, right: left + width, bottom: top + height });
  }
  return {
    width: Math.max(...placed.map((p) => p.right)),
    height: Math.max(...placed.map((p) => p.bottom)),
  };
}
