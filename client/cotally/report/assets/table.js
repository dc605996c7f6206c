// The table of findings, with its search. The address holds the search and the order.

import { address, change } from "./address.js";
import { Card, explanation } from "./card.js";
import { button, fill, html } from "./dom.js";
import { copyButton, delimited } from "./saving.js";
import { matcher } from "./search.js";
import { counted, isolated, joined, named, together, toneOf, whole } from "./text.js";

/** @import { Cell, Child, Column, Finding, Findings } from "./types.js" */
/** @typedef {{column: Column, descending: boolean}} Order */

const FIRST_ROWS = 25;
const FIRST_ROWS_FOUND = 500;
const collator = new Intl.Collator("en", { numeric: true });

/** Absent numbers come last. @param {Finding[]} rows @param {Order | null} order */
function sorted(rows, order) {
  if (!order) return rows;
  const { field, numeric } = order.column;
  const direction = order.descending ? -1 : 1;
  return rows.toSorted((a, b) => {
    if (!numeric) return direction * collator.compare(a.text[field], b.text[field]);
    const [x, y] = [a.value[field], b.value[field]];
    return x === null || y === null ? Number(x === null) - Number(y === null) : direction * (x - y);
  });
}

/** A first click puts the strongest on top, a second reverses that, and a third undoes it. */
function nextOrder(/** @type {Order | null} */ order, /** @type {Column} */ column) {
  const strongestIsHighest = Boolean(column.numeric) && column.field !== "log10_p";
  const isAgain = order?.column === column;
  if (isAgain && order.descending !== strongestIsHighest) return null;
  return `${strongestIsHighest === isAgain ? "" : "-"}${column.field}`;
}

/** A row's count as a bar, with the expected count along its foot. @param {Finding} row @param {number} longest */
function gauge(row, longest) {
  /** @param {string} tone @param {number | null} length */
  const bar = (tone, length) => {
    const element = html("span", { class: tone });
    element.style.width = `${(100 * (length ?? 0)) / longest}%`;
    return element;
  };
  const { count, expected } = row.value;
  return html("span", { class: "gauge" }, bar(toneOf(row), count), bar("chance", expected));
}

