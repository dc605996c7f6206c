"""What one server promises holds across several."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest

import cotally
from cotally.v1 import service_pb2 as pb
from tests.service.data import baskets, commit, refused, stage, stored
from tests.service.history import History
from tests.service.postgres import PASSWORD, Link, sql
from tests.service.replicas.conftest import start_all
from tests.service.servers import TOKEN, Server, paused, until

PAIR = {"itemsets": [{"items": ["a", "b"]}]}


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.new_database()


@pytest.fixture(scope="module")
def link(postgres):
    with closing(Link(postgres)) as link:
        yield link


@pytest.fixture(scope="module")
def servers(tmp_path_factory, database, link):
    """The second has two workers, and can be cut off."""
    with ExitStack() as stack:
        servers = [
            Server(tmp_path_factory.mktemp("replica"), workers=workers, COTALLY_STORE=url)
            for workers, url in ((1, database), (2, link.url(database)))
        ]
        for server in servers:
            stack.callback(server.close)
        yield start_all(servers)


@pytest.fixture
def shops(servers, request):
    """One dataset, through each server."""
    return [server.dataset(request.node.name) for server in servers]


class InTurn:
    """A dataset whose every call goes to the next server."""

    def __init__(self, datasets):
        self._datasets = itertools.cycle(datasets)

    def __getattr__(self, name):
        return getattr(next(self._datasets), name)


def test_each_answer_reflects_every_write_made_anywhere(shops):
    with History(InTurn(shops), seed=0, writers=4, readers=3) as history:
        history.advance(300)
    assert stored(shops[0]) == stored(shops[1])


def test_details_names_and_drops_are_followed(servers, shops):
    one, two = shops
    one.insert([["Tea"]], customers=["ann"], attributes=[{"Land": "FR"}], matching="folded")
    two.insert([["TEA", "milk"]], customers=["ann"], attributes=[{"land": "de", "total": 2}])
    assert one.query([["tea"]], where={"land": "DE"})[0].count == 1
    assert one.delete(customers=["ann"]).deleted == 2
    two.insert([["tEa"]], attributes=[{"total": "high"}])
    assert [(row.items, row.attributes) for row in one.export()] == [(("tEa",), {"total": "high"})]
    dropped = two.drop()
    assert one.name not in [each.name for each in servers[0].client.datasets()]
    with pytest.raises(cotally.DatasetNotFoundError):
        one.describe()
    assert one.insert([["a"]]).uid == two.describe().uid != dropped.uid


def test_a_snapshot_keeps_its_names_when_another_server_reuses_their_ids(shops):
    one, two = shops
    ids = [f"{number:0200}" for number in range(60_000)]
    one.insert([[f"old {number % 999}"] for number in range(len(ids))], ids)
    parts = two.export_in_parts()
    first = next(parts)
    assert len(first) < len(ids)
    one.delete(ids=ids[::999])  # so that the name is free there, and not yet here
    one.insert([["new"]])
    assert [row.count for row in two.query([["new"], ["old 0"]])] == [1, 0]
    exported = [row.items for part in (first, *parts) for row in part]
    assert exported == [(f"old {number % 999}",) for number in range(len(ids))]


def test_a_request_id_counts_once_wherever_it_is_retried(shops):
    with ThreadPoolExecutor(8) as threads:
        replies = threads.map(lambda shop: shop.insert([["a"]], request_id="id\0one"), shops * 4)
        assert len(set(replies)) == 1
    with pytest.raises(cotally.RequestIdReusedError):
        shops[1].insert([["b"]], request_id="id\0one")
    assert stored(shops[0]) == [("a", None)]


def test_a_failed_write_spares_those_that_share_its_commit(shops):
    def write(number):
        try:
            return (
                shops[0]
                .insert([[number]] * 2, ids=[number, f"{number}{number % 2 * 'x'}"])
                .inserted
            )
        except cotally.InvalidArgumentError:
            return 0

    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(write, range(60))) == [0, 2] * 30
    assert len(stored(shops[0])) == len(stored(shops[1])) == 60


def test_a_window_expires_once(shops):
    shops[0].set_window(max_age=timedelta(hours=1))
    nearly_out = datetime.now(UTC) - timedelta(hours=1, seconds=-3)
    written = shops[1].insert([["a"], ["b"]], times=[nearly_out, None])
    until(lambda: shops[0].describe().transactions == 1)
    time.sleep(1)
    assert [shop.describe().revision for shop in shops] == [written.revision + 1] * 2


def test_a_loads_parts_may_go_to_any_server(servers, shops):
    for part, server in enumerate(servers * 2):
        stage(server, "spread", part, [[f"{part}"]])
    assert commit(servers[0], shops[0], "spread", 4).inserted == 4
    assert stored(shops[1]) == [(f"{part}", None) for part in range(4)]
    assert refused(commit, servers[1], shops[1], "spread", 4) == "LOAD_INCOMPLETE"


@pytest.mark.parametrize("first", [1, 150_000], ids=["read anew", "in pieces of the log"])
def test_a_large_write_is_followed(shops, first):
    one, two = shops
    rows = baskets(100, items=50, size=12) * 1500
    one.insert(rows[:first])
    with two.watch([["item-0"]]) as live:
        revision = one.insert(rows).revision
        next(update for update in live if update.revision == revision)
        assert live.current[0].count == sum("item-0" in row for row in rows[:first] + rows)


def test_the_log_is_bounded_and_a_server_that_falls_off_it_reloads(servers, shops, database):
    one, two = shops
    one.insert(rows := baskets(50))
    assert len(stored(two)) == 50
    with paused(servers[1].processes()[:1]):
        for row in random.Random(0).sample(rows, 10):
            one.delete([row])
            one.insert([[f"new {row}"]])
        sql(database, "UPDATE log SET written = written - interval '1 minute'")
        until(lambda: not sql(database, "SELECT 1 FROM log"))
        one.insert([["last"]])
    assert stored(two) == stored(one)
    assert two.insert([["more"]]).revision == one.describe().revision == 23


def test_a_server_that_is_cut_off_answers_only_those_who_allow_stale(servers, shops, link):
    (one, two), cut_off = shops, servers[1]
    one.insert([["a", "b"]])
    watch = cut_off.call("Watch", pb.WatchRequest(query={"dataset": one.name, **PAIR}))
    next(watch)
    with link.cut():
        one.insert([["a", "b"]])
        request = pb.QueryBatchRequest(dataset=one.name, **PAIR)
        assert refused(cut_off.call, "QueryBatch", request) == "UNAVAILABLE"
        stale = cut_off.client.dataset(one.name, allow_stale=True).query([["a", "b"]])
        assert (stale.revision, stale[0].count) == (1, 1)
        assert refused(list, watch) == "UNAVAILABLE"
        until(lambda: not cut_off.is_serving())
    until(cut_off.is_serving)
    assert two.query([["a", "b"]])[0].count == 2
    assert PASSWORD not in cut_off.log


def test_a_watch_resumes_on_another_server(servers, shops, replica):
    doomed = replica().start()
    shops[0].insert([["a"]])
    both = cotally.connect([doomed.address, servers[0].address], TOKEN)
    with both, both.dataset(shops[0].name).watch([["a"]]) as live:
        doomed.stop()
        revision = shops[1].insert([["a"]]).revision
        next(update for update in live if update.revision == revision)
        assert live.current[0].count == 2


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://cotally:{0}x@127.0.0.1:{1}/postgres", "password authentication failed"),
        ("postgresql://cotally:{0}%zz@127.0.0.1:{1}/postgres", "percent-encoding"),
        ("postgresql://cotally:x@{0}@127.0.0.1:{1}/postgres", "as %40"),
        ("mysql://cotally:{0}@127.0.0.1:{1}/postgres", "starts with postgresql://"),
    ],
)
def test_a_wrong_address_is_refused_without_its_password(replica, postgres, url, message):
    server = replica(url=url.format(PASSWORD, postgres.port))
    assert message in server.refusal()
    assert PASSWORD not in server.log
