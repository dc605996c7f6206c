// Calls to the server, as JSON over HTTP.

import { token } from "./token.js";

export class Failure extends Error {
  /** @param {{code: string, message?: string}} status */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const disconnected = () => new Failure({ code: "disconnected" });

export const urlOf = (/** @type {string} */ method) =>
  new URL(`cotally.v1.CotallyService/${method}`, location.href).href;

/** @param {Response} response */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/**
 * A reply's messages. A stream is an answer only if its last line says that it is whole.
 * @param {string} method @param {object} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<any>}
 */
export async function* messagesOf(method, request, signal) {
  const headers = { "content-type": "application/json", authorization: `Bearer ${token()}` };
  const body = JSON.stringify(request);
  try {
    const response = await fetch(urlOf(method), { method: "POST", headers, body, signal });
    if (!response.ok) throw new Failure(await response.json());
    if (response.headers.get("content-type") !== "application/jsonl") {
      return yield await response.json();
    }
    for await (const line of linesOf(response)) {
      const message = JSON.parse(line);
      if (message.whole) return;
      if (message.whole === false) throw new Failure(message);
      yield message;
    }
    throw disconnected();
  } catch (error) {
    throw error instanceof Failure || signal?.aborted ? error : disconnected();
  }
}

/** The whole reply, as one message. @param {string} method @param {object} request @param {AbortSignal} [signal] */
export async function call(method, request, signal) {
  /** @type {Record<string, any>} */
  const reply = {};
  for await (const message of messagesOf(method, request, signal)) {
    const conditions = { ...reply.groups?.conditions, ...message.groups?.conditions };
    for (const [field, value] of Object.entries(message)) {
      reply[field] = Array.isArray(value) ? [...(reply[field] ?? []), ...value] : value;
    }
    if (reply.groups) reply.groups.conditions = conditions;
  }
  return reply;
}
