// The evidence on one difference.

import { Chart } from "../assets/card.js";
import { fill, html } from "../assets/dom.js";
import { percent, together, toneOf, whole } from "../assets/text.js";
import { BUCKETS, OverTime, Periods } from "../controls/timeline.js";
import { adjusted, differences, number } from "../findings.js";
import { linkButton, notice } from "../notices.js";
import { addressOfView } from "../route.js";
import { inWords, narrowed, spellScope } from "../scope.js";
import { askCompare, drawShares, groupNames } from "./compare.js";
import { Figures, SAMPLE, Sample } from "./parts.js";
import { drawVerdict, showTest } from "./why.js";

/** @import { Questions } from "../questions.js" */
/** @import { Route } from "../route.js" */

export class DifferenceView {
  #verdict = html("section", { "aria-label": "Verdict" });
  #shares = new Chart("The two groups");
  #test = new Figures("Before and after adjusting");
  #counts = new Figures("The counts");
  #overTime = new OverTime();
  #sample = new Sample();

  /** @param {Route} route @param {Questions} questions */
  async load(route, questions) {
    const { items, scope, versus, negative } = route;
    const title = together(items);
    const reply = await askCompare(route, questions);
    const isIt = (/** @type {string[]} */ conditions) =>
      JSON.stringify(conditions) === JSON.stringify(items);
    const row = reply.differences?.find(({ conditions }) => isIt(conditions));
    const finding = differences(reply, route).rows.find(({ sides }) => isIt(sides[0]));
    if (!row || !finding) {
      const advice = "The transactions or the filters have changed since it was found.";
      return {
        title,
        parts: [
          notice(
            "This is no longer among the strongest differences",
            advice,
            linkButton("See those that are", addressOfView("compare")),
          ),
        ],
      };
    }
    const conditions = items.flatMap((text) => reply.groups.conditions?.[text] ?? []);
    const meeting = narrowed({}, conditions);
    const [timeline, sample] = await Promise.all([
      questions.ask("Timeline", { itemsets: [], buckets: BUCKETS, scope: meeting }),
      questions.ask("Export", {
        limit: SAMPLE,
        scope: narrowed(negative ? versus : scope, conditions),
      }),
    ]);

    const [first, second] = groupNames(route);
    const [count, others, size, otherSize] = [
      row.count,
      row.versusCount,
      reply.groups.transactions,
      reply.groups.versusTransactions,
    ].map(number);
    const shares = `${finding.text.support} of ${first.toLowerCase()} meet this, against ${finding.text.versus_support} of ${second.toLowerCase()}. `;
    const rates = `Of all that meet it, ${percent(row.rate)} are among ${first.toLowerCase()}, where chance would give ${percent(row.baselineRate)}. `;
    const among = inWords(versus) && `The others are among: ${inWords(versus)}.`;
    this.#verdict.className = `card summary wide ${toneOf(finding)}`;
    const select = linkButton(
      "Select all that meet it",
      addressOfView("findings", { scope: spellScope(meeting) }),
    );
    fill(this.#verdict, drawVerdict(finding, shares, rates, among), select);

    this.#shares.show((width) => drawShares([finding], route, width, 30));
    showTest(this.#test, [row, adjusted(row)], size + otherSize);
    fill(
      this.#test.note,
      "Adjusting changes only p. The expected count is that of groups that are alike.",
    );
    this.#counts.update(
      ["Transactions", "Meet it", "Don't", "All"],
      [
        { label: first, cells: [count, size - count, size].map(whole) },
        { label: second, cells: [others, otherSize - others, otherSize].map(whole) },
      ],
    );
    const periods = new Periods(timeline);
    this.#overTime.update(periods, {
      label: "All transactions that meet it",
      tone: "plain",
      counts: periods.transactions,
    });
    this.#test.element.classList.toggle("wide", !periods.areSpread);

    this.#sample.update(
      sample.transactions ?? [],
      number(sample.state.transactions),
      meeting.within ?? [],
    );
    const cards = [this.#shares, this.#counts, this.#test, this.#overTime, this.#sample];
    return { title, parts: [this.#verdict, ...cards.map(({ element }) => element)] };
  }
}
