// The server's rows as findings, in the words of report/wording.py.

import { amount, percent, printable, pValue, whole } from "./assets/text.js";
import { WORDS } from "./assets/words.js";
import { addressOfView, addressOfWhy } from "./route.js";

/** @import { Finding, Findings } from "./assets/types.js" */
/** @import { Route } from "./route.js" */
/** @import { Adjustment, Count, Difference, Itemset, Measures, Replies, Verdict } from "./schema.js" */
/** @typedef {{negative: boolean, adjustment: Adjustment}} Test */

export const number = (/** @type {Count | number} */ count) => Number(count ?? 0);

/** @type {Record<string, (value: number) => string>} */
const SPELLINGS = {
  count: whole,
  expected: amount,
  lift: (lift) => `${amount(lift)}×`,
  log10_p: pValue,
};

/** @param {string} key @param {string[]} parts */
const phrase = (key, ...parts) => WORDS.verdicts[key].replaceAll("{}", () => parts.shift() ?? "");

const sum = (/** @type {string[]} */ items) => items.toSorted().map(printable).join(" + ");

/** The count that chance would give. @param {Measures} row @param {number} transactions */
export function expectedCount({ count, lift, leverage }, transactions) {
  if (lift === undefined) return null;
  // Items that never meet have a lift of 0 in the negative test, which leaves leverage.
  return lift ? number(count) / lift : -number(leverage) * transactions;
}

/** With the adjusted measures, where it has them, in place of the plain ones. @param {Measures} row */
export const adjusted = (row) => ({
  ...row,
  lift: row.adjustedLift ?? row.lift,
  leverage: row.adjustedLeverage ?? row.leverage,
  log10P: row.adjustedLog10P ?? row.log10P,
});

/**
 * @param {Measures} row @param {number} transactions
 * @param {Omit<Finding, "text" | "value"> & {verdict: string}} rest
 * @param {Record<string, number>} shares
 * @returns {Finding}
 */
function finding(row, transactions, { verdict, ...rest }, shares) {
  const { count, lift = null, log10P = 0 } = adjusted(row);
  const expected = expectedCount(adjusted(row), transactions);
  const value = { count: number(count), expected, lift, log10_p: log10P, ...shares };
  const text = Object.fromEntries([
    ...Object.entries(value).map(([field, n]) => [
      field,
      n === null ? "" : (SPELLINGS[field] ?? percent)(n),
    ]),
    ...Object.entries(rest.names).map(([field, names]) => [field, sum(names)]),
  ]);
  return { ...rest, value, text: { ...text, verdict } };
}

/** The two parts that explain an itemset best, the larger first. */
export function splitOf(/** @type {Verdict} */ { items, weakestSplit = [0] }) {
  const parts = [true, false].map((side) =>
    items.filter((_, i) => weakestSplit.includes(i) === side),
  );
  return parts.sort((a, b) => b.length - a.length);
}

/** The test is one-sided, so it fails for a count far on the other side too. @param {Verdict} row @param {Test} test */
function nearOrFar({ count, lift, log10P = 0 }, { negative }) {
  const further = -Math.expm1(log10P * Math.LN10); // the chance of one further that way
  const shortfall = lift ? number(count) / lift - number(count) : 0;
  const isFar = further < WORDS.rare && (negative ? -shortfall : shortfall) >= WORDS.far;
  return phrase(isFar ? (negative ? "far_above" : "far_below") : "chance");
}

/** @param {Verdict} row @param {Test} test */
function whyNotReal(row, test) {
  /** @type {Record<string, string>} */
  const causes = {
    EXPLANATION_BASKET_SIZE: phrase(test.negative ? "small_baskets" : "large_baskets"),
    EXPLANATION_ATTRIBUTES:
      test.adjustment.adjustFor?.map(printable).join(" and ") ?? phrase("attributes"),
    EXPLANATION_CUSTOMERS: phrase("customers"),
  };
  if (row.explainedBy) return phrase("owed", causes[row.explainedBy]);
  if (!row.weakestSplit) return phrase("never");
  return row.items.length === 2
    ? nearOrFar(row, test)
    : phrase("explained", ...splitOf(row).map(sum));
}

/** @param {Itemset[]} owners @param {(items: string[]) => string} spell */
const ownersInWords = (owners, spell) => owners.map(({ items }) => spell(items)).join(" and to ");

