"""A server on PostgreSQL against one on SQLite. Both are durable, and on this machine's disk."""

import uuid

import pytest

from benchmarks import generated
from benchmarks.timing import timed
from tests.conftest import postgres  # noqa: F401


@pytest.fixture(scope="module")
def shared_client(serve, postgres):  # noqa: F811
    with serve(COTALLY_STORE=postgres.new_database()) as server:
        yield server.connect()


@pytest.fixture(scope="module")
def shops(shared_client, client):
    shops = [each.dataset(uuid.uuid4().hex) for each in (shared_client, client)]
    for shop in shops:
        shop.load(generated.retail_like(100_000))
    return shops


def test_a_current_small_read(race, shops):
    ours, peer = (lambda shop=shop: shop.query([["item 0", "item 1"]])[0].count for shop in shops)
    race(ours, {"SQLite": peer}, target=1 / 1.5, answer=int, rounds=2000, paired=True)


def test_a_durable_small_write(race, shops):
    rows = generated.as_lists(generated.retail_like(1000, seed=1))
    ours, peer = (
        lambda shop=shop, left=iter(rows): shop.insert([next(left)]).inserted  # noqa: B008
        for shop in shops
    )
    race(ours, {"SQLite": peer}, target=0.5, answer=int, rounds=len(rows), paired=True)


def test_a_bulk_load(race, shared_client, client):
    rows = generated.retail_like(1_000_000)

    def load(on):
        return on.dataset(uuid.uuid4().hex).load(rows).inserted

    peers = {"SQLite": lambda: load(client)}
    race(lambda: load(shared_client), peers, target=0.5, answer=int, rounds=3, paired=True)


def test_a_new_server_with_a_million_rows(race, serve, postgres):  # noqa: F811
    url = postgres.new_database()
    with serve(COTALLY_STORE=url) as first:
        first.dataset().load(generated.retail_like(1_000_000))

    def join():
        server = serve(COTALLY_STORE=url)
        answered = timed(lambda: server.start().dataset().query([["item 0", "item 1"]]))
        server.close()
        return answered

    race(join, rounds=3, limit_ms=5000)
