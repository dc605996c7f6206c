// The dialogs that add a filter, and that choose what the test allows for.

import { change } from "../assets/address.js";
import { button, fill, html } from "../assets/dom.js";
import { matcher } from "../assets/search.js";
import { named, printable, whole } from "../assets/text.js";
import { number } from "../findings.js";
import { atAnyTime, CLOCK, SECONDS, spellSpan, trimmed, withCondition } from "../scope.js";
import { itemPicker } from "./item-picker.js";

/** @import { Child } from "../assets/types.js" */
/** @import { Adjustment, Attribute, Condition, Scope } from "../schema.js" */
/** @typedef {{label: string, fields: () => Child, read: (form: FormData) => Scope | string}} Filter
 *   `read` gives the new scope, or what is missing */

const RECENT = [15 * SECONDS.minute, SECONDS.hour, SECONDS.day, 7 * SECONDS.day, 30 * SECONDS.day];
const SEARCHED_FROM = 12;

/**
 * @param {string} title @param {Child} fields
 * @param {(form: FormData) => string | undefined} apply gives a complaint, if the dialog must stay
 */
function openDialog(title, fields, apply) {
  const complaint = html("p", { role: "alert" });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    fill(complaint, apply(new FormData(form)));
    if (!complaint.textContent) dialog.close();
  };
  const buttons = html(
    "div",
    { class: "choices" },
    button("Cancel", () => dialog.close()),
    html("button", { class: "primary" }, "Apply"),
  );
  const form = html("form", { submit }, html("h2", {}, title), fields, complaint, buttons);
  /** @type {HTMLDialogElement} */
  const dialog = html(
    "dialog",
    { class: "card", "aria-label": title, close: () => dialog.remove() },
    form,
  );
  document.body.appendChild(dialog).showModal();
}

/** @param {string} label @param {HTMLElement} control */
const labelled = (label, control) =>
  html("label", { class: "field" }, html("span", {}, label), control);

/** @param {string} name @param {string} value @param {boolean} checked @param {Child[]} label */
const checkbox = (name, value, checked, ...label) =>
  html(
    "label",
    { class: "check" },
    html("input", { type: "checkbox", name, value, checked }),
    label,
  );

/** @param {string} yes @param {string} no */
const sense = (yes, no) =>
  labelled(
    "Keep transactions",
    html(
      "select",
      { name: "negated" },
      html("option", { value: "" }, yes),
      html("option", { value: "yes" }, no),
    ),
  );

/** @param {{value: string, label: Child, count?: number}[]} choices @param {string[]} chosen */
function checklist(choices, chosen) {
  const lines = choices.map(({ value, label, count }) =>
    checkbox(
      "value",
      value,
      chosen.includes(value),
      label,
      count !== undefined && html("span", { class: "note", "aria-hidden": "true" }, whole(count)),
    ),
  );
  const input = () => {
    const matches = matcher(search.value);
    for (const [i, line] of lines.entries()) line.hidden = !matches([choices[i].value]);
  };
  const search = html("input", {
    type: "search",
    "aria-label": "Find a value",
    placeholder: "Find a value",
    input,
  });
  return [choices.length > SEARCHED_FROM && search, html("div", { class: "checklist" }, lines)];
}

/** @param {Attribute} attribute */
export const valuesOf = ({ name, kind, values = [] }) =>
  values.map(({ items: [text], count }) => {
    const isItem = kind === "ATTRIBUTE_KIND_ITEMS" && text.startsWith(`${name}=`);
    const value = isItem ? text.slice(name.length + 1) : text;
    return { value, label: named(value), count: number(count) };
  });

/** @param {Scope} scope @param {Attribute} attribute @returns {Filter} */
function attributeFilter(scope, attribute) {
  const { name, least, greatest } = attribute;
  const clock = CLOCK.get(name);
  const known = scope.where?.find((condition) => condition.attribute === name) ?? {};
  const choices =
    clock?.names.map((label, i) => ({ value: String(i + 1), label })) ?? valuesOf(attribute);
  /** @param {"atLeast" | "below"} key @param {number} [placeholder] */
  const bound = (key, placeholder) =>
    html("input", { type: "number", step: "any", name: key, value: known[key], placeholder });
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) =>
    html("option", { selected: zone === scope.zone }, zone),
  );
  const fields = () => [
    sense("that match", "that don't match"),
    choices.length
      ? checklist(choices, known.values ?? [])
      : html(
          "div",
          { class: "pair" },
          labelled("At least", bound("atLeast", least)),
          labelled("Below", bound("below", greatest)),
        ),
    number(attribute.distinctValues) > choices.length &&
      html("p", { class: "note" }, `These are its ${whole(choices.length)} commonest values.`),
    clock && labelled("Time zone", html("select", { name: "zone" }, zones)),
  ];
  const read = (/** @type {FormData} */ form) => {
    const [atLeast, below] = ["atLeast", "below"].map((key) =>
      form.get(key) ? Number(form.get(key)) : undefined,
    );
    /** @type {Condition} */
    const condition = trimmed({ values: form.getAll("value").map(String), atLeast, below });
    if (!Object.keys(condition).length)
      return choices.length ? "Tick at least one value." : "Give at least one of the two numbers.";
    if ((atLeast ?? -Infinity) >= (below ?? Infinity))
      return "The first number must be less than the second.";
    const zone = String(form.get("zone") ?? scope.zone ?? "").replace(/^UTC$/, "");
    return withCondition(
      { ...scope, zone },
      { attribute: name, ...condition },
      Boolean(form.get("negated")),
    );
  };
  return { label: clock?.label ?? printable(name), fields, read };
}

