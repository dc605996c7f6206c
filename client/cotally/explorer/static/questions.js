// What one drawing of a view asks. Answers are kept until a write outdates them, so that sorting,
// searching and Back ask the server nothing.

import { call } from "./server.js";

/** @import { Replies, Request, State } from "./schema.js" */
/** @typedef {{method: keyof Replies, request: Request}} Question */
/** @typedef {{reply: any, expires: number}} Answer */

const MOST_KEPT = 60;
const SLIDING_MS = 5000; // the life of an answer whose scope counts back from now

/** @type {Map<string, Answer>} */
const answers = new Map();
/** @type {Map<string, State>} by dataset */
const latest = new Map();

/** @param {string} dataset @param {State} state */
export function noteState(dataset, state) {
  if (!isBehind(state, latest.get(dataset)) || state.uid !== latest.get(dataset)?.uid) {
    latest.set(dataset, state);
  }
}

export const forgetAnswers = () => answers.clear();

/** @param {State} state @param {State} [other] */
const isBehind = (state, other) =>
  Boolean(
    other && (other.uid !== state.uid || Number(other.revision ?? 0) > Number(state.revision ?? 0)),
  );

export class Questions {
  /** @type {Question[]} those that the view shows the answers to */
  shown = [];
  /** @type {Answer[]} */
  #used = [];

  /** @param {string} dataset @param {AbortSignal} signal */
  constructor(dataset, signal, { acceptOld = false } = {}) {
    this.acceptOld = acceptOld;
    this.dataset = dataset;
    this.signal = signal;
  }

  /** @template {keyof Replies} Method @param {Method} method @param {Request} request */
  ask(method, request) {
    this.shown.push({ method, request });
    return this.askAside(method, request);
  }

  /**
   * For the controls around a view.
   * @template {keyof Replies} Method @param {Method} method @param {Request} request
   * @returns {Promise<Replies[Method]>}
   */
  async askAside(method, request) {
    const whole = { dataset: this.dataset, ...request };
    const key = method + JSON.stringify(whole);
    let answer = answers.get(key);
    if (!answer || (this.#isOld(answer) && !this.acceptOld)) {
      const reply = await call(method, whole, this.signal);
      const slides = request.scope?.sinceAgo || request.versus?.sinceAgo;
      answer = { reply, expires: slides ? Date.now() + SLIDING_MS : Infinity };
      noteState(this.dataset, reply.state);
    }
    answers.delete(key);
    answers.set(key, answer);
    for (const oldest of [...answers.keys()].slice(0, -MOST_KEPT)) answers.delete(oldest);
    this.#used.push(answer);
    this.signal.throwIfAborted();
    return answer.reply;
  }

  get areOutdated() {
    return this.#used.some((answer) => this.#isOld(answer));
  }

  #isOld(/** @type {Answer} */ { reply, expires }) {
    return Date.now() > expires || isBehind(reply.state, latest.get(this.dataset));
  }
}
