// Follows a dataset's writes with one Watch, and says how that goes.

import { button, fill } from "./assets/dom.js";
import { noteState } from "./questions.js";
import { messagesOf } from "./server.js";

const RETRY_MS = 2000;

export class Live {
  #dataset = "";
  #watch = new AbortController();
  #onChange;
  isPaused = false;
  /** Why the watch has ended, as a status code, while it is being tried again. */
  failure = "";
  element = button("", () => this.#togglePause(), { class: "live", hidden: true });

  /** @param {() => void} onChange hears when the server is lost or found */
  constructor(onChange) {
    this.#onChange = onChange;
    // A browser has six connections for a server, and each watch holds one.
    document.addEventListener("visibilitychange", () => this.#restart());
  }

  follow(/** @type {string} */ dataset) {
    if (dataset === this.#dataset) return;
    this.#dataset = dataset;
    this.#restart();
  }

  #togglePause() {
    this.isPaused = !this.isPaused;
    this.#restart();
  }

  #restart() {
    this.#watch.abort();
    this.#watch = new AbortController();
    this.#report("");
    if (this.#dataset && !this.isPaused && !document.hidden) this.#run(this.#watch.signal);
  }

  async #run(/** @type {AbortSignal} */ signal) {
    const dataset = this.#dataset;
    while (!signal.aborted) {
      try {
        // It watches no itemset, and so hears only of each revision.
        const request = { query: { dataset, countsOnly: true } };
        for await (const { state } of messagesOf("Watch", request, signal)) {
          noteState(dataset, state);
          this.#report("");
        }
      } catch (error) {
        if (!signal.aborted) this.#report(/** @type {{code: string}} */ (error).code);
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  #report(/** @type {string} */ failure) {
    const isNews = failure !== this.failure;
    const status = this.isPaused ? "Paused" : failure ? "Not live" : "Live";
    this.failure = failure;
    this.element.hidden = !this.#dataset;
    this.element.dataset.status = status;
    this.element.title = this.isPaused ? "Follow new writes again" : "Stop following new writes";
    fill(this.element, status);
    if (isNews) this.#onChange();
  }
}
