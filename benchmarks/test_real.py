"""What the adjusted test and scopes cost."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from benchmarks import generated, nulls
from benchmarks.timing import timed
from cotally._columns.texts import TextColumn
from tests.service.servers import resident


def test_discover_on_shuffled_online_retail(race, shared, shop):
    shop.load(nulls.shuffled(nulls.public_baskets(shared, "Online Retail"), seed=0))
    race(shop.discover, rounds=3, found=len(shop.discover()))


@pytest.mark.parametrize("options", [{}, {"by": "lift"}, {"adjust_for": ["Country"]}], ids=str)
def test_discover_on_online_retail(race, shared, shop, options):
    shop.load(shared / "data/named/OnlineRetail.csv.gz", attribute_columns=["Country"])
    race(lambda: shop.discover(**options), rounds=3)


@pytest.mark.parametrize("k", [100, 1000])
def test_discover_with_ten_times_the_k(race, shared, shop, k):
    shop.load(shared / "data/named/OnlineRetail.csv.gz")
    larger = {"ten times the k": lambda: shop.discover(10 * k)}
    race(lambda: shop.discover(k), larger, rounds=3)


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_memory_of_discover(note, serve, workers):
    """On two million rows: the peak of all the processes, above what they held before."""
    with serve(workers=workers) as server, ThreadPoolExecutor(1) as thread:
        (shop := server.dataset()).load(generated.retail_like(2_000_000))
        processes = server.processes()
        before = resident(processes)
        search, peak = thread.submit(timed, shop.discover), before
        while not wait([search], 0.005).done:
            peak = max(peak, resident(processes))
        data, more = shop.describe().memory_bytes, peak - before
        note(seconds=search.result().seconds, mib=more / 2**20, times_the_data=more / data)


@pytest.fixture(scope="module")
def year_of_orders(client):
    """Five million, in order of time, from ten countries."""
    n, shop, rng = 5 * 10**6, client.dataset("a year"), np.random.default_rng(0)
    times = np.linspace(*np.array(["2024", "2025"], "M8[us]").astype(np.int64), n).astype(np.int64)
    countries = TextColumn([*"abcdefghij"], rng.integers(10, size=n, dtype=np.int32))
    shop.load(replace(generated.retail_like(n), times=times, attributes={"country": countries}))
    yield shop
    shop.drop()


_PAIRS = [[f"item {a}", f"item {b}"] for a in range(100) for b in range(a + 1, 100)]
READS = {
    "a small query": lambda shop, scope: shop.query([["item 40", "item 50"]], **scope),
    "4,950 pairs": lambda shop, scope: shop.query(_PAIRS, **scope),
    "mine": lambda shop, scope: shop.mine(min_support=0.002, **scope),
    "discover": lambda shop, scope: shop.discover(**scope),
}
SCOPES = {
    "country": {"where": {"country": "a"}},
    "quarter": {"since": datetime(2024, 10, 1, tzinfo=UTC)},
}


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("read", READS)
def test_a_scoped_read(race, year_of_orders, read, scope):
    """A scope's transactions are found once for each revision, so the first read stands apart."""
    shop, read, scope = year_of_orders, READS[read], SCOPES[scope]
    shop.insert([["item 1"], ["item 2"], ["item 3"], ["item 4"]])
    first = timed(lambda: read(shop, scope)).seconds
    everything = {"on everything": lambda: read(shop, {})}
    race(lambda: read(shop, scope), everything, target=1, rounds=3, after_a_write_ms=1000 * first)
