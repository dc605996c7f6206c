// The token lasts as long as the tab, and never stays in the address.

import { address, addressWith } from "./assets/address.js";

const tabs = new BroadcastChannel("cotally");
const PATIENCE = 400;

export const token = () => sessionStorage.getItem("token") ?? "";

/** The gRPC address, where the link that opened the page gave it. */
export const grpcAddress = () => sessionStorage.getItem("grpc") ?? "";

/** @param {Record<string, string | null>} values */
export function remember(values) {
  for (const [key, value] of Object.entries(values)) if (value) sessionStorage.setItem(key, value);
}

export function takeTokenFromAddress() {
  const given = address();
  if (!given.has("token")) return;
  remember({ token: given.get("token"), grpc: given.get("grpc") });
  history.replaceState(null, "", addressWith({ token: null, grpc: null }));
}

/** A link that is opened in a new tab gets the token from a tab that is open. */
export async function askOtherTabs() {
  tabs.postMessage("token?");
  await new Promise((resolve) => {
    tabs.addEventListener("message", ({ data }) => data.token && resolve(null));
    setTimeout(resolve, PATIENCE);
  });
}

tabs.addEventListener("message", ({ data }) => {
  if (data !== "token?") remember(token() ? {} : data);
  else if (token()) tabs.postMessage({ token: token(), grpc: grpcAddress() });
});
