// The Python and the curl that ask what a view asked.

import { fill, html } from "./assets/dom.js";
import { copyButton } from "./assets/saving.js";
import { printable } from "./assets/text.js";
import { trimmed } from "./scope.js";
import { urlOf } from "./server.js";
import { grpcAddress, token } from "./token.js";

/** @import { Question, Questions } from "./questions.js" */
/** @import { Condition, Request, Scope } from "./schema.js" */

const METHODS = {
  Discover: "discover",
  QueryBatch: "query",
  Compare: "compare",
  Suggest: "suggest",
  Export: "export",
  ListItems: "items",
  ListAttributes: "attributes",
  Timeline: "timeline",
};

/** A JSON string is a Python one too, and has nothing left in it that a terminal would obey. */
const json = (/** @type {unknown} */ value) => printable(JSON.stringify(value));

const quotedForShell = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {unknown} value @returns {string | undefined} */
function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value === "boolean") return value ? "True" : "False";
  return value === undefined ? undefined : json(value);
}

const keywords = (/** @type {Record<string, string | undefined>} */ given) =>
  Object.entries(trimmed(given)).map(([name, value]) => `${name}=${value}`);

function conditionsInPython(/** @type {Condition[] | undefined} */ conditions) {
  const entries = conditions?.map(({ attribute, values, atLeast, below }) => {
    const range = `cotally.Range(${atLeast ?? "None"}, ${below ?? "None"})`;
    return `${json(attribute)}: ${literal(values) ?? range}`;
  });
  return entries && `{${entries.join(", ")}}`;
}

function scopeInPython(/** @type {Scope} */ scope = {}) {
  const time = (/** @type {string | undefined} */ text) =>
    text && `datetime.fromisoformat(${json(text)})`;
  return keywords({
    where: conditionsInPython(scope.where),
    where_not: conditionsInPython(scope.whereNot),
    within: literal(scope.within),
    without: literal(scope.without),
    since: scope.sinceAgo
      ? `timedelta(seconds=${Number.parseFloat(scope.sinceAgo)})`
      : time(scope.since),
    until: time(scope.until),
    zone: literal(scope.zone),
  });
}

function argumentsInPython(/** @type {Request} */ request) {
  const { itemsets, baskets, constraints, adjustment } = request;
  const first = literal(itemsets?.map(({ items }) => items) ?? baskets?.[0].items);
  const versus = scopeInPython(request.versus).join(", ");
  return [
    ...(first ? [first] : []),
    ...keywords({
      k: literal(request.k),
      by: request.by && '"lift"',
      containing: literal(request.containing ?? constraints?.containing),
      max_size: literal(constraints?.maxSize),
      negative: literal(request.negative || undefined),
      real_only: literal(request.realOnly || undefined),
      limit: literal(request.limit),
      buckets: literal(request.buckets),
      adjust: literal(adjustment?.adjust),
      adjust_for: literal(adjustment?.adjustFor),
      versus: versus && `cotally.Scope(${versus})`,
    }),
    ...scopeInPython(request.scope),
  ];
}

/** @param {string} dataset @param {Question[]} questions */
function inPython(dataset, questions) {
  const isTimed = questions.some(({ request: { scope, versus } }) =>
    [scope, versus].some((each) => each?.since || each?.sinceAgo || each?.until),
  );
  return [
    ...(isTimed ? ["from datetime import datetime, timedelta", ""] : []),
    "import cotally",
    "",
    `data = cotally.connect(${grpcAddress() && json(grpcAddress())}).dataset(${json(dataset)})`,
    ...questions.map(
      ({ method, request }) =>
        `print(data.${METHODS[method]}(${argumentsInPython(request).join(", ")}))`,
    ),
  ].join("\n");
}

/** The token goes through stdin, so that it stays out of the list of processes. @param {string} dataset @param {Question} question */
function inCurl(dataset, { method, request }) {
  const isSet = (/** @type {unknown} */ value) => value && JSON.stringify(value) !== "{}";
  const parts = Object.fromEntries(Object.entries(request).filter(([, value]) => isSet(value)));
  return [
    'echo "Authorization: Bearer $COTALLY_TOKEN" |',
    `  curl --header @- ${quotedForShell(urlOf(method))} \\`,
    `    --json ${quotedForShell(json({ dataset, ...parts }))}`,
  ].join("\n");
}

/** @param {string} language @param {string} code */
const listing = (language, code) => [
  html(
    "div",
    { class: "head" },
    html("h2", {}, language),
    html(
      "div",
      { class: "tools" },
      copyButton("Copy", () => code, `Copy the ${language}`),
    ),
  ),
  html("pre", { "data-language": language }, code),
];

export class Code {
  #listings = html("div");
  element = html(
    "details",
    { class: "card code" },
    html("summary", {}, "Ask the same from Python or curl"),
    html(
      "p",
      { class: "note" },
      "Both take the token from the variable COTALLY_TOKEN. ",
      copyButton(
        "Copy the line that sets it",
        () => `export COTALLY_TOKEN=${quotedForShell(token())}`,
      ),
    ),
    this.#listings,
  );

  update(/** @type {Questions} */ { dataset, shown }) {
    this.element.hidden = !shown.length;
    const curl = shown.map((question) => inCurl(dataset, question)).join("\n");
    fill(this.#listings, listing("Python", inPython(dataset, shown)), listing("curl", curl));
  }
}
