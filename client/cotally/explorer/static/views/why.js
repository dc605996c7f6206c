// The evidence on one itemset.

import { addressWith } from "../assets/address.js";
import { Chart, explanation } from "../assets/card.js";
import { barChart } from "../assets/charts.js";
import { fill, html } from "../assets/dom.js";
import {
  amount,
  inPlainWords,
  isBelowChance,
  isolated,
  joined,
  named,
  percent,
  pValue,
  toneOf,
  whole,
} from "../assets/text.js";
import { WORDS } from "../assets/words.js";
import { BUCKETS, OverTime, Periods, total } from "../controls/timeline.js";
import { adjusted, expectedCount, itemsetFinding, number, splitOf } from "../findings.js";
import { linkButton, notice } from "../notices.js";
import { Figures, itemLink, SAMPLE, Sample, unknownItem } from "./parts.js";

/** @import { BarGroup } from "../assets/charts.js" */
/** @import { Child, Finding } from "../assets/types.js" */
/** @import { Questions } from "../questions.js" */
/** @import { Route } from "../route.js" */
/** @import { Measures, Verdict } from "../schema.js" */

const meaningOf = (/** @type {string} */ name) =>
  WORDS.columns.itemset.find(({ field }) => field === name)?.meaning;

/** @param {Finding} finding @param {Child[]} sentences */
export const drawVerdict = (finding, ...sentences) => [
  finding.text.lift &&
    html("p", { class: "figure" }, html("b", {}, finding.text.lift), " as often as chance"),
  html(
    "p",
    { class: "verdict" },
    html("span", { class: "unseen" }, "Verdict: "),
    finding.text.verdict.split(/( \+ |, )/).map(named),
  ),
  explanation("the verdict", meaningOf("verdict") ?? ""),
  html("p", { class: "sentences" }, sentences),
];

/** The test's figures side by side, with the bar that p must clear. @param {Figures} figures @param {Measures[]} stages @param {number} transactions */
export function showTest(figures, stages, transactions) {
  const level = stages[0].log10Alpha ?? 0;
  /** @param {string} label @param {string | undefined} meaning @param {(row: Measures) => string} spell */
  const line = (label, meaning, spell) => ({ label, meaning, cells: stages.map(spell) });
  const expected = (/** @type {Measures} */ row) => expectedCount(row, transactions);
  figures.update(["Measure", "Plain", "Adjusted"].slice(0, stages.length + 1), [
    line("Expected", "The count that chance would give.", (row) =>
      expected(row) === null ? "none" : amount(expected(row) ?? 0),
    ),
    line("Lift", meaningOf("lift"), ({ lift }) =>
      lift === undefined ? "none" : `${amount(lift)}×`,
    ),
    line(
      "p",
      "How often chance alone would give a count so far from the expected one.",
      ({ log10P = 0 }) => pValue(log10P),
    ),
    line(
      "Level",
      "What p must not exceed. It is far below 0.05, to allow for the many combinations that could be tried.",
      () => pValue(level),
    ),
    line("Passes", undefined, ({ log10P = 0 }) => (log10P <= level ? "yes" : "no")),
  ]);
}

/** @param {Verdict} verdict @param {Route} route */
function adjustmentInWords({ adjustedLog10P, designEffect = 1 }, { adjustment }) {
  if (adjustment.adjust === false) return "Adjusting is turned off, above.";
  if (adjustedLog10P === undefined)
    return "It fails the plain test, so there is nothing to adjust.";
  const attributes =
    adjustment.adjustFor?.map((name) => ` and the same ${isolated(name)}`).join("") ?? "";
  const repeats =
    designEffect > 1.005
      ? ` Customers repeat themselves, so each of its transactions counts as ${percent(1 / designEffect)} of one.`
      : "";
  return `The plain test takes all transactions for alike. The adjusted one allows for their sizes${attributes}.${repeats}`;
}

export class WhyView {
  #verdict = html("section", { "aria-label": "Verdict" });
  #chance = new Chart("Against chance");
  #test = new Figures("Before and after adjusting");
  #counts = new Figures("The counts");
  #overTime = new OverTime();
  #sample = new Sample();