/** @param {Scope} scope @returns {Filter} */
function itemFilter(scope) {
  const chosen = html("input", { type: "hidden", name: "item" });
  const picker = itemPicker("Find an item", (item) => {
    chosen.value = item;
    chosen.form?.requestSubmit();
  });
  return {
    label: "An item",
    fields: () => [sense("with the item", "without the item"), picker, chosen],
    read: (form) =>
      chosen.value
        ? withCondition(scope, { item: chosen.value }, Boolean(form.get("negated")))
        : "Choose an item from those offered as you type.",
  };
}

/** @param {Scope} scope @returns {Filter[]} */
function timeFilters(scope) {
  const moment = (/** @type {"since" | "until"} */ name) =>
    html("input", { type: "datetime-local", step: 1, name, value: scope[name]?.slice(0, 19) });
  const spans = RECENT.map((seconds) =>
    html("option", { value: `${seconds}s` }, spellSpan(seconds)),
  );
  const read = (/** @type {FormData} */ form) => {
    const [since, until] = ["since", "until"].map((key) =>
      form.get(key) ? `${form.get(key)}Z` : undefined,
    );
    if (since && until && Date.parse(since) >= Date.parse(until))
      return "The period must start before it ends.";
    return { ...atAnyTime(scope), since, until };
  };
  return [
    {
      label: "A period",
      fields: () => [
        labelled("From (UTC)", moment("since")),
        labelled("Before (UTC)", moment("until")),
      ],
      read,
    },
    {
      label: "The latest",
      fields: () => labelled("In the last", html("select", { name: "ago" }, spans)),
      read: (form) => ({ ...atAnyTime(scope), sinceAgo: String(form.get("ago")) }),
    },
  ];
}

/** @param {Scope} scope @param {Attribute[]} attributes @param {(scope: Scope) => void} onChange */
export function openFilterDialog(scope, attributes, onChange) {
  const clock = [...CLOCK.keys()].map((name) => ({ name, kind: "", least: 0, greatest: 24 }));
  const filterBy = (/** @type {Attribute} */ attribute) => attributeFilter(scope, attribute);
  const filters = [
    ...attributes.map(filterBy),
    itemFilter(scope),
    ...timeFilters(scope),
    ...clock.map(filterBy),
  ];
  const fields = html("div", { class: "fields" }, filters[0].fields());
  /** @type {HTMLSelectElement} */
  const kind = html(
    "select",
    { change: () => fill(fields, filters[kind.selectedIndex].fields()) },
    filters.map(({ label }) => html("option", {}, label)),
  );
  const advice = html(
    "p",
    { class: "note" },
    "To filter by a column of your file, such as a country, read it with ",
    html("code", {}, "--attribute-columns"),
    ".",
  );
  openDialog(
    "Add a filter",
    [labelled("Filter by", kind), fields, !attributes.length && advice],
    (form) => {
      const outcome = filters[kind.selectedIndex].read(form);
      if (typeof outcome === "string") return outcome;
      onChange(outcome);
    },
  );
}

/** @param {Adjustment} adjustment @param {Attribute[]} attributes */
export function openAdjustmentDialog({ adjust = true, adjustFor = [] }, attributes) {
  const texts = attributes.filter(({ kind }) => kind !== "ATTRIBUTE_KIND_NUMBER");
  const choices = [
    ...texts.map(({ name }) => ({ value: name, label: named(name) })),
    ...[...CLOCK].map(([value, { label }]) => ({ value, label })),
  ];
  const fields = [
    checkbox("adjust", "yes", adjust, "Basket size and repeat customers"),
    html(
      "p",
      { class: "note" },
      "Any two items meet in large baskets, and one customer's weekly order is not fifty pieces of evidence. Without this, much that is called real isn't.",
    ),
    html("p", {}, "Also compare a transaction only with others that have the same:"),
    checklist(choices, adjustFor),
  ];
  openDialog("What the test allows for", fields, (form) => {
    const names = form.getAll("value").map(String);
    if (names.length && !form.has("adjust"))
      return "Attributes are allowed for only together with basket size. Tick that too, or none of them.";
    change({ adjust: form.has("adjust") ? null : "no", "adjust-for": names });
  });
}
