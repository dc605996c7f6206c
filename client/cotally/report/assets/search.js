// Which rows a typed search finds.

/** Without case, accents, or more than one space in a row. */
const folded = (/** @type {string} */ text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/\s+/g, " ").trim();

/** A term in quotes is one whole name. Otherwise one name must hold all of its words. */
function termMatcher(/** @type {string} */ term) {
  const [, quoted] = term.match(/^["“](.+)["”]$/) ?? [];
  const words = term.replace(/^["“]/, "").split(" ");
  return (/** @type {string} */ name) =>
    quoted ? name === quoted.trim() : words.every((word) => name.includes(word));
}

/** A plus asks for several items, unless it is part of a name. */
export function matcher(/** @type {string} */ search) {
  const asOne = termMatcher(folded(search));
  const asSeveral = search.split("+").map(folded).map(termMatcher);
  return (/** @type {string[]} */ items) => {
    const names = items.map(folded);
    return names.some(asOne) || asSeveral.every((matches) => names.some(matches));
  };
}
