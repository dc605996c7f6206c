// The frame around a chart or a table, and the explanations of terms.

import { button, clamp, fill, html } from "./dom.js";
import { saveCsv, savePicture } from "./saving.js";

/** @import { Cell, Child } from "./types.js" */

const tip = document.body.appendChild(html("div", { popover: "manual", role: "tooltip" }));
const hideTip = () => tip.hidePopover();
let placeTip = () => {};
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
addEventListener("hashchange", hideTip);
addEventListener("scroll", () => tip.matches(":popover-open") && placeTip());

/** A mark that says what a term means. @param {string} term @param {string} meaning */
export function explanation(term, meaning) {
  const show = () => {
    placeTip = show;
    tip.textContent = meaning;
    tip.showPopover();
    const { left, top, bottom } = mark.getBoundingClientRect();
    const { offsetWidth, offsetHeight } = tip;
    const fitsBelow = bottom + offsetHeight + 12 < innerHeight;
    tip.style.left = `${clamp(left - offsetWidth / 2, 8, innerWidth - offsetWidth - 8)}px`;
    tip.style.top = `${fitsBelow ? bottom + 6 : top - offsetHeight - 6}px`;
  };
  const mark = button("", show, {
    class: "explain",
    "aria-label": `What ${term} means`,
    "aria-description": meaning,
    ...{ focus: show, mouseenter: show, blur: hideTip, mouseleave: hideTip },
  });
  return mark;
}

export class Card {
  heading = html("h2");
  note = html("p", { class: "note" });
  tools = html("div", { class: "tools" });
  body = html("div", { class: "body" });
  footer = html("div", { class: "footer" });

  /** @param {string} title */
  constructor(title, kind = "") {
    this.heading.append(title);
    const header = html("div", { class: "head" }, this.heading, this.tools, this.note);
    this.element = html("section", { class: `card ${kind}` }, header, this.body, this.footer);
  }

  get title() {
    return this.heading.textContent ?? "";
  }

  /** @param {() => Cell[][]} rows */
  offerCsv(rows) {
    const label = `Save as CSV: ${this.title}`;
    const save = () => saveCsv(rows(), this.title);
    this.tools.append(button("CSV", save, { class: "tool", "aria-label": label }));
    return this;
  }
}

/** A card whose picture is drawn for the width that it has, so that its labels keep their size. */
export class Chart extends Card {
  /** @type {(width: number) => Child} */
  #draw = () => null;
  #width = 0;

  /** @param {string} title */
  constructor(title, kind = "") {
    super(title, `chart ${kind}`);
    const save = () => {
      const picture = this.body.querySelector("svg");
      if (picture) savePicture(picture, this.title);
    };
    const label = `Save as a picture: ${title}`;
    this.tools.append(button("Picture", save, { class: "tool picture", "aria-label": label }));
    const redrawIfResized = () => this.body.offsetWidth !== this.#width && this.redraw();
    new ResizeObserver(() => requestAnimationFrame(redrawIfResized)).observe(this.body);
  }

  /** @param {(width: number) => Child} draw */
  show(draw) {
    this.#draw = draw;
    this.redraw();
  }

  redraw() {
    this.#width = this.body.offsetWidth;
    if (this.#width) fill(this.body, this.#draw(this.#width));
  }
}
