// The explorer. Whatever happens, it draws the view that the address names.

import { address, change } from "./assets/address.js";
import { fill, html } from "./assets/dom.js";
import { printable } from "./assets/text.js";
import { Code } from "./code.js";
import { ScopeBar } from "./controls/scope-bar.js";
import { TopBar } from "./controls/top-bar.js";
import { Live } from "./live.js";
import { failureNotice, LOST, loadCommand, notice } from "./notices.js";
import { forgetAnswers, Questions } from "./questions.js";
import { currentRoute } from "./route.js";
import { Failure } from "./server.js";
import { askOtherTabs, takeTokenFromAddress, token } from "./token.js";
import { BasketView } from "./views/basket.js";
import { CompareView } from "./views/compare.js";
import { DifferenceView } from "./views/difference.js";
import { FindingsView } from "./views/findings.js";
import { ItemView } from "./views/item.js";
import { noTransactions } from "./views/parts.js";
import { WhyView } from "./views/why.js";

/** @import { Child } from "./assets/types.js" */
/** @import { Route } from "./route.js" */

/** @typedef {{load(route: Route, questions: Questions): Promise<{title: Child, parts: Child[]}>}} View */

const TICK_MS = 250;
const LEAST_REST_MS = 750;
const RETRY_MS = 2000;

/** @type {Record<string, View>} */
const views = {
  findings: new FindingsView(),
  item: new ItemView(),
  why: new WhyView(),
  compare: new CompareView(),
  difference: new DifferenceView(),
  basket: new BasketView(),
};
const live = new Live(() => {
  lost.hidden = live.failure !== "disconnected";
  // An ended watch may mean that the dataset is gone, or that the token has changed.
  mayHaveChanged = lost.hidden;
  if (live.failure) forgetAnswers();
});
const topBar = new TopBar(live.element);
const scopeBar = new ScopeBar("scope");
const code = new Code();
const lost = html(
  "p",
  { class: "banner", role: "alert", hidden: true },
  html("b", {}, "The server doesn't answer, so this may be out of date. "),
  LOST,
);
const heading = html("h1", { tabindex: -1 });
const content = html("div", { class: "cards view" });
const waiting = html("p", { class: "waiting", role: "status" });
const main = html(
  "main",
  { class: "page" },
  lost,
  scopeBar.element,
  heading,
  content,
  code.element,
  waiting,
);
document.body.append(topBar.element, main);

let drawing = new AbortController();
/** @type {Questions | null} those behind the page, unless it is being drawn */
let answered = null;

let mayHaveChanged = false;
let dueAt = Infinity; // when the page may next draw itself unasked
let subject = "";
let asked = "";

/** Leaves what is there in place, so that nothing loses its scroll or the keyboard. @param {Child} title @param {Child[]} parts */
function present(title, parts) {
  const wanted = parts.filter((part) => part instanceof Element);
  const isSame =
    wanted.length === content.children.length &&
    wanted.every((part, i) => part === content.children[i]);
  if (!isSame) fill(content, wanted);
  fill(heading, title);
  const given = address();
  document.title = [heading.textContent, printable(given.get("dataset") ?? ""), "cotally"]
    .filter(Boolean)
    .join(" · ");
  const previous = subject;
  subject = JSON.stringify([given.get("view"), given.getAll("item")]);
  if (previous && previous !== subject) {
    scrollTo(0, 0);
    heading.focus({ preventScroll: true });
  }
}

/** @param {AbortSignal} signal @param {boolean} acceptOld */
async function load(signal, acceptOld) {
  const dataset = address().get("dataset");
  if (!topBar.datasets.includes(dataset ?? "")) await topBar.listDatasets(signal);
  topBar.update();
  live.follow(dataset ?? "");
  if (!dataset) {
    if (!topBar.datasets.length) throw new Failure({ code: "empty" });
    return change({ dataset: topBar.datasets[0] }, { replace: true });
  }
  const [route, questions] = [currentRoute(), new Questions(dataset, signal, { acceptOld })];
  const view = Object.hasOwn(views, route.view) ? views[route.view] : views.findings;
  const [{ title, parts }, { inScope, inAll }] = await Promise.all([
    view.load(route, questions),
    scopeBar.load(route, questions),
  ]);
  present(title, inScope ? parts : [noTransactions(inAll)]);

  code.update(questions);
  answered = questions;
}

/** @param {unknown} error */
function presentFailure(error) {
  const status = error instanceof Failure && error.code;
  const advice = ["Load a file with ", loadCommand(), ", and it will appear here."];
  const part =
    status === "empty"
      ? notice("This server has no datasets yet", advice)
      : failureNotice(error, () => draw());
  scopeBar.element.hidden = code.element.hidden = lost.hidden = true;
  if (status === "unauthenticated") live.follow("");
  if (status === "not_found") topBar.datasets = [];
  mayHaveChanged = ["empty", "disconnected", "unavailable"].includes(status || "");
  dueAt = Date.now() + RETRY_MS;
  present("Explore", [part]);
}

/** A drawing that nobody asked for doesn't dim the page. */
async function draw({ quietly = false } = {}) {
  takeTokenFromAddress();
  drawing.abort();
  drawing = new AbortController();
  const { signal } = drawing;
  const started = Date.now();
  [answered, mayHaveChanged, dueAt] = [null, false, Infinity];
  main.ariaBusy = String(!quietly);
  fill(waiting, !quietly && "Working it out. A filter makes a search quicker.");
  // A keystroke in a table's search must not wait for the server, however fast writes arrive.
  const before = asked;
  asked = JSON.stringify([...address()].filter(([key]) => !/(search|sort|real)$/.test(key)));
  try {
    await load(signal, !quietly && asked === before);
    // The server gets at least as long for others as this took.
    if (!signal.aborted) dueAt = Date.now() + Math.max(LEAST_REST_MS, Date.now() - started);
  } catch (error) {
    if (signal.aborted) return;
    drawing.abort(); // what else it asked for is of no use now
    presentFailure(error);
  }
  if (drawing.signal !== signal) return;
  main.ariaBusy = "false";
  fill(waiting);
}

takeTokenFromAddress();
if (!token()) await askOtherTabs();
addEventListener("hashchange", () => draw());
setInterval(() => {
  const isOutdated = mayHaveChanged || (answered?.areOutdated && !live.isPaused && !live.failure);
  if (isOutdated && Date.now() >= dueAt && !document.hidden) draw({ quietly: true });
}, TICK_MS);
draw();
