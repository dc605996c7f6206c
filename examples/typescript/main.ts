// Calls a running cotally server with types generated from its schema. See ../README.md.
import { randomUUID } from "node:crypto";
import { ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { Change, CotallyService } from "./gen/cotally/v1/service_pb.js";

const authorize: Interceptor = (next) => (request) => {
  request.header.set("authorization", `Bearer ${process.env.COTALLY_TOKEN ?? ""}`);
  return next(request);
};
// Plain HTTP suits loopback only. For any other server, give an https URL.
const baseUrl = process.env.COTALLY_URL ?? "http://127.0.0.1:7425";
const sessionManager = new Http2SessionManager(baseUrl);
const transport = createGrpcTransport({ baseUrl, sessionManager, interceptors: [authorize] });
const cotally = createClient(CotallyService, transport);

const dataset = `typescript-example-${randomUUID()}`;
const orders = (times: number, ...items: string[]) => Array.from({ length: times }, () => ({ items }));

// The request id makes a retry safe: a repeat gets the first reply and writes nothing.
const { inserted } = await cotally.insert({
  dataset,
  requestId: randomUUID(),
  transactions: [
    ...orders(20, "bread", "butter"),
    ...orders(20, "bread", "butter", "milk"),
    ...orders(30, "tea", "milk"),
    ...orders(30, "tea"),
  ],
});
console.log(`inserted ${inserted}`);

// Verdicts come in the order asked, and don't repeat the items.
const itemsets = [{ items: ["bread", "butter"] }, { items: ["tea", "milk"] }];
const { verdicts } = await cotally.queryBatch({ dataset, itemsets });
for (const [i, { count, real }] of verdicts.entries()) {
  console.log(`${itemsets[i].items.join(" + ")}: count ${count}, ${real ? "real" : "chance"}`);
}

// A result with no bound is a stream of messages.
const mining = { dataset, thresholds: { minSupport: 0.35 }, constraints: { minSize: 2 } };
for await (const message of cotally.mineMIS(mining)) {
  for (const { items, count } of message.itemsets) {
    console.log(`frequent: ${items.sort().join(" + ")} (${count})`);
  }
}

const { suggestions } = await cotally.suggest({ dataset, baskets: [{ items: ["bread"] }], k: 1 });
for (const { item, because } of suggestions) {
  console.log(`suggest ${item} because of ${because.join(" + ")}`);
}

// A watch sends the whole result, then what each write changes.
const stop = new AbortController();
const watch = { result: { case: "mine", value: mining } } as const;
let written: bigint | undefined;
for await (const update of cotally.watch(watch, { signal: stop.signal })) {
  if (written !== undefined && update.change === Change.ENTERED) {
    for (const { items } of update.itemsets) console.log(`entered: ${items.sort().join(" + ")}`);
  }
  if (!update.complete) continue;
  if (update.state?.revision === written) break;
  written ??= (await cotally.insert({ dataset, transactions: orders(10, "tea", "milk") })).state?.revision;
}
stop.abort();

await cotally.dropDataset({ dataset });
try {
  await cotally.describeDataset({ dataset });
} catch (error) {
  console.log(`after the drop: ${ConnectError.from(error).metadata.get("cotally-reason")}`);
}
sessionManager.abort();
