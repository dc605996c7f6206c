// The dataset, the tabs, and the search for an item.

import { address, addressWith, go } from "../assets/address.js";
import { fill, html } from "../assets/dom.js";
import { printable } from "../assets/text.js";
import { addressOfItem, addressOfView } from "../route.js";
import { call } from "../server.js";
import { itemPicker } from "./item-picker.js";

/** @import { Dataset } from "../schema.js" */

const TABS = { findings: "Findings", compare: "Compare", basket: "Basket" };

export class TopBar {
  /** @type {string[]} */
  datasets = [];
  #dataset = html("select", { "aria-label": "Dataset" });
  #tabs = html("nav", { "aria-label": "Views" });
  #picker = itemPicker("Find an item", (item) => go(addressOfItem(item)));
  #controls = html(
    "div",
    { class: "controls", hidden: true },
    this.#dataset,
    this.#tabs,
    this.#picker,
  );

  /** @param {Element} status */
  constructor(status) {
    const brand = html(
      "span",
      { class: "brand" },
      html("img", { src: "icon.svg", alt: "" }),
      html("span", {}, "cotally"),
    );
    this.element = html(
      "header",
      { class: "top" },
      html("div", { class: "page" }, brand, this.#controls, status),
    );
    // Others may have been loaded since. If the server is lost, the page says so already.
    this.#dataset.addEventListener("focus", () =>
      this.listDatasets().then(
        () => this.update(),
        () => {},
      ),
    );
    this.#dataset.addEventListener("change", () =>
      go(addressWith({ dataset: this.#dataset.value }, new URLSearchParams())),
    );
  }

  /** @param {AbortSignal} [signal] */
  async listDatasets(signal) {
    /** @type {{datasets?: Dataset[]}} */
    const { datasets = [] } = await call("ListDatasets", {}, signal);
    this.datasets = datasets.map(({ name }) => name);
  }

  update() {
    const [dataset, view] = [address().get("dataset"), address().get("view") ?? "findings"];
    const names = this.datasets;
    this.#controls.hidden = !names.length;
    if (String(names) !== String([...this.#dataset.options].map(({ value }) => value))) {
      fill(
        this.#dataset,
        names.map((value) => html("option", { value }, printable(value))),
      );
    }
    this.#dataset.value = dataset ?? "";
    const tabs = Object.entries(TABS).map(([name, label]) =>
      html(
        "a",
        {
          href: addressOfView(name),
          "aria-current": name === (view === "difference" ? "compare" : view) && "page",
        },
        label,
      ),
    );
    fill(this.#tabs, tabs);
  }
}
