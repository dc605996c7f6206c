// A field that offers the items spelled most like what is typed, or else the most common.

import { address } from "../assets/address.js";
import { fill, html } from "../assets/dom.js";
import { named, whole } from "../assets/text.js";
import { number } from "../findings.js";
import { Questions } from "../questions.js";

/** @import { Counted } from "../schema.js" */

const MOST_OFFERED = 8;
let pickers = 0;

/** @param {string} label @param {(item: string) => void} onPick */
export function itemPicker(label, onPick) {
  const id = `picker-${pickers++}`;
  /** @type {Counted[]} */
  let offers = [];
  let active = 0;
  let asking = new AbortController();
  let answer = Promise.resolve();

  const show = (/** @type {boolean} */ isOpen) => {
    const options = offers.map(({ items: [item], count }, i) =>
      html(
        "li",
        {
          role: "option",
          id: `${id}-${i}`,
          "aria-selected": String(i === active),
          click: () => pick(item),
        },
        named(item),
        html("span", { class: "note" }, whole(number(count))),
      ),
    );
    fill(list, isOpen && options);
    menu.hidden = !isOpen;
    list.hidden = !offers.length;
    field.ariaExpanded = String(isOpen && offers.length > 0);
    field.setAttribute("aria-activedescendant", isOpen && offers.length ? `${id}-${active}` : "");
  };
  const close = () => {
    asking.abort();
    show(false);
  };
  const pick = (/** @type {string} */ item) => {
    field.value = "";
    close();
    onPick(item);
  };
  const ask = async () => {
    asking.abort();
    asking = new AbortController();
    const questions = new Questions(address().get("dataset") ?? "", asking.signal);
    try {
      const request = { similarTo: field.value.trim(), limit: MOST_OFFERED };
      offers = (await questions.askAside("ListItems", request)).items ?? [];
      fill(none, !offers.length && "No item is spelled like that. Try a part of its name.");
    } catch {
      if (questions.signal.aborted) return;
      offers = [];
      fill(none, "The server gave no items. Try again.");
    }
    active = 0;
    show(true);
  };
  const offer = () => {
    answer = ask();
  };
  const keydown = async (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (
      event.isComposing ||
      !(step || event.key === "Enter" || (event.key === "Escape" && !menu.hidden))
    )
      return;
    event.preventDefault();
    if (event.key === "Escape") return close();
    await answer; // or Enter would take an offer for what was typed before
    if (menu.hidden) return offer();
    if (!offers.length) return;
    if (!step) return pick(offers[active].items[0]);
    active = (active + step + offers.length) % offers.length;
    show(true);
  };

  const field = html("input", {
    ...{ role: "combobox", "aria-label": label, "aria-controls": id, "aria-expanded": "false" },
    ...{
      "aria-autocomplete": "list",
      placeholder: label,
      autocomplete: "off",
      spellcheck: "false",
    },
    ...{ input: offer, click: offer, blur: close, keydown },
  });
  const list = html("ul", { id, role: "listbox", "aria-label": "Items" });
  const none = html("p", { class: "note", role: "status" });
  // A press on the menu must not take the keyboard from the field, which would close it.
  const menu = html(
    "div",
    { class: "menu", hidden: true, mousedown: (event) => event.preventDefault() },
    list,
    none,
  );
  return html("div", { class: "picker" }, field, menu);
}