/** @param {Verdict} row @param {Test} test */
function verdictOf(row, test) {
  if (row.items.length === 1) return phrase("single");
  if (!row.real) return whyNotReal(row, test);
  if (row.owedTo) return phrase("real_but_owed", ownersInWords(row.owedTo, sum));
  if (test.negative) return phrase("avoiding");
  return row.redundant ? phrase("implied", phrase("real")) : phrase("real");
}

/** @param {Verdict} row @param {number} transactions @param {Test} test */
export function itemsetFinding(row, transactions, test) {
  const { items, real = false, support = 0 } = row;
  const why = addressOfWhy(items, test.negative);
  const [verdict, owed] = [verdictOf(row, test), Boolean(row.owedTo)];
  const rest = { sides: [items], names: { items }, real, owed, why, verdict };
  return finding(row, transactions, rest, { support, leverage: adjusted(row).leverage ?? 0 });
}

/** @param {Replies["Discover"]} reply @param {Test} test @returns {Findings} */
export const associations = ({ verdicts = [], state, truncated = false }, test) => ({
  noun: "itemset",
  columns: WORDS.columns.itemset,
  rows: verdicts.map((row) =>
    itemsetFinding({ ...row, items: row.items.toSorted() }, number(state.transactions), test),
  ),
  partial: truncated,
});

/** @param {Replies["Suggest"]} reply @returns {Findings} */
export function suggestions({ suggestions = [], state }) {
  const rows = suggestions.map((row) => {
    const { item, because = [], real = false, confidence = 0 } = row;
    const verdict = phrase(real ? "real" : because.length ? "not_shown" : "popular");
    const why = because.length ? addressOfWhy([...because, item]) : addressOfView("item", { item });
    const rest = {
      sides: [because, [item]],
      names: { item: [item], because: because.toSorted() },
      real,
      verdict,
      why,
    };
    return finding(row, number(state.transactions), rest, { confidence });
  });
  return { noun: "suggestion", columns: WORDS.columns.suggestion, rows, partial: false };
}

/** Each owed difference after its owner, or after that one's if it is owed too. */
function underOwners(/** @type {Difference[]} */ rows) {
  const byConditions = new Map(rows.map((row) => [JSON.stringify(row.conditions), row]));
  /** @param {Difference} row @returns {Difference} */
  const root = (row, seen = [row]) => {
    const owners = (row.owedTo ?? []).flatMap(
      ({ items }) => byConditions.get(JSON.stringify(items)) ?? [],
    );
    const owner = owners.find((other) => !seen.includes(other));
    return owner ? root(owner, [...seen, owner]) : row;
  };
  const leaderOf = (/** @type {Difference} */ row) =>
    root(root(row)) === root(row) ? root(row) : row;
  const groups = Map.groupBy(rows, leaderOf);
  return rows.flatMap((leader) => {
    const owed = groups.get(leader)?.filter((row) => row !== leader);
    return owed
      ? [
          { row: leader, owner: undefined },
          ...owed.map((row) => ({ row, owner: leader.conditions })),
        ]
      : [];
  });
}

/** @param {Replies["Compare"]} reply @param {Route} route @returns {Findings} */
export function differences({ differences = [], state, truncated = false }, { given }) {
  const rows = underOwners(differences).map(({ row, owner }) => {
    const { conditions, owedTo, support = 0, versusSupport = 0 } = row;
    const owners = owedTo && ownersInWords(owedTo, (items) => items.map(printable).join(", "));
    const verdict = owners ? phrase("owed", owners) : phrase("real");
    const search = Object.fromEntries(["apart", "by", "k"].map((key) => [key, given.get(key)]));
    const why = addressOfView("difference", { ...search, item: conditions });
    const rest = { sides: [conditions], names: { conditions }, real: !owedTo, verdict, owner, why };
    return finding(row, number(state.transactions), rest, {
      support,
      versus_support: versusSupport,
    });
  });
  const usual = (/** @type {string[]} */ ...fields) =>
    WORDS.columns.difference.filter(({ field }) => fields.includes(field));
  const [first, second] = given.has("apart")
    ? ["the others", "the selection"]
    : ["the selection", "the others"];
  /** @param {string} field @param {string} group */
  const share = (field, group) => ({
    field,
    heading: `Of ${group}`,
    meaning: `The share of ${group} that meets the conditions.`,
    numeric: true,
  });
  const columns = [
    { ...usual("answer")[0], field: "conditions" },
    ...usual("count"),
    share("support", first),
    share("versus_support", second),
    ...usual("lift", "log10_p"),
    ...WORDS.columns.itemset.filter(({ field }) => field === "verdict"),
  ];
  return { noun: "difference", columns, rows, partial: truncated };
}
