"""Every call and command on generated data, at one size and at ten times that."""

import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from functools import partial

import pytest

from benchmarks import generated
from benchmarks.timing import timed
from cotally.v1 import service_pb2 as pb
from tests.service.servers import TOKEN
from tests.web.callers import WITH_HTTP, post

# The loads that make a dataset, its smaller size, and a support to mine it at.
SHAPES = {
    "retail-like": (lambda n: [generated.retail_like(n)], 1_000_000, 0.001),
    "many items": (lambda n: [generated.many_items(n)], 100_000, 0.0002),
    "long rows": (lambda n: [generated.long_rows(n)], 200, 0.025),
    "repeated": (lambda n: [generated.repeated(n)], 1_000_000, 0.001),
    "churned": (generated.drifting, 100_000, 0.001),
}
METHODS = pb.DESCRIPTOR.services_by_name["CotallyService"].methods_by_name


def cli(server, *arguments):
    variables = os.environ | {"COTALLY_ADDRESS": server.address, "COTALLY_TOKEN": TOKEN}
    command = [sys.executable, "-m", "cotally", *map(str, arguments)]
    subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True)


def plain(server, name, method, **fields):
    reply = server.call(method, getattr(pb, f"{method}Request")(dataset=name, **fields))
    return sum(1 for _ in reply) if METHODS[method].server_streaming else reply


def calls(server, shop, loads, asked, n, support):
    """By name, in the order that they are made."""
    rows, thresholds = generated.as_lists(loads[-1], 5000), {"min_support": support}
    itemsets, one = [{"items": itemset} for itemset in asked], ",".join(asked[0])
    mining = "--min-support", support, "--format", "jsonl"
    (file := server.folder / "rows.csv").write_text("".join(",".join(r) + "\n" for r in asked))

    def in_plain_form(method, **fields):
        return partial(plain, server, shop.name, method, **fields)

    def over_http(method, **fields):
        def call():
            assert post(server, method, {"dataset": shop.name, **fields}).status == 200

        return call

    def command(name, *options):
        return partial(cli, server, name, "--dataset", shop.name, *options)

    def load():
        if len(loads) > 1:
            shop.set_window(max_transactions=n)
        for baskets in loads:
            shop.load(baskets)

    def watch_one_write():
        with shop.watch(**thresholds) as live:
            next(live)
            return timed(lambda: (shop.insert(rows[:10]), next(live)))

    def start_a_plain_watch():
        request = pb.WatchRequest(mine={"dataset": shop.name, "thresholds": thresholds})
        updates = server.call("Watch", request)
        next(update for update in updates if update.complete)
        updates.cancel()

    return {
        "load": load,
        "query": lambda: shop.query(asked),
        "query, scoped": lambda: shop.query(asked, without=asked[0][:1]),
        "query, plain": in_plain_form("QueryBatch", itemsets=itemsets),
        "query, HTTP": over_http("QueryBatch", itemsets=itemsets),
        "mine": lambda: shop.mine(**thresholds),
        "mine, closed": lambda: shop.mine(**thresholds, kind="closed"),
        "mine, limit": lambda: shop.mine(limit=1000),
        "mine, plain": in_plain_form("MineMIS", thresholds=thresholds),
        "mine, HTTP": over_http("MineMIS", thresholds=thresholds),
        "rules": lambda: shop.rules(**thresholds),
        "rules, plain": in_plain_form("MineRules", thresholds=thresholds),
        "discover": shop.discover,
        "discover, lift": lambda: shop.discover(by="lift"),
        "discover, negative": lambda: shop.discover(negative=True),
        "discover, plain": in_plain_form("Discover"),
        "compare": lambda: shop.compare(within=asked[0][:1]),
        "timeline": lambda: shop.timeline(asked[:10]),
        "suggest": lambda: shop.suggest_many(asked[:100]),
        "suggest, plain": in_plain_form("Suggest", baskets=itemsets[:100]),
        "list items": lambda: shop.items("item 12x"),
        "describe": lambda: (shop.describe(), server.client.datasets()),
        "watch, start, plain": start_a_plain_watch,
        "watch, a write": watch_one_write,
        "export": lambda: sum(map(len, shop.export_in_parts())),
        "export, plain": in_plain_form("Export", containing=loads[-1].names[:100][-1:]),
        "insert, plain": in_plain_form("Insert", transactions=itemsets),
        "delete, plain": in_plain_form("Delete", transactions=itemsets),
        "delete": lambda: shop.delete(rows[:100]),
        "cli list": partial(cli, server, "list"),
        "cli describe": command("describe"),
        "cli query": command("query", "--itemset", one),
        "cli suggest": command("suggest", "--basket", one),
        "cli mine": command("mine", *mining),
        "cli rules": command("rules", *mining),
        "cli discover": command("discover"),
        "cli compare": command("compare", "--within", asked[0][0]),
        "cli watch": command("watch", *mining, "--updates", 1),
        "cli export": command("export"),
        "cli load": command("load", file, "--layout", "baskets"),
        "cli delete": command("delete", file, "--layout", "baskets"),
        "halve the window": lambda: shop.set_window(max_transactions=n // 2),
        "delete the rest": lambda: shop.delete(before=datetime.now(UTC)),
        "cli drop": command("drop"),
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_data(note, serve, shape):
    generate, n, support = SHAPES[shape]
    seconds, memory, rows = [], [], generated.as_lists(generate(n)[-1], 5000)
    # The same at both sizes, since a commoner item is a harder question.
    asked = [rows[at % len(rows)][at % 3 :][:6] or rows[0][:1] for at in range(5000)]
    for size in (n, 10 * n):
        with serve(*WITH_HTTP) as server:
            shop, taken = server.dataset(uuid.uuid4().hex), {}
            for name, call in calls(server, shop, generate(size), asked, size, support).items():
                taken[name] = timed(call).seconds
                if name == "load":
                    memory.append(shop.describe().memory_bytes)
            seconds.append(taken)
    for name, large in seconds[1].items():
        note(cell=f"{shape}: {name}", seconds=large, growth=large / seconds[0][name])
    note(cell=f"{shape}: shards", mib=memory[1] / 2**20, growth=memory[1] / memory[0])
