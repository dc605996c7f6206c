// The address's fragment holds the view, so a link, a reload and Back all work. A browser never
// sends a fragment, which keeps names out of the logs of proxies.

/** @typedef {Record<string, string | string[] | null | undefined>} Changes */

export const address = () => new URLSearchParams(location.hash.slice(1));

/** The address with these changes. An empty value removes its key. @param {Changes} changes */
export function addressWith(changes, from = address()) {
  for (const [key, value] of Object.entries(changes)) {
    from.delete(key);
    for (const each of [value || []].flat()) from.append(key, each);
  }
  return `#${from}`;
}

/** With `replace`, Back skips this step, as it should a keystroke. @param {string} fragment */
export function go(fragment, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", fragment);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @param {Changes} changes @param {{replace?: boolean}} [how] */
export const change = (changes, how) => go(addressWith(changes), how);
