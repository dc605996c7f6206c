// Which transactions a view is about: the filters, and the histogram to drag over.

import { change } from "../assets/address.js";
import { button, fill, html } from "../assets/dom.js";
import { counted, isolated, whole } from "../assets/text.js";
import { number } from "../findings.js";
import { linkButton } from "../notices.js";
import { addressOfView } from "../route.js";
import { atAnyTime, CLOCK, isEverything, partsOf, spellScope } from "../scope.js";
import { openAdjustmentDialog, openFilterDialog } from "./dialogs.js";
import { BUCKETS, Histogram, Periods } from "./timeline.js";

/** @import { Questions } from "../questions.js" */
/** @import { Route } from "../route.js" */
/** @import { Adjustment, Attribute, Scope } from "../schema.js" */

const MOST_VALUES = 300;

/** @param {string} words @param {() => void} remove */
export const chip = (words, remove) =>
  html(
    "span",
    { class: "chip" },
    html("span", {}, words),
    button("×", remove, { "aria-label": `Remove ${words}` }),
  );

/** @param {Questions} questions */
export const attributesOf = (questions) =>
  questions.askAside("ListAttributes", { limit: MOST_VALUES });

/** @param {Adjustment} adjustment @param {Attribute[]} attributes */
function adjustmentButton(adjustment, attributes) {
  const more = adjustment.adjustFor?.map(
    (name) => `, ${CLOCK.get(name)?.label.toLowerCase() ?? isolated(name)}`,
  );
  const words =
    adjustment.adjust === false
      ? "Not adjusted"
      : `Allowing for size, repeats${more?.join("") ?? ""}`;
  return button(words, () => openAdjustmentDialog(adjustment, attributes), {
    class: "tool adjustment",
    "data-key": "adjustment",
  });
}

export class ScopeBar {
  #key;
  /** @type {Scope} */
  #scope = {};
  #filters = html("div", { class: "filters" });
  #histogram = new Histogram((since, until) =>
    this.#choose({ ...atAnyTime(this.#scope), since, until }),
  );

  /** @param {"scope" | "versus"} key */
  constructor(key) {
    this.#key = key;
    const label = key === "scope" ? "The selection" : "What it is compared with";
    this.element = html(
      "section",
      { class: "card scope wide", "aria-label": label, hidden: true },
      this.#filters,
      this.#histogram.body,
    );
  }

  #choose(/** @type {Scope} */ scope) {
    change({ [this.#key]: spellScope(scope) });
  }

  /** @param {Route} route @param {Questions} questions */
  async load(route, questions) {
    const scope = route[this.#key];
    const [timeline, { state, attributes = [] }, chosen] = await Promise.all([
      questions.askAside("Timeline", { scope: atAnyTime(scope), buckets: BUCKETS }),
      attributesOf(questions),
      isEverything(scope) ? null : questions.askAside("ListItems", { scope, limit: 1 }),
    ]);
    const [inScope, inAll] = [
      number((chosen?.state ?? state).transactions),
      number(state.transactions),
    ];
    const periods = new Periods(timeline);
    const isFirst = this.#key === "scope";
    const size = chosen
      ? `${whole(inScope)} of ${counted(inAll, "transaction")}`
      : `All ${counted(inAll, "transaction")}`;
    const canCompare =
      isFirst && chosen && inScope > 0 && !["compare", "difference"].includes(route.view);
    this.#scope = scope;
    this.element.hidden = !inAll;
    fill(
      this.#filters,
      html(
        "strong",
        { role: "status" },
        isFirst ? size : `Compared with ${chosen ? "the others among these" : "all the others"}`,
      ),
      partsOf(scope).map(([words, rest]) => chip(words, () => this.#choose(rest))),
      button(
        "Add a filter",
        () => openFilterDialog(scope, attributes, (next) => this.#choose(next)),
        { class: "add" },
      ),
      canCompare && linkButton("Compare with the rest", addressOfView("compare", { versus: null })),
      !chosen && periods.areSpread && html("span", { class: "note" }, "or drag over a period"),
      html(
        "span",
        { class: "tools" },
        isFirst && adjustmentButton(route.adjustment, attributes),
        this.#histogram.tools,
      ),
    );
    this.#histogram.update(periods, scope);
    return { inScope, inAll };
  }
}
