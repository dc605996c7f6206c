// A whole result: its first findings in plain words, the graph, the table and the charts.

import { addressWith } from "./address.js";
import { Chart } from "./card.js";
import { observedAndExpected, scatter } from "./charts.js";
import { fill, html } from "./dom.js";
import { Graph } from "./graph.js";
import { Table } from "./table.js";
import { inPlainWords, joined, printable, sidesOf, together, toneOf } from "./text.js";

/** @import { Finding, Findings } from "./types.js" */

const MOST_HIGHLIGHTS = 3;
const MOST_BARS = 10;

/** The first real rows that are not owed. Those with no item in common go first, since they say different things. */
function highlightsOf(/** @type {Finding[]} */ rows) {
  const real = rows.filter((row) => row.real);
  const standing = real.some((row) => !row.owed) ? real.filter((row) => !row.owed) : real;
  const seen = new Set();
  /** @type {Finding[]} */
  const chosen = [];
  for (const row of standing) {
    const items = row.sides.flat();
    if (items.some((item) => seen.has(item))) continue;
    for (const item of items) seen.add(item);
    if (chosen.push(row) === MOST_HIGHLIGHTS) break;
  }
  return [...new Set([...chosen, ...standing])].slice(0, MOST_HIGHLIGHTS);
}

function drawHighlight(/** @type {Finding} */ row) {
  // A difference has a sentence of its own, after its conditions.
  const answer = row.text.answer?.slice(`${printable(row.sides[0].join(", "))}: `.length);
  return html(
    row.why ? "a" : "div",
    { class: `card highlight ${toneOf(row)}`, href: row.why },
    html("span", { class: "figure" }, html("b", {}, row.text.lift), " as often as chance"),
    html("strong", {}, joined(sidesOf(row).map(together), " → ")),
    html("span", { class: "note" }, answer ?? inPlainWords(row)),
  );
}

export class Results {
  #highlights = html("div", { class: "highlights wide" });
  #graph = new Graph();
  #bars = new Chart("Counts against chance");
  #scatter = new Chart("How far from chance");
  #addressOf;

  /** @param {(item: string) => string} [addressOf] where an item leads, if not to a search for it */
  constructor(addressOf) {
    this.#addressOf = addressOf ?? ((item) => addressWith({ search: `"${item}"` }));
    this.table = new Table("Findings", { addressOf });
    this.#bars.note.append("The table's first rows.");
    this.#scatter.note.append("One dot for each row. Chance alone stays near the solid line.");
    const cards = [this.#graph, this.table, this.#bars, this.#scatter].map((card) => card.element);
    this.table.controls.classList.add("wide");
    this.element = html("div", { class: "cards" }, this.#highlights, this.table.controls, cards);
  }

  update(/** @type {Findings} */ findings) {
    const highlights = highlightsOf(findings.rows).map(drawHighlight);
    const none = html("p", { class: "card nothing" }, "Nothing here stands out from chance.");
    this.#highlights.hidden = !findings.columns.some(({ field }) => field === "log10_p");
    fill(this.#highlights, highlights.length ? highlights : none);
    this.table.update(findings);
    const { found } = this.table;
    // The conditions of a difference go with its group, and not with each other.
    this.#graph.element.hidden = findings.noun === "difference";
    this.#graph.update(found, findings.noun, this.#addressOf);
    const compared = found.filter((row) => row.value.expected && !row.owner);
    this.#bars.element.hidden = this.#scatter.element.hidden = !compared.length;
    this.#bars.show((width) => observedAndExpected(compared.slice(0, MOST_BARS), width));
    this.#scatter.show((width) => scatter(compared, width));
  }
}
