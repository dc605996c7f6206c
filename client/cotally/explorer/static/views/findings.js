// The strongest findings.

import { addressWith } from "../assets/address.js";
import { fill, html } from "../assets/dom.js";
import { Results } from "../assets/results.js";
import { associations } from "../findings.js";
import { linkButton, notice } from "../notices.js";
import { addressOfItem } from "../route.js";
import { findMore, rankSwitcher, switcher } from "./parts.js";

/** @import { Questions } from "../questions.js" */
/** @import { Route } from "../route.js" */

const USUAL_K = 50; // enough to fill the graph, at half the cost of 100

export class FindingsView {
  #options = html("div", { class: "options wide" });
  #results = new Results(addressOfItem);
  #more = html("span", { class: "choices" });

  constructor() {
    this.#results.element.classList.add("wide");
    this.#results.table.controls.append(this.#more);
  }

  /** @param {Route} route @param {Questions} questions */
  async load(route, questions) {
    const { scope, adjustment, negative, by } = route;
    const k = route.k(USUAL_K);
    const findings = associations(
      await questions.ask("Discover", { k, by, negative, scope, adjustment }),
      route,
    );
    const title = negative ? "What stays apart" : "What goes together";
    fill(
      this.#options,
      switcher("Direction", "apart", [
        ["Together", null],
        ["Apart", "yes"],
      ]),
      rankSwitcher(),
    );
    if (!findings.rows.length) {
      const advice =
        "Chance could explain all that is here. A longer period or fewer filters give the test more to go on. You can also find an item at the top, or try a basket.";
      const turn = linkButton(
        negative ? "See what goes together" : "See what stays apart",
        addressWith({ apart: negative ? null : "yes" }),
      );
      return {
        title,
        parts: [this.#options, notice("Nothing here stands out from chance", advice, turn)],
      };
    }
    this.#results.update(findings);
    const isSearch = route.given.has("search") && findings.partial;
    fill(
      this.#more,
      findMore(k, findings.partial),
      isSearch &&
        html("span", { class: "note" }, "Choose an item's name for everything that goes with it."),
    );
    return { title, parts: [this.#options, this.#results.element] };
  }
}
