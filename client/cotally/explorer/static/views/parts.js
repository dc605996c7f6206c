// What several views show.

import { address, addressWith } from "../assets/address.js";
import { Card, explanation } from "../assets/card.js";
import { fill, html } from "../assets/dom.js";
import { counted, joined, named, printable, whole } from "../assets/text.js";
import { linkButton, loadCommand, notice } from "../notices.js";
import { addressOfItem } from "../route.js";
import { spellTime } from "../scope.js";

/** @import { Cell, Child } from "../assets/types.js" */
/** @import { Transaction } from "../schema.js" */

export const SAMPLE = 6;
const MOST_ITEMS_SHOWN = 8;

export const itemLink = (/** @type {string} */ item) =>
  html("a", { href: addressOfItem(item) }, named(item));

export const noTransactions = (/** @type {number} */ inAll) =>
  inAll
    ? notice(
        "No transaction matches these filters",
        "Remove one of them above, or choose a longer period.",
        linkButton("Remove them all", addressWith({ scope: null })),
      )
    : notice("This dataset holds no transactions", [
        "Add some, such as with ",
        loadCommand(),
        ", and they will appear here.",
      ]);

/**
 * A choice among the values of one key of the address, the first of which is the default.
 * @param {string} label @param {string} key @param {[words: string, value: string | null][]} choices
 */
export function switcher(label, key, choices) {
  const links = choices.map(([words, value]) =>
    html(
      "a",
      {
        href: addressWith({ [key]: value, k: null }),
        "aria-current": address().get(key) === value && "true",
      },
      words,
    ),
  );
  return html("div", { class: "switcher", role: "group", "aria-label": label }, links);
}

export const rankSwitcher = () =>
  html(
    "div",
    { class: "ranking" },
    switcher("Rank by", "by", [
      ["Widest gap", null],
      ["Most surprising", "lift"],
    ]),
    explanation(
      "the ranking",
      "Widest gap ranks by leverage: the count minus what chance would give. Most surprising ranks by lift: the count divided by it, which favours rare items.",
    ),
  );

/** Asks the server for more than the top k. @param {number} k @param {boolean} isPartial */
export const findMore = (k, isPartial) =>
  isPartial && linkButton(`Find the top ${whole(5 * k)}`, addressWith({ k: String(5 * k) }));

/** @param {string} figure @param {Child} words */
export const statistic = (figure, words, tone = "") =>
  html(
    "div",
    { class: `card highlight ${tone}` },
    html("span", { class: "figure" }, html("b", {}, figure)),
    html("span", { class: "note" }, words),
  );

/** A small table whose rows have headings. */
export class Figures extends Card {
  /** @type {Cell[][]} */
  #cells = [];

  /** @param {string} title */
  constructor(title) {
    super(title, "figures");
    this.offerCsv(() => this.#cells);
  }

  /**
   * @param {string[]} headings
   * @param {{label: string, meaning?: string, cells: string[]}[]} rows
   */
  update(headings, rows) {
    this.#cells = [headings, ...rows.map(({ label, cells }) => [label, ...cells])];
    const head = headings.map((heading, i) =>
      html("th", { scope: "col", class: i > 0 && "number" }, heading),
    );
    const body = rows.map(({ label, meaning, cells }) =>
      html(
        "tr",
        {},
        html("th", { scope: "row" }, label, meaning && explanation(label, meaning)),
        cells.map((cell) => html("td", { class: "number" }, cell)),
      ),
    );
    fill(
      this.body,
      html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body)),
    );
  }
}

export class Sample extends Card {
  /** @type {Transaction[]} */
  #rows = [];

  constructor() {
    super("Some of its transactions", "wide");
    this.offerCsv(() => {
      const names = [
        ...new Set(this.#rows.flatMap(({ attributes = {} }) => Object.keys(attributes))),
      ];
      const lines = this.#rows.map(({ id, time, items = [], attributes }) => [
        id,
        time,
        items.join(" + "),
        ...names.map((name) => attributes?.[name]),
      ]);
      return [["Id", "Time", "Items", ...names], ...lines];
    });
  }

  /** @param {Transaction[]} rows @param {number} total @param {string[]} marked */
  update(rows, total, marked) {
    this.#rows = rows;
    this.element.hidden = !rows.length;
    fill(
      this.note,
      rows.length < total ? `The first ${whole(rows.length)} of ${whole(total)}.` : "All of them.",
    );
    const entries = rows.map(({ id, time, items = [], attributes = {} }) => {
      const facts = [
        id,
        `${spellTime(time)} UTC`,
        ...Object.entries(attributes).map(([name, value]) => `${name}: ${value}`),
      ];
      const others = items.filter((item) => !marked.includes(item));
      const left = others.length - MOST_ITEMS_SHOWN;
      return html(
        "li",
        {},
        html(
          "p",
          { class: "note" },
          joined(
            facts.flatMap((fact) => (fact ? named(fact) : [])),
            " · ",
          ),
        ),
        html(
          "p",
          { class: "items" },
          items
            .filter((item) => marked.includes(item))
            .map((item) => html("mark", {}, named(item))),
          others.slice(0, MOST_ITEMS_SHOWN).map(named),
          left > 0 && html("span", { class: "note" }, `and ${counted(left, "other")}`),
        ),
      );
    });
    fill(this.body, html("ul", { class: "sample" }, entries));
  }
}

/** @param {string} name */
export const unknownItem = (name) =>
  notice(
    `No transaction holds “${printable(name)}”`,
    "Type a part of its name in the box at the top, which offers the nearest spellings.",
  );