  /** @param {Route} route @param {Questions} questions */
  async load(route, questions) {
    const { scope, adjustment, negative } = route;
    const items = [...new Set(route.items)];
    const title = joined(items.map(itemLink), " + ");
    if (items.length < 2)
      return {
        title,
        parts: [notice("A finding has two items or more", "Choose Why beside one in any table.")],
      };
    const [reply, { transactions = [] }] = await Promise.all([
      questions.ask("QueryBatch", { itemsets: [{ items }], negative, scope, adjustment }),
      questions.ask("Export", { containing: items, limit: SAMPLE, scope }),
    ]);
    if (reply.unknownItems) return { title, parts: [unknownItem(reply.unknownItems[0])] };
    const verdict = { ...reply.verdicts[0], items };
    const split = splitOf(verdict);
    const itemsets = [items, ...split].map((items) => ({ items }));
    const periods = new Periods(
      await questions.ask("Timeline", { itemsets, buckets: BUCKETS, scope }),
    );

    const all = number(reply.state.transactions);
    const finding = itemsetFinding(verdict, all, route);
    const tone = toneOf(finding);
    const [both, first, second] = periods.series;
    const isOtherWay = (isBelowChance(finding) || !finding.value.count) !== negative;
    const turn = linkButton(
      negative ? "Test whether they go together" : "Test whether they stay apart",
      addressWith({ apart: negative ? null : "yes" }),
    );
    this.#verdict.className = `card summary wide ${tone}`;
    fill(
      this.#verdict,
      drawVerdict(finding, inPlainWords(finding), " ", sharesInWords(periods, split)),
      isOtherWay && !finding.real && turn,
    );

    const stages =
      verdict.adjustedLog10P === undefined || adjustment.adjust === false
        ? [verdict]
        : [verdict, adjusted(verdict)];
    showTest(this.#test, stages, all);
    fill(this.#test.note, adjustmentInWords(verdict, route));
    this.#showChance(stages, all, tone);
    this.#showCounts(periods, split);
    const byChance = periods.transactions.map((n, i) => (first[i] * second[i]) / (n || 1));
    this.#overTime.update(periods, { label: "Together", tone, counts: both, byChance });
    this.#sample.update(transactions, number(verdict.count), items);
    const column = [this.#chance, this.#test, this.#counts, this.#overTime, this.#sample];
    this.#counts.element.classList.toggle("wide", !periods.areSpread);

    return { title, parts: [this.#verdict, ...column.map(({ element }) => element)] };
  }

  /** @param {Measures[]} stages @param {number} transactions @param {string} tone */
  #showChance(stages, transactions, tone) {
    const count = number(stages[0].count);
    /** @type {BarGroup[]} */
    const groups = [{ label: "Together", figure: whole(count), bars: [[tone, count]] }];
    for (const [i, stage] of stages.entries()) {
      const expected = expectedCount(stage, transactions);
      const label = i ? "By chance, after adjusting" : "By chance, if all transactions were alike";
      if (expected !== null)
        groups.push({ label, figure: amount(expected), bars: [["chance", expected]] });
    }
    fill(this.#chance.note, "How many transactions hold all of the items.");
    this.#chance.show((width) =>
      barChart("The count, and what chance would give", groups, [], width, 44),
    );
  }

  /** @param {Periods} periods @param {string[][]} split */
  #showCounts({ series, transactions }, split) {
    const [both, a, b, all] = [...series, transactions].map(total);
    const [nameA, nameB] = split.map(sideInWords);
    fill(
      this.#counts.note,
      split.flat().length > 2 && "The items are split into the two parts that explain them best. ",
      html("b", {}, "A"),
      ` is ${nameA}, and `,
      html("b", {}, "B"),
      ` is ${nameB}.`,
    );
    this.#counts.update(
      ["Transactions", "With B", "Without B", "All"],
      [
        { label: "With A", cells: [both, a - both, a].map(whole) },
        { label: "Without A", cells: [b - both, all - a - b + both, all - a].map(whole) },
        { label: "All", cells: [b, all - b, all].map(whole) },
      ],
    );
  }
}

const sideInWords = (/** @type {string[]} */ side) => side.map(isolated).join(" + ");

/** @param {Periods} periods @param {string[][]} split */
function sharesInWords({ series, transactions }, split) {
  const [both, a, b, all] = [...series, transactions].map(total);
  const [first, second] = split.map(sideInWords);
  return (
    a > 0 &&
    `Of those with ${first}, ${percent(both / a)} hold ${second}, against ${percent(b / all)} of all.`
  );
}
