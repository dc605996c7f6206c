"""Limits, back pressure and the memory budget."""

import dataclasses
import itertools
from collections import deque
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime

import grpc
import numpy as np
import psutil
import pytest

import cotally
from cotally.v1 import service_pb2 as pb
from cotally_server.limits import Limits
from tests.service.data import baskets, commit, plain, refused, stage, stored
from tests.service.servers import Server, paused, reason, until

MIB = 2**20
LOW = Limits(
    max_name_bytes=20,
    max_transaction_items=8,
    max_itemset_size=4,
    max_batch_itemsets=10,
    max_batch_subsets=64,
    max_request_bytes=4096,
    max_results=50,
    max_datasets=2,
    max_calls=2,
    max_searches=1,
    max_watches=1,
    max_staged_loads=1,
)


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {f"COTALLY_{name.upper()}": value for name, value in dataclasses.asdict(LOW).items()}
    with Server(tmp_path_factory.mktemp("strict"), **limits) as server:
        server.dataset().insert(baskets(60, items=60, size=1))
        server.dataset("other").insert([range(8)])
        yield server


def names(n):
    return [str(number) for number in range(n)]


def itemsets(n, size):
    return list(itertools.islice(itertools.combinations(names(20), size), n))


@pytest.mark.parametrize(
    ("limit", "most", "call"),
    [
        ("max_name_bytes", 20, lambda shop, n: shop.insert([["x" * n]])),
        ("max_name_bytes", 20, lambda shop, n: shop.insert([["x"]], ids=["x" * n])),
        ("max_name_bytes", 20, lambda shop, n: shop.query([["x" * n]])),
        ("max_transaction_items", 8, lambda shop, n: shop.insert([names(n)])),
        ("max_itemset_size", 4, lambda shop, n: shop.query([names(n)])),
        ("max_batch_itemsets", 10, lambda shop, n: next(shop.watch(itemsets(n, 1)).__enter__())),
        ("max_batch_subsets", 4, lambda shop, n: next(shop.watch(itemsets(n, 4)).__enter__())),
        ("max_results", 50, lambda shop, n: shop.mine(limit=n)),
        ("max_results", 2, lambda shop, n: shop.mine(min_count=1, max_size=n)),
        ("max_results", 1, lambda shop, n: shop.rules(min_count=1, max_size=n)),
    ],
)
def test_a_limit_is_exact_and_named_and_changes_nothing(strict, limit, most, call):
    with strict.connect() as client:
        shop = client.dataset("other")
        shop.delete(before=datetime.max.replace(tzinfo=UTC))
        shop.insert([names(8)])
        call(shop, most)
        before = shop.describe()
        with pytest.raises(cotally.LimitExceededError, match=limit):
            call(shop, most + 1)
        assert shop.describe() == before


def test_the_numbers_of_datasets_and_of_request_bytes_are_limited(strict):
    with pytest.raises(cotally.LimitExceededError, match="max_datasets"):
        strict.dataset("third").insert([["a"]])
    with pytest.raises(cotally.LimitExceededError, match="4096"):
        strict.dataset().delete(ids=range(5000))
    assert [each.name for each in strict.connect().datasets()] == ["other", "shop"]


def test_the_client_cuts_its_calls_to_the_servers_limits(strict):
    with strict.connect() as client:
        shop = client.dataset("other")
        before = shop.describe()
        after = shop.insert([names(8)] * 1000)
        assert (after.revision, after.inserted) == (before.revision + 1, 1000)
    with strict.connect() as client:
        asked = list(itertools.combinations(names(8), 4))
        counts = [verdict.count for verdict in client.dataset("other").query(asked)]
        assert len(counts) == len(asked)
        assert min(counts) == max(counts) >= 1000


def test_the_number_of_staged_loads_is_limited(strict):
    stage(strict, "first", 0, [])
    assert refused(stage, strict, "second", 0, []) == "OVERLOADED"
    commit(strict, strict.dataset(), "first", 1)
    stage(strict, "second", 0, [])


@pytest.mark.parametrize(
    ("method", "request_", "admitted"),
    [
        ("QueryBatch", pb.QueryBatchRequest(dataset="shop", itemsets=[{"items": ["item-1"]}]), 2),
        ("MineMIS", pb.MineMISRequest(dataset="shop", limit=1), 1),
        ("Watch", pb.WatchRequest(mine={"dataset": "shop", "limit": 1}), 1),
    ],
    ids=["calls", "searches", "watches"],
)
def test_calls_past_the_bound_are_turned_away_and_health_still_replies(
    strict, method, request_, admitted
):
    def attempt():
        reply = strict.call(method, request_)
        return reply if method == "QueryBatch" else next(reply)

    with ThreadPoolExecutor(40) as threads:
        with paused(strict.workers()):
            calls = as_completed([threads.submit(attempt) for _ in range(40)], timeout=90)
            for call in itertools.islice(calls, 40 - admitted):
                assert refused(call.result) == "OVERLOADED"
            assert strict.is_serving()
        assert [call.result().state.transactions for call in calls] == [60] * admitted