export class Table extends Card {
  /** @type {Findings} */
  #findings = { noun: "row", columns: [], rows: [], partial: false };
  /** @type {Finding[]} the rows that the search leaves, in the order chosen */
  found = [];
  #pages = 1;
  /** @type {Set<string>} the differences whose owed ones are in view */
  #unfolded = new Set();
  #search = html("input", { type: "search", placeholder: "Filter by item", autocomplete: "off" });
  #onlyReal = html("input", { type: "checkbox", autocomplete: "off" });
  #onlyRealLabel = html("label", { class: "check" }, this.#onlyReal, "Only real");
  #options;
  #keys;
  /** The search, for its owner to place where it belongs. */
  controls = html("div", { class: "search" }, this.#search, this.#onlyRealLabel);

  /**
   * @param {string} title
   * @param {object} options
   * @param {string} [options.key] starts its keys in the address, where a page has two tables
   * @param {(name: string) => string} [options.addressOf] makes the names links
   * @param {(row: Finding) => Child} [options.actions]
   */
  constructor(title, options = {}) {
    super(title, "wide");
    const { key = "" } = options;
    this.#options = options;
    this.#keys = { search: `${key}search`, sort: `${key}sort`, real: `${key}real` };
    this.#search.ariaLabel = `Filter by item: ${title}`;
    this.#search.addEventListener("input", () => {
      const replace = address().has(this.#keys.search);
      change({ [this.#keys.search]: this.#search.value }, { replace });
    });
    this.#onlyReal.addEventListener("change", () =>
      change({ [this.#keys.real]: this.#onlyReal.checked ? "only" : null }),
    );
    const text = () => delimited([[this.note.textContent], ...this.#cells()], "\t");
    this.tools.append(copyButton("Copy", text, `Copy every row found: ${title}`));
    this.offerCsv(() => this.#cells());
    this.note.role = "status";
    addEventListener("beforeprint", () => this.#draw(true));
    addEventListener("afterprint", () => this.#draw());
  }

  /** @param {Findings} findings */
  update(findings) {
    const { rows } = findings;
    const search = address().get(this.#keys.search) ?? "";
    const isMixed = rows.some((row) => row.real !== rows[0].real) && !rows.some((row) => row.owner);
    this.#findings = findings;
    this.#search.value = search;
    this.#onlyReal.checked = isMixed && address().has(this.#keys.real);
    this.#onlyRealLabel.hidden = !isMixed;
    const matches = matcher(search);
    const isKept = (/** @type {Finding} */ row) =>
      (row.real || !this.#onlyReal.checked) && (!search || matches(row.sides.flat()));
    this.found = sorted(rows.filter(isKept), this.#order());
    fill(this.note, this.#summary());
    this.#draw();
  }

  /** @returns {Order | null} */
  #order() {
    const sort = address().get(this.#keys.sort) ?? "";
    const column = this.#findings.columns.find(({ field }) => field === sort.replace(/^-/, ""));
    return column ? { column, descending: sort.startsWith("-") } : null;
  }

  #summary() {
    const { noun, rows, partial } = this.#findings;
    const [search, order] = [this.#search.value.trim(), this.#order()];
    const all = `${partial ? "the top " : ""}${counted(rows.length, noun)}`;
    const filters = [
      search && `match ${isolated(`“${search}”`)}`,
      this.#onlyReal.checked && "are real",
    ];
    const filter = filters.filter(Boolean).join(" and ");
    const text = filter ? `${whole(this.found.length)} of ${all} ${filter}` : all;
    const ends = order?.column.numeric ? ["lowest first", "highest first"] : ["A to Z", "Z to A"];
    return [
      text[0].toUpperCase() + text.slice(1),
      order ? `, sorted by ${order.column.heading}, ${ends[Number(order.descending)]}.` : ".",
      partial && search && html("b", {}, " Only the top is here, so there may be more."),
      search && !this.found.length && " Try fewer words, or a + between two items.",
    ];
  }

  /** @returns {Cell[][]} */
  #cells() {
    const { columns } = this.#findings;
    /** @param {Finding} row @param {Column} column */
    const cell = ({ names, text, value }, { field, numeric }) => {
      if (numeric) return value[field] === Number.MAX_VALUE ? "inf" : value[field];
      return names[field]?.join(" + ") ?? text[field];
    };
    return [
      columns.map(({ field, heading }) => (field === "log10_p" ? "log10 p" : heading)),
      ...this.found.map((row) => columns.map((column) => cell(row, column))),
    ];
  }

  #draw(everything = false) {
    const isSearch = Boolean(this.#search.value);
    const folds = !(everything || isSearch || this.#order());
    const isOpen = (/** @type {Finding} */ row) =>
      !(folds && row.owner) || this.#unfolded.has(String(row.owner));
    const rows = this.found.filter(isOpen);
    const length = everything ? Infinity : this.#pages * (isSearch ? FIRST_ROWS_FOUND : FIRST_ROWS);
    const shown = rows.slice(0, length);
    const longest = Math.max(
      1,
      ...rows.flatMap(({ value }) => [value.count ?? 0, value.expected ?? 0]),
    );
    const head = html("thead", {}, this.#headings());
    const body = html(
      "tbody",
      {},
      shown.map((row) => this.#line(row, longest, folds)),
    );
    fill(this.body, shown.length > 0 && html("table", { class: "findings" }, head, body));
    const more = () => {
      this.#pages *= 4;
      this.#draw();
    };
    fill(
      this.footer,
      rows.length > length && [
        html("span", {}, `Showing ${whole(length)} of ${whole(rows.length)}`),
        button("Show more", more),
      ],
    );
  }

  #headings() {
    const order = this.#order();
    const headings = this.#findings.columns.map((column) => {
      const { heading, meaning, numeric } = column;
      const direction = order?.column === column && (order.descending ? "descending" : "ascending");
      return html(
        "th",
        { scope: "col", class: numeric ? "number" : "words", "aria-sort": direction },
        button(heading, () => change({ [this.#keys.sort]: nextOrder(order, column) }), {
          class: "sort",
        }),
        meaning && explanation(heading, meaning),
      );
    });
    const hasActions = this.#findings.rows.some((row) => row.why);
    const last = html("th", { class: "actions" }, html("span", { class: "unseen" }, "More"));
    return html("tr", {}, headings, hasActions && last);
  }

  /** @param {Finding} row @param {number} longest @param {boolean} folds */
  #line(row, longest, folds) {
    const cells = this.#findings.columns.map(({ field, heading, numeric }, i) => {
      if (!numeric) {
        const kind = field === "verdict" ? "verdict" : "words";
        const label = row.names.antecedent || field === "because" ? heading : undefined;
        const toggle = i === 0 && folds && this.#foldToggle(row);
        return html(
          "td",
          { class: kind, "data-label": kind === "words" && label },
          html("span", {}, this.#words(row, field)),
          toggle,
        );
      }
      const bars = field === "count" && row.value.expected != null && gauge(row, longest);
      return html("td", { class: "number", "data-label": heading }, bars, row.text[field]);
    });
    const why = row.why && html("a", { class: "tool", href: row.why, "data-key": row.why }, "Why");
    const actions = why && html("td", { class: "actions" }, this.#options.actions?.(row), why);
    return html("tr", { class: `${toneOf(row)}${row.owner ? " owed" : ""}` }, cells, actions);
  }

  /** @param {Finding} row @param {string} field @returns {Child} */
  #words(row, field) {
    const { addressOf } = this.#options;
    const names = row.names[field];
    // A sentence that lists names has them between these signs.
    if (!names) return row.text[field].split(/( \+ |, |: )/).map(named);
    if (!addressOf) return together(names);
    return joined(
      names.map((name) => html("a", { href: addressOf(name) }, named(name))),
      " + ",
    );
  }

  #foldToggle(/** @type {Finding} */ row) {
    const key = String(row.sides[0]);
    const owed = this.found.filter(({ owner }) => owner && String(owner) === key).length;
    const toggle = () => {
      if (!this.#unfolded.delete(key)) this.#unfolded.add(key);
      this.#draw();
    };
    const state = {
      class: "fold",
      "aria-expanded": String(this.#unfolded.has(key)),
      "data-key": key,
    };
    return owed > 0 && button(`${whole(owed)} more that this explains`, toggle, state);
  }
}
