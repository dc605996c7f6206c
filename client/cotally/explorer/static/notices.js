// What the page says when it has no answer to show, and what to do about it.

import { button, html } from "./assets/dom.js";
import { printable } from "./assets/text.js";
import { addressOfView } from "./route.js";
import { Failure } from "./server.js";
import { remember, token } from "./token.js";

/** @import { Child } from "./assets/types.js" */

/** @param {string} heading @param {Child} advice @param {Child[]} actions */
export const notice = (heading, advice, ...actions) =>
  html(
    "section",
    { class: "card notice wide" },
    html("h2", {}, heading),
    html("p", {}, advice),
    actions.some(Boolean) && html("div", { class: "choices" }, actions),
  );

/** @param {Child} label @param {string} href */
export const linkButton = (label, href) => html("a", { class: "button", href }, label);

export const loadCommand = () => html("code", {}, "cotally load orders.csv --dataset shop");

export const LOST =
  "Check that it is still running. If you ran cotally explore and it has ended, run it again. This page keeps trying.";

function signIn(/** @type {() => void} */ retry) {
  const field = html("input", {
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "off",
    "aria-label": "Token",
    placeholder: "Token",
  });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    remember({ token: field.value.trim() });
    retry();
  };
  return notice(
    token() ? "The server refused that token" : "This server needs its token",
    [
      "If you ran ",
      html("code", {}, "cotally explore"),
      ", open the link that it printed. ",
      "Otherwise paste the server's token, or its read-only one. Your own server on Linux keeps it in ",
      html("code", {}, "~/.config/cotally/token"),
      ".",
    ],
    html("form", { class: "choices", submit }, field, html("button", { class: "primary" }, "Open")),
  );
}

/** @param {unknown} error @param {() => void} retry */
export function failureNotice(error, retry) {
  if (!(error instanceof Failure)) reportError(error);
  const { code, message } = /** @type {Failure} */ (error);
  const [again, words] = [button("Try again", retry), printable(message)];
  const afresh = addressOfView("findings", { scope: null, versus: null, "adjust-for": null });
  switch (code) {
    case "unauthenticated":
      return signIn(retry);
    case "disconnected":
      return notice("The server doesn't answer", LOST, again);
    case "not_found":
      return notice("That dataset is not here", words, linkButton("Open another", "#"));
    case "invalid_argument":
    case "resource_exhausted":
      return notice(
        "This can't be answered as it is asked",
        words,
        linkButton("Start again with no filters", afresh),
        again,
      );
    default:
      return notice("Something went wrong", words, again);
  }
}
