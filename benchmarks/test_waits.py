"""The longest that a small call waits while the server does large work for others."""

import multiprocessing
import os
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import cotally
from benchmarks import generated
from benchmarks.timing import timed
from tests.service.data import sql
from tests.service.servers import TOKEN, cores_in_use, paused, until

ROWS = int(os.environ.get("ROWS", "5000000"))
LIMIT_MS = 100
PAIR = [["item 0", "item 1"]]


def probe(address, call, name, started, over, longest):
    """In a process of its own, which the large call's client can't hold up."""
    with cotally.connect(address, TOKEN) as client:
        method = getattr(client.dataset(name), call)
        method(PAIR)
        started.set()
        while not over.wait(0.005):
            start = time.perf_counter()
            method(PAIR)
            longest.value = max(longest.value, time.perf_counter() - start)


@pytest.fixture(scope="module")
def orders():
    """With ids at random, and one a second up to now."""
    numbers = np.random.default_rng(0).integers(0, 2**62, ROWS).tolist()
    times = (int(time.time()) - np.arange(ROWS)[::-1]) * 10**6
    return replace(generated.retail_like(ROWS), ids=[f"{n:016x}" for n in numbers], times=times)


@pytest.fixture
def server(serve):
    with serve() as server:
        for name in ("shop", "other"):
            server.dataset(name).insert(PAIR)
        yield server


@pytest.fixture
def probed(server, note):
    @contextmanager
    def probed(work, *, own_queries=True, own_writes=False):
        """It lasts until the server has also tidied up."""
        context, probes = multiprocessing.get_context("spawn"), {}
        calls = {"other_query_ms": ("query", "other"), "other_write_ms": ("insert", "other")}
        calls |= {"query_ms": ("query", "shop")} if own_queries else {}
        calls |= {"write_ms": ("insert", "shop")} if own_writes else {}
        over = context.Event()
        for figure, call in calls.items():
            started, longest = context.Event(), context.Value("d")
            arguments = server.address, *call, started, over, longest
            (process := context.Process(target=probe, args=arguments, daemon=True)).start()
            assert started.wait(90)
            probes[figure] = process, longest
        try:
            start = time.perf_counter()
            yield
            seconds = time.perf_counter() - start
            unfinished = "SELECT 1 FROM removals UNION SELECT 1 FROM datasets WHERE NOT is_listed"
            until(lambda: not sql(server, unfinished), seconds=900)
        finally:
            over.set()
            for process, _ in probes.values():
                process.join()
        assert not any(process.exitcode for process, _ in probes.values())
        waits = {figure: 1000 * longest.value for figure, (_, longest) in probes.items()}
        note(cell=work, seconds=seconds, **waits, limit_ms=LIMIT_MS)

    return probed


def test_longest_waits(server, orders, probed):
    shop = server.connect(timeout=900).dataset("shop")
    with probed("load"):
        shop.load(orders)
    with probed("rebuild"):  # an index has room for an eighth more
        shop.load(generated.retail_like(ROWS // 7, seed=1))
    with probed("suggest", own_writes=True):
        shop.suggest_many([[f"item {n}" for n in range(first, first + 300)] for first in (0, 300)])
    with probed("search", own_writes=True):
        shop.mine(min_support=0.0005)
    with probed("export", own_writes=True):
        assert sum(map(len, shop.export_in_parts())) > ROWS
    with probed("delete by id"):
        assert shop.delete(ids=orders.ids[::50]).deleted == len(orders.ids[::50])
    with probed("delete by time"):
        shop.delete(before=datetime.now(UTC) - timedelta(seconds=ROWS * 0.6))
    with probed("expiry"):
        shop.set_window(max_age=timedelta(seconds=ROWS * 0.3))
    with probed("drop", own_queries=False):
        shop.drop()


def test_a_stopped_worker(server, note):
    """How long a query waits for its replacement."""
    with paused(server.workers()[:1]):
        verdicts, seconds = timed(lambda: server.dataset().query(PAIR))
    assert verdicts[0].count == 1
    note(seconds=seconds, limit_ms=15_000)


def test_idle_windows(server, note):
    for number in range(ROWS // 500 - 2):
        (dataset := server.dataset(f"idle {number}")).set_window(max_age=timedelta(days=1))
        dataset.insert(PAIR)
    time.sleep(2)
    note(datasets=len(server.client.datasets()), cores=cores_in_use(server.processes(), 10))
