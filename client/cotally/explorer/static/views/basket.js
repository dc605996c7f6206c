// A basket to try Suggest on.

import { address, change } from "../assets/address.js";
import { button, fill, html } from "../assets/dom.js";
import { Table } from "../assets/table.js";
import { isolated, printable } from "../assets/text.js";
import { itemPicker } from "../controls/item-picker.js";
import { chip } from "../controls/scope-bar.js";
import { suggestions } from "../findings.js";
import { addressOfItem } from "../route.js";
import { switcher } from "./parts.js";

/** @import { Questions } from "../questions.js" */
/** @import { Route } from "../route.js" */

const add = (/** @type {string} */ item) =>
  change({ basket: [...new Set(address().getAll("basket")).add(item)] });

export class BasketView {
  #chips = html("div", { class: "filters" });
  #options = html("div", { class: "options wide" });
  #basket = html(
    "section",
    { class: "card basket wide", "aria-label": "The basket" },
    itemPicker("Add an item", add),
    this.#chips,
  );
  #table = new Table("Suggestions", {
    addressOf: addressOfItem,
    actions: ({
      names: {
        item: [item],
      },
    }) => button("Add", () => add(item), { class: "tool", "aria-label": `Add ${printable(item)}` }),
  });

  /** @param {Route} route @param {Questions} questions */
  async load({ given, scope, adjustment, k }, questions) {
    const items = given.getAll("basket");
    const realOnly = given.has("evidence");
    const reply = await questions.ask("Suggest", {
      baskets: [{ items }],
      k: k(10),
      realOnly,
      scope,
      adjustment,
    });
    const findings = suggestions(reply);
    fill(
      this.#chips,
      items.map((item) => {
        const words = isolated(item) + (reply.unknownItems?.includes(item) ? " (unknown)" : "");
        return chip(words, () => change({ basket: items.filter((other) => other !== item) }));
      }),
      items.length
        ? button("Empty it", () => change({ basket: null }), { class: "tool" })
        : html(
            "span",
            { class: "note" },
            "The basket is empty. Type an item, or add a popular one from below.",
          ),
    );
    fill(
      this.#options,
      switcher("Evidence", "evidence", [
        ["The best ten", null],
        ["Only with real evidence", "real"],
      ]),
    );
    this.#table.update(findings);
    this.#table.note.append(
      " The verdict allows for basket size and repeat customers, and the figures don't.",
    );
    this.#table.tools.hidden = !findings.rows.length;
    if (!findings.rows.length)
      fill(
        this.#table.note,
        "Nothing is known to go with this basket. Add an item, or choose the best ten.",
      );
    return {
      title: "What to add to a basket",
      parts: [this.#basket, this.#options, this.#table.element],
    };
  }
}
