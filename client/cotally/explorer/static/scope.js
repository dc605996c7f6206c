// Scopes: reading one from an address, narrowing it, and saying it in words.

import { counted, isolated } from "./assets/text.js";

/** @import { Condition, Scope } from "./schema.js" */

export const SECONDS = { day: 86400, hour: 3600, minute: 60, second: 1 };

/** The attributes that every transaction has, and the names of their values from 1 up. */
export const CLOCK = new Map([
  ["time.hour", { label: "Hour of the day", names: [] }],
  ["time.weekday", { label: "Weekday", names: "Mon Tue Wed Thu Fri Sat Sun".split(" ") }],
  [
    "time.month",
    { label: "Month", names: "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ") },
  ],
]);

/** Without its empty parts. @template {object} T @param {T} value */
export const trimmed = (value) =>
  /** @type {T} */ (
    Object.fromEntries(
      Object.entries(value).filter(([, part]) => part !== undefined && part?.length !== 0),
    )
  );

export const isEverything = (/** @type {Scope} */ scope) =>
  Object.keys(trimmed({ ...scope, zone: undefined })).length === 0;

export const atAnyTime = (/** @type {Scope} */ scope) =>
  trimmed({ ...scope, since: undefined, sinceAgo: undefined, until: undefined });

/**
 * Anybody can write a link, so each part is made the type that it should be. Throws if it can't.
 * @param {string | null} json @returns {Scope}
 */
export function parseScope(json) {
  const given = JSON.parse(json ?? "{}");
  const time = (/** @type {any} */ text) => text && new Date(text).toISOString();
  const number = (/** @type {any} */ value) => (value === undefined ? value : Number(value));
  const condition = (/** @type {any} */ { attribute, values, atLeast, below }) =>
    trimmed({
      attribute: String(attribute),
      values: values?.map(String),
      atLeast: number(atLeast),
      below: number(below),
    });
  return trimmed({
    within: given.within?.map(String),
    without: given.without?.map(String),
    where: given.where?.map(condition),
    whereNot: given.whereNot?.map(condition),
    since: time(given.since),
    sinceAgo: given.sinceAgo && `${Number.parseFloat(given.sinceAgo)}s`,
    until: time(given.until),
    zone: given.zone && String(given.zone),
  });
}

export const spellScope = (/** @type {Scope} */ scope) =>
  isEverything(scope) ? null : JSON.stringify(trimmed(scope));

/**
 * The scope with one more condition, in place of any on that attribute.
 * @param {Scope} scope @param {Condition} condition @returns {Scope}
 */
export function withCondition(scope, condition, isNegated = false) {
  const { item, attribute } = condition;
  if (item) {
    const key = isNegated ? "without" : "within";
    return { ...scope, [key]: [...new Set(scope[key]).add(item)] };
  }
  const key = isNegated ? "whereNot" : "where";
  const others = scope[key]?.filter((other) => other.attribute !== attribute) ?? [];
  return { ...scope, [key]: [...others, condition] };
}

/** Two bounds on one number become one range. @param {Scope} scope @param {Condition[]} conditions */
export const narrowed = (scope, conditions) =>
  conditions.reduce((/** @type {Scope} */ sum, condition) => {
    const known = sum.where?.find(({ attribute }) => attribute === condition.attribute);
    return withCondition(sum, { ...known, ...condition });
  }, scope);

/** @param {number | string} time @param {number} [precision] in seconds; by default, all that it has */
export function spellTime(time, precision) {
  const date = new Date(time);
  const unit = precision ?? Object.values(SECONDS).find((size) => +date % (1000 * size) === 0) ?? 1;
  const timeStyle = unit >= SECONDS.day ? undefined : unit >= SECONDS.minute ? "short" : "medium";
  return date.toLocaleString("en-GB", { timeZone: "UTC", dateStyle: "medium", timeStyle });
}

export function spellSpan(/** @type {number} */ seconds) {
  const [unit, size] = Object.entries(SECONDS).find(([, size]) => seconds >= size) ?? ["second", 1];
  const number = Number((seconds / size).toPrecision(seconds % size ? 2 : 9));
  return Number.isInteger(number) ? counted(number, unit) : `${number} ${unit}s`;
}

/** @param {Condition} condition @param {string} verb @param {string} [zone] */
function spellCondition({ attribute = "", values, atLeast, below }, verb, zone = "UTC") {
  const clock = CLOCK.get(attribute);
  const bounds = [
    atLeast !== undefined && `at least ${atLeast}`,
    below !== undefined && `below ${below}`,
  ];
  const choices = values?.map((value) => clock?.names[Number(value) - 1] ?? isolated(value));
  const what = choices?.join(" or ") ?? bounds.filter(Boolean).join(" and ");
  return `${clock?.label ?? isolated(attribute)} ${verb} ${what}${clock ? ` (${isolated(zone)})` : ""}`;
}

function spellPeriod(/** @type {Scope} */ { since, sinceAgo, until }) {
  const start = sinceAgo
    ? `in the last ${spellSpan(Number.parseFloat(sinceAgo))}`
    : since && `from ${spellTime(since)}`;
  return [start, until && `before ${spellTime(until)}`].filter(Boolean).join(", ");
}

/** Each part of a scope in words, with the scope that is left without it. @returns {[string, Scope][]} */
export function partsOf(/** @type {Scope} */ scope) {
  /** @template {"where" | "whereNot" | "within" | "without"} Key
   * @param {Key} key @param {(part: NonNullable<Scope[Key]>[number]) => string} spell
   * @returns {[string, Scope][]} */
  const each = (key, spell) =>
    (scope[key] ?? []).map((part, i, all) => [
      spell(part),
      { ...scope, [key]: all.toSpliced(i, 1) },
    ]);
  const period = spellPeriod(scope);
  return [
    ...each("where", (condition) => spellCondition(condition, "is", scope.zone)),
    ...each("whereNot", (condition) => spellCondition(condition, "is not", scope.zone)),
    ...each("within", (item) => `with ${isolated(item)}`),
    ...each("without", (item) => `without ${isolated(item)}`),
    ...(period ? [/** @type {[string, Scope]} */ ([period, atAnyTime(scope)])] : []),
  ];
}

export const inWords = (/** @type {Scope} */ scope) =>
  partsOf(scope)
    .map(([words]) => words)
    .join("; ");