def test_data_past_the_memory_budget_is_refused_and_the_rest_goes_on(new_server):
    server = new_server("--memory-budget", "16M").start()
    shop, rows = server.dataset(), baskets(5000, items=1000, size=20)
    shop.insert(rows[:10])
    for part in range(20):
        stage(server, "load", part, rows)
    assert refused(commit, server, shop, "load", 20) == "NO_SPACE"
    assert len(stored(shop)) == 10

    with pytest.raises(cotally.NoSpaceError, match="memory_budget"):
        until(lambda: not shop.insert(rows))
    assert server.metric("memory_held_bytes") <= 1.25 * 16 * MIB
    assert shop.query([rows[0][:2]])[0].count > 1
    with pytest.raises(cotally.NoSpaceError, match="memory_budget"):
        shop.query(baskets(100, items=1000, size=16))
    assert shop.delete(rows[:1]).deleted == 1
    shop.drop()
    assert shop.insert(rows).transactions == 5000

    large = pb.QueryBatchRequest(dataset="shop", itemsets=[{"items": ["x" * 1000]}] * 1000)
    with ThreadPoolExecutor(2) as threads:
        with paused(server.workers()):
            calls = as_completed([threads.submit(server.call, "QueryBatch", large) for _ in "12"])
            assert refused(next(calls).result) == "OVERLOADED"
        assert len(next(calls).result().verdicts) == 1000


def _packed(row_names, sizes, items=None):
    rows = {"names": row_names, "sizes": {"width": 4, "data": np.array(sizes, "<u4").tobytes()}}
    return rows if items is None else rows | {"items": {"width": 1, "data": items}}


_PAST_THE_DEFAULTS = {
    "a long name": ("Insert", lambda: {"transactions": plain([["x" * 1025]])}),
    "a long row": ("Insert", lambda: {"transactions": plain([names(100_001)])}),
    "a large request": ("Insert", lambda: {"fingerprint": "x" * 64 * MIB}),
    "a row of one repeated item": (
        "Insert",
        lambda: {"packed": {"rows": _packed(b"a\xff", [60 * MIB], bytes(60 * MIB))}},
    ),
    "a large itemset": ("QueryBatch", lambda: {"itemsets": [{"items": names(17)}]}),
    "a huge itemset": ("QueryBatch", lambda: {"itemsets": [{"items": names(90_000)}]}),
    "many itemsets": ("QueryBatch", lambda: {"packed": _packed(b"", [0] * 10**7)}),
    "many subsets": ("QueryBatch", lambda: {"itemsets": [{"items": names(16)}] * 513}),
    "a large reply": (
        "QueryBatch",
        lambda: {"itemsets": [{"items": [f"{n:01000}" for n in range(16)]}], "subsets": True},
    ),
    "a huge basket": ("Suggest", lambda: {"baskets": [{"items": names(2000)}], "max_because": 2}),
    "many results": ("MineMIS", lambda: {"thresholds": {"min_count": 1}, "packed": True}),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """No process may take 1 GiB more than it starts with."""
    with Server(tmp_path_factory.mktemp("capped")) as server:
        wide = [[f"{item:01000}" for item in row] for row in itertools.combinations(range(16), 15)]
        server.dataset().insert([names(2000), *wide, *[[]] * 10_000])
        for process in server.processes():
            process.rlimit(psutil.RLIMIT_AS, [process.memory_info().vms + 2**30] * 2)
        yield server


@pytest.mark.parametrize("case", _PAST_THE_DEFAULTS)
def test_input_past_a_default_limit_is_refused_under_a_cap_on_memory(capped, case):
    method, fields = _PAST_THE_DEFAULTS[case]
    request = getattr(pb, f"{method}Request")(dataset="shop", **fields())
    before = capped.processes(), capped.dataset().describe()
    with pytest.raises(grpc.RpcError) as failure:
        deque(capped.call(method, request), maxlen=0)
    assert failure.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert reason(failure.value) == ("" if case == "a large request" else "LIMIT_EXCEEDED")
    assert (capped.processes(), capped.dataset().describe()) == before
