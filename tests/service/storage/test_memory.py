"""Large loads and exports keep to the memory budget."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import cotally
from benchmarks import generated
from cotally.v1 import service_pb2 as pb
from tests.service.test_memory import BUDGET, outcome, read_all, resident, within_the_budget


@pytest.fixture
def server(new_server):
    server = new_server("--memory-budget", BUDGET).start()
    server.idle = resident(server.processes())
    return server


@pytest.mark.parametrize("millions", [3, 6])
def test_a_load_is_made_within_the_budget_or_refused(server, millions):
    shop, rows = (
        server.connect(timeout=600).dataset("shop"),
        generated.retail_like(millions * 10**6),
    )
    shop.insert([])
    with within_the_budget(server), suppress(cotally.NoSpaceError):
        shop.load(rows)
    assert shop.describe().transactions in ({3 * 10**6} if millions == 3 else {0, 6 * 10**6})


def test_eight_exports_of_two_million_names(server):
    for first in range(0, 2 * 10**6, 500_000):
        numbers = range(first, first + 500_000, 4)
        server.dataset().insert([[f"name {n + at}" for at in range(4)] for n in numbers])
    request = pb.ExportRequest(dataset="shop", packed=True)
    with within_the_budget(server), ThreadPoolExecutor(8) as threads:
        exports = [server.call("Export", request, timeout=600) for _ in range(8)]
        assert set(threads.map(outcome, [read_all] * 8, exports)) == {"OK"}
