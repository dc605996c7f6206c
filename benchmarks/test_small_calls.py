"""Small calls: throughput beside an echo, latency under other work, and HTTP."""

import asyncio
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

import cotally
from benchmarks.peers.echo import echo
from benchmarks.test_query import draw
from benchmarks.timing import Timed, timed
from cotally import aio
from tests.public_data import fimi_rows
from tests.service.servers import TOKEN
from tests.web.callers import PATH, WITH_HTTP

CALLS = 1920


@pytest.fixture(scope="module")
def empty_call():
    with echo() as call:
        yield call


def from_threads(threads, n, call, asked):
    start = time.perf_counter()
    list(threads.map(lambda first: [call(each) for each in asked[first::n]], range(n)))
    return Timed(None, (time.perf_counter() - start) * 1000 / len(asked))


@pytest.mark.parametrize("clients", [1, 8, 64])
def test_small_queries(race, public, empty_call, clients):
    """Each call tests one itemset of 2 to 4 items. The time is for a thousand calls."""
    rows, dataset = public("retail")
    asked = draw(rows, (2, 4), "baskets", CALLS)

    with ThreadPoolExecutor(clients) as threads:
        peers = {
            "echo": lambda: from_threads(threads, clients, lambda _: empty_call(bytes(128)), asked)
        }
        race(
            lambda: from_threads(threads, clients, lambda each: dataset.query([each]), asked),
            peers,
            target=2 if clients == 64 else 0.5,
            rounds=3,
            paired=True,
        )


def test_small_queries_from_tasks(race, client, public, empty_call):
    """64 tasks of one client, beside the echo's 64 threads. The time is for a thousand calls."""
    rows, dataset = public("retail")
    asked = draw(rows, (2, 4), "baskets", CALLS)

    async def from_tasks():
        async with aio.connect(client.address, client.token) as connection:
            shop = connection.dataset(dataset.name)
            await shop.describe()

            async def ask(first):
                return [await shop.query([each]) for each in asked[first::64]]

            start = time.perf_counter()
            await asyncio.gather(*map(ask, range(64)))
            return Timed(None, (time.perf_counter() - start) * 1000 / CALLS)

    with ThreadPoolExecutor(64) as threads:
        peers = {"echo": lambda: from_threads(threads, 64, lambda _: empty_call(bytes(128)), asked)}
        race(lambda: asyncio.run(from_tasks()), peers, target=2, rounds=3, paired=True)


@pytest.mark.parametrize("itemsets", [1, 1000, 10_000])
def test_json_over_http(race, serve, shared, itemsets):
    """One query on an open connection, beside the same through the Python client."""
    rows = fimi_rows(shared, "retail")
    asked = draw(rows, (2, 4), "baskets", itemsets)
    body = json.dumps({"dataset": "shop", "itemsets": [{"items": each} for each in asked]}).encode()
    headers = {"content-type": "application/json", "authorization": f"Bearer {TOKEN}"}
    with serve(*WITH_HTTP) as server, closing(HTTPConnection(urlsplit(server.url).netloc)) as http:
        (shop := server.dataset()).insert(rows)

        def post():
            http.request("POST", f"{PATH}/QueryBatch", body, headers)
            assert len(json.load(http.getresponse())["verdicts"]) == itemsets

        race(post, {"gRPC": lambda: shop.query(asked)}, rounds=max(200 // itemsets, 3), paired=True)


def latencies_at_a_fixed_rate(call, asked, rate=200):
    """Each is counted from when the call was due."""
    start = time.perf_counter()

    def at(due, itemset):
        call([itemset])
        return time.perf_counter() - due

    with ThreadPoolExecutor(32) as threads:
        futures = []
        for number, itemset in enumerate(asked):
            time.sleep(max(start + number / rate - time.perf_counter(), 0))
            futures.append(threads.submit(at, start + number / rate, itemset))
    return [future.result() for future in futures]


def test_p99_during_writes_and_mining(note, public, shop):
    """200 queries a second, beside 50 ten-row writes a second and one long search after another."""
    rows, chess = public("retail")[0], public("chess")[1]
    shop.insert(rows)
    asked, stop = draw(rows, (2, 4), "baskets", 2000), threading.Event()

    def write():
        for first in itertools.takewhile(lambda _: not stop.wait(0.02), range(0, len(rows), 10)):
            shop.insert(rows[first : first + 10])

    def p99():
        return np.percentile(timed(lambda: latencies_at_a_fixed_rate(shop.query, asked)).result, 99)

    def mine():
        while not stop.is_set():
            chess.mine(min_support=0.2, kind="maximal")

    idle = p99()
    with ThreadPoolExecutor(2) as threads:
        others = [threads.submit(write), threads.submit(mine)]
        try:
            busy = p99()
        finally:
            stop.set()
    assert [other.result() for other in others] == [None, None]
    note(seconds=busy, peer="idle", peer_seconds=idle, ratio=idle / busy, target=1 / 3)


@pytest.mark.parametrize("call", ["query", "mine", "rules", "discover"])
def test_cpu_after_a_deadline(note, serve, shared, call):
    """How long after a call has expired the server's processes are all idle again."""
    rows = fimi_rows(shared, "connect")
    with serve() as server:
        server.dataset().insert(rows * 4)
        shop, asked = (
            server.connect(timeout=0.5).dataset("shop"),
            draw(rows, (16, 16), "baskets", 500),
        )
        long_call = {
            "query": lambda: shop.query(asked, subsets=True),
            "mine": lambda: shop.mine(min_support=0.01, kind="maximal"),
            "rules": lambda: shop.rules(min_support=0.3, max_size=12, limit=100_000),
            "discover": lambda: shop.discover(100_000, "lift"),
        }[call]
        processes = server.processes()
        with pytest.raises(cotally.DeadlineExceededError):
            long_call()
        start, used = time.perf_counter(), -1
        while used != (used := sum(sum(each.cpu_times()[:2]) for each in processes)):
            time.sleep(0.05)
        note(seconds=time.perf_counter() - start, limit_ms=1000)
