// One item: everything that goes with it, and what avoids it.

import { address } from "../assets/address.js";
import { Chart } from "../assets/card.js";
import { observedAndExpected } from "../assets/charts.js";
import { fill, html } from "../assets/dom.js";
import { Table } from "../assets/table.js";
import { named, percent, whole } from "../assets/text.js";
import { BUCKETS, OverTime, Periods, total } from "../controls/timeline.js";
import { associations } from "../findings.js";
import { linkButton } from "../notices.js";
import { addressOfItem, addressOfView } from "../route.js";
import { spellScope, withCondition } from "../scope.js";
import { findMore, rankSwitcher, statistic, switcher, unknownItem } from "./parts.js";

/** @import { Findings } from "../assets/types.js" */
/** @import { Questions } from "../questions.js" */
/** @import { Route } from "../route.js" */

const MOST_BARS = 6;

/** The findings as seen from one of their items. @param {Findings} findings @param {string} item @param {number} count @returns {Findings} */
function seenFrom(findings, item, count) {
  const share = {
    field: "support",
    heading: "Share",
    numeric: true,
    meaning: "Of the transactions with this page's item, the share that hold these too.",
  };
  const columns = findings.columns
    .filter(({ field }) => field !== "leverage")
    .map(
      (column) =>
        ({ items: { ...column, heading: "With" }, support: share })[column.field] ?? column,
    );
  const rows = findings.rows.map((row) => {
    const others = row.names.items.filter((name) => name !== item);
    const support = (row.value.count ?? 0) / count;
    const text = { ...row.text, items: others.join(" + "), support: percent(support) };
    return {
      ...row,
      sides: [others],
      names: { items: others },
      text,
      value: { ...row.value, support },
    };
  });
  return { ...findings, noun: "finding", columns, rows };
}

/** A table of partners, and a chart of the first. */
class Partners {
  #more = html("span");
  #none;

  /** @param {string} title @param {string} key @param {string} none */
  constructor(title, key, none) {
    this.table = new Table(title, { key, addressOf: addressOfItem });
    this.chart = new Chart(`${title} most`);
    this.table.controls.append(this.#more);
    this.table.body.before(this.table.controls);
    this.#none = none;
  }

  /** @param {Findings} findings @param {number} k */
  update(findings, k) {
    const { rows, partial } = findings;
    this.table.update(findings);
    this.table.controls.hidden = this.table.tools.hidden = this.chart.element.hidden = !rows.length;
    if (!rows.length) fill(this.table.note, this.#none);
    fill(this.#more, findMore(k, partial));
    this.chart.show((width) => observedAndExpected(rows.slice(0, MOST_BARS), width));
  }
}

export class ItemView {
  #options = html("div", { class: "options wide" });
  #statistics = html("div", { class: "highlights statistics wide" });
  #with = new Partners(
    "What goes with it",
    "with-",
    "Nothing, beyond what chance could explain. Fewer filters give the test more to go on.",
  );
  #apart = new Partners("What avoids it", "apart-", "Nothing, beyond what chance could explain.");
  #overTime = new OverTime();

  /** @param {Route} route @param {Questions} questions */
  async load(route, questions) {
    const { scope, adjustment, by, items } = route;
    const [item = ""] = items;
    const k = route.k(500);
    const search = { k, by, scope, adjustment };
    const maxSize = route.given.has("sets") ? undefined : 2;
    const [attracted, avoided, timeline] = await Promise.all([
      questions.ask("Discover", { ...search, constraints: { containing: [item], maxSize } }),
      questions.ask("Discover", { ...search, constraints: { containing: [item] }, negative: true }),
      questions.ask("Timeline", { itemsets: [{ items: [item] }], buckets: BUCKETS, scope }),
    ]);
    const title = named(item);
    if (timeline.unknownItems) return { title, parts: [unknownItem(item)] };
    const periods = new Periods(timeline);
    const count = total(periods.series[0]);
    const [partners, avoiders] = [attracted, avoided].map((reply, i) =>
      seenFrom(associations(reply, { adjustment, negative: i > 0 }), item, count),
    );
    const size = (/** @type {Findings} */ { rows, partial }) =>
      whole(rows.length) + (partial ? "+" : "");
    const selection = spellScope(withCondition(scope, { item }));
    fill(
      this.#options,
      switcher("Size", "sets", [
        ["Pairs", null],
        ["Larger sets too", "yes"],
      ]),
      rankSwitcher(),
      html(
        "div",
        { class: "tools" },
        linkButton("Select its transactions", addressOfView("findings", { scope: selection })),
        linkButton(
          "Add to the basket",
          addressOfView("basket", { basket: [...new Set(address().getAll("basket")).add(item)] }),
        ),
      ),
    );
    fill(
      this.#statistics,
      statistic(
        whole(count),
        `transactions hold it, or ${percent(count / total(periods.transactions) || 0)}`,
      ),
      statistic(
        size(partners),
        `${partners.rows.length === 1 ? "goes" : "go"} with it by more than chance`,
        partners.rows.length ? "above" : "",
      ),
      statistic(
        size(avoiders),
        `${avoiders.rows.length === 1 ? "avoids" : "avoid"} it by more than chance`,
        avoiders.rows.length ? "below" : "",
      ),
    );
    this.#with.update(partners, k);
    this.#apart.update(avoiders, k);
    this.#overTime.update(periods, {
      label: "Transactions with it",
      tone: "plain",
      counts: periods.series[0],
    });
    const charts = [this.#with.chart, this.#apart.chart, this.#overTime].map(
      ({ element }) => element,
    );
    const shown = charts.filter((chart) => !chart.hidden);
    // Two charts share a line, and an odd one has its own.
    for (const [i, chart] of shown.entries())
      chart.classList.toggle("wide", i === shown.length - 1 && i % 2 === 0);
    return {
      title,
      parts: [
        this.#options,
        this.#statistics,
        ...charts,
        this.#with.table.element,
        this.#apart.table.element,
      ],
    };
  }
}
