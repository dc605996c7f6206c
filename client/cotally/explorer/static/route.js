// What the address asks for, and the addresses of the views.

import { address, addressWith } from "./assets/address.js";
import { parseScope, trimmed } from "./scope.js";
import { Failure } from "./server.js";

/** @import { Changes } from "./assets/address.js" */
/** @import { Adjustment } from "./schema.js" */
/** @typedef {ReturnType<typeof currentRoute>} Route */

const IN_EVERY_VIEW = ["dataset", "scope", "versus", "adjust", "adjust-for", "basket"];

export function currentRoute() {
  const given = address();
  /** @type {Adjustment} */
  const adjustment = given.has("adjust")
    ? { adjust: false }
    : trimmed({ adjustFor: given.getAll("adjust-for") });
  try {
    return {
      given,
      view: given.get("view") ?? "findings",
      items: given.getAll("item"),
      scope: parseScope(given.get("scope")),
      versus: parseScope(given.get("versus")),
      adjustment,
      negative: given.has("apart"),
      by: given.get("by") === "lift" ? "MEASURE_LIFT" : undefined,
      /** @param {number} usual */
      k: (usual) => Number(given.get("k")) || usual,
    };
  } catch {
    throw new Failure({
      code: "invalid_argument",
      message: "The filters in this link are broken. It may have been cut short.",
    });
  }
}

/** Another view of the same transactions. @param {string} view @param {Changes} changes */
export function addressOfView(view, changes = {}) {
  const kept = [...address()].filter(([key]) => IN_EVERY_VIEW.includes(key));
  return addressWith(
    { view: view === "findings" ? null : view, ...changes },
    new URLSearchParams(kept),
  );
}

export const addressOfItem = (/** @type {string} */ item) => addressOfView("item", { item });

/** @param {string[]} items */
export const addressOfWhy = (items, negative = false) =>
  addressOfView("why", { item: items, apart: negative ? "yes" : null });
