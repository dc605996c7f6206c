// What sets the selection apart from the rest, or from another selection.

import { addressWith } from "../assets/address.js";
import { Chart } from "../assets/card.js";
import { barChart } from "../assets/charts.js";
import { fill, html } from "../assets/dom.js";
import { Table } from "../assets/table.js";
import { counted, isolated, titleOf, toneOf } from "../assets/text.js";
import { valuesOf } from "../controls/dialogs.js";
import { attributesOf, ScopeBar } from "../controls/scope-bar.js";
import { differences, number } from "../findings.js";
import { linkButton, notice } from "../notices.js";
import { isEverything, spellScope } from "../scope.js";
import { findMore, rankSwitcher, switcher } from "./parts.js";

/** @import { BarGroup } from "../assets/charts.js" */
/** @import { Finding } from "../assets/types.js" */
/** @import { Questions } from "../questions.js" */
/** @import { Route } from "../route.js" */

const USUAL_K = 20;
const MOST_BARS = 8;
const MOST_OFFERED = 9;

/** @param {Route} route @param {Questions} questions */
export function askCompare(route, questions) {
  const { scope, versus, adjustment, negative, by } = route;
  return questions.ask("Compare", { k: route.k(USUAL_K), by, negative, scope, versus, adjustment });
}

/** The first group and the second, which `apart` swaps. */
export const groupNames = (/** @type {Route} */ { negative }) =>
  negative ? ["The others", "The selection"] : ["The selection", "The others"];

/** @param {Finding[]} rows @param {Route} route @param {number} width */
export function drawShares(rows, route, width, thickness = 7) {
  /** @type {BarGroup[]} */
  const groups = rows.map((row) => ({
    label: titleOf(row),
    figure: `${row.text.support} against ${row.text.versus_support}`,
    bars: [
      [toneOf(row), row.value.support ?? 0],
      ["chance", row.value.versus_support ?? 0],
    ],
  }));
  const [first, second] = groupNames(route);
  return barChart(
    "The share of each group that meets the conditions",
    groups,
    [
      [toneOf(rows[0]), first],
      ["chance", second],
    ],
    width,
    thickness,
  );
}

/** @param {Questions} questions */
async function invitation(questions) {
  const { attributes = [] } = await attributesOf(questions);
  const each = Math.ceil(MOST_OFFERED / attributes.length);
  const offers = attributes.flatMap((attribute) =>
    valuesOf(attribute)
      .slice(0, each)
      .map(({ value }) => {
        const scope = spellScope({ where: [{ attribute: attribute.name, values: [value] }] });
        return linkButton(
          `${isolated(attribute.name)} is ${isolated(value)}`,
          addressWith({ scope }),
        );
      }),
  );
  const advice =
    "Add a filter above, or drag over a period. This page then shows what sets those transactions apart from the others.";
  return notice("First select some transactions", advice, ...offers.slice(0, MOST_OFFERED));
}

export class CompareView {
  #versus = new ScopeBar("versus");
  #options = html("div", { class: "options wide" });
  #chart = new Chart("The largest differences", "wide");
  #table = new Table("Differences");
  #more = html("span");

  constructor() {
    this.#table.controls.append(this.#more);
    this.#table.body.before(this.#table.controls);
  }

  /** @param {Route} route @param {Questions} questions */
  async load(route, questions) {
    const title = "What sets the selection apart";
    if (isEverything(route.scope)) return { title, parts: [await invitation(questions)] };
    const [reply] = await Promise.all([
      askCompare(route, questions),
      this.#versus.load(route, questions),
    ]);
    const sizes = [reply.groups.transactions, reply.groups.versusTransactions].map(number);
    const findings = differences(reply, route);
    fill(
      this.#options,
      switcher("Direction", "apart", [
        ["More common in it", null],
        ["Less common in it", "yes"],
      ]),
      rankSwitcher(),
    );
    const controls = [this.#versus.element, this.#options];
    if (sizes.includes(0)) {
      return {
        title,
        parts: [
          this.#versus.element,
          notice(
            "There is nothing to compare it with",
            "The second group is what its filters leave, less the selection. Change the filters of either.",
          ),
        ],
      };
    }
    if (!findings.rows.length) {
      return {
        title,
        parts: [
          ...controls,
          notice(
            "No difference stands out from chance",
            "Try the other direction, or a larger selection, which gives the test more to go on.",
          ),
        ],
      };
    }
    const [first, second] = groupNames(route);
    this.#table.update(findings);
    fill(this.#more, findMore(route.k(USUAL_K), findings.partial));
    fill(
      this.#chart.note,
      `The share of each group that meets the conditions. ${first}: ${counted(sizes[0], "transaction")}. ${second}: ${counted(sizes[1], "transaction")}.`,
    );
    const leaders = findings.rows.filter((row) => !row.owner).slice(0, MOST_BARS);
    this.#chart.show((width) => drawShares(leaders, route, width));
    return { title, parts: [...controls, this.#chart.element, this.#table.element] };
  }
}
