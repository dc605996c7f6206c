"""The client against a real server."""

import asyncio
import inspect
import os
import random
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pandas as pd
import pytest

import cotally
from cotally._wire import batches, uploads
from cotally._wire.transport import Limits

rng = random.Random(7)
ROWS = [
    sorted({*rng.sample("abcdefgh", rng.randint(0, 4)), *("xyz" if rng.random() < 0.2 else "")})
    for _ in range(300)
]


def counts(rows, least):
    every = Counter(s for row in rows for n in range(len(row)) for s in combinations(row, n + 1))
    return {itemset: count for itemset, count in every.items() if count >= least}


@pytest.fixture
def stocked(shop):
    shop.insert(ROWS)
    return shop


def test_transactions_come_back_as_they_went_in(shop, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 1000)
    ids = [f"order {n}" if n % 3 else None for n in range(len(ROWS))]
    times = [datetime(1969, 12, 1, tzinfo=UTC) + timedelta(days=n) for n in range(len(ROWS))]
    written = shop.insert(ROWS, ids, times, request_id=shop.name)
    assert (written.inserted, written.revision) == (len(ROWS), 1)
    assert shop.insert(ROWS, ids, times, request_id=shop.name) == written
    with pytest.raises(cotally.RequestIdReusedError):
        shop.insert(ROWS[::-1], ids, times, request_id=shop.name)

    exported = shop.export()
    assert list(exported) == list(map(cotally.Transaction, map(tuple, ROWS), ids, times))
    assert [row for part in shop.export_in_parts() for row in part] == list(exported)
    assert exported.to_polars().to_dicts() == exported.to_arrow().to_pylist()
    assert exported.to_pandas()["time"].tolist() == exported.to_polars()["time"].to_list() == times


def test_deletes_and_windows(client, shop):
    day = [datetime(2025, 3, n, tzinfo=UTC) for n in range(1, 9)]
    shop.insert([[1]] * 4 + [["b"], ["c"], ["d"], ["e"]], range(8), day)
    assert shop.delete([["1"]]).deleted == 1
    assert shop.delete([[1]], limit=None).deleted == 3
    assert shop.delete(ids=[7, 99]).deleted == 1
    assert shop.delete(before=day[5]).deleted == 1
    assert shop.set_window(max_transactions=1, max_age=timedelta(days=36500)).expired == 1
    described = shop.describe()
    assert (described.transactions, described.revision, described.matching) == (1, 6, "exact")
    assert (described.max_transactions, described.max_age) == (1, timedelta(days=36500))
    assert shop.name in [dataset.name for dataset in client.datasets()]
    assert shop.drop().uid == described.uid
    with pytest.raises(cotally.DatasetNotFoundError):
        shop.describe()


@pytest.mark.parametrize(
    "write",
    [
        lambda shop: shop.delete(),
        lambda shop: shop.delete([["a"]], ids=["1"]),
        lambda shop: shop.delete(ids="order-1"),
        lambda shop: shop.delete([["a"]], limit=0),
        lambda shop: shop.insert([["a"], ["b"]], ids=["1"]),
        lambda shop: shop.insert([["a"], [""]]),
        lambda shop: shop.set_window(max_transactions=0),
        lambda shop: shop.set_window(max_age="a week"),
        lambda shop: shop.load("orders.csv", item_colum="item"),
    ],
)
def test_a_bad_write_changes_nothing(stocked, write):
    with pytest.raises(cotally.InvalidArgumentError):
        write(stocked)
    assert stocked.describe().revision == 1


def test_a_load_counts_nothing_twice(shop):
    def lines(**orders):
        return pd.DataFrame({"order": list(orders), "item": list(orders.values())})

    heard = []
    loaded = shop.load(lines(a="Tea", b="tea"), progress=lambda *sent: heard.append(sent))
    assert (loaded.inserted, loaded.report.transactions, heard) == (2, 2, [(2, 2)])
    assert shop.load(lines(a="Tea", b="tea")).already_loaded
    assert shop.load(lines(a="Tea", b="tea"), again=True).skipped == 2
    with pytest.raises(cotally.IdConflictError, match=r"--replace.*--id-prefix"):
        shop.load(lines(a="jam"))
    assert shop.load(lines(a="jam"), id_prefix="other-").inserted == 1
    assert shop.load(cotally.reading.read(lines(a="jam")), replace=True).replaced == 1
    assert [(row.item, row.count) for row in shop.items()] == [("jam", 2), ("Tea", 1)]


def test_reads_agree_with_the_definitions(stocked):
    frequent, every = counts(ROWS, 5), counts(ROWS, 1)
    assert {row.items: row.count for row in stocked.mine(min_count=5)} == frequent
    assert sum(map(len, stocked.mine_in_parts(min_count=5))) == len(frequent)
    assert [row.count for row in stocked.query(frequent, counts_only=True)] == [*frequent.values()]
    scoped = stocked.mine(min_count=5, within=["a"], without=["b"])
    in_scope = [row for row in ROWS if "a" in row and "b" not in row]
    assert {row.items: row.count for row in scoped} == counts(in_scope, 5)

    rules = stocked.rules(min_count=5, min_confidence=0.3)
    assert list(rules) == [
        r for p in stocked.rules_in_parts(min_count=5, min_confidence=0.3) for r in p
    ]
    for rule in rules:
        both = every[tuple(sorted(rule.antecedent + rule.consequent))]
        assert rule.confidence == pytest.approx(both / every[rule.antecedent])

    assert {row.items for row in stocked.discover()} == set(combinations("xyz", 2))
    assert {(row.item, row.because) for row in stocked.suggest(["x"], real_only=True)} == {
        ("y", ("x",)),
        ("z", ("x",)),
    }
    (verdict,) = stocked.query([["x", "x", "a", "y"]])
    assert verdict.weakest_split == (("x", "y"), ("a",))


@pytest.mark.parametrize("options", [{}, {"correction": "bonferroni"}, {"subsets": True}])
def test_a_list_asked_in_parts_has_the_same_answer(stocked, options, monkeypatch):
    itemsets = [*filter(None, ROWS[:60]), ["typo"], ["a", "b"], ["b", "a", "b"]]
    whole = stocked.query(itemsets, **options)
    monkeypatch.setattr(batches, "REPLY_ROWS", 7)
    monkeypatch.setattr(stocked._inner._transport, "_limits", Limits(9, 64, 60, 9))
    parted = stocked.query(itemsets, **options)
    assert list(parted) == list(whole)
    assert Counter(parted.subsets or ()) == Counter(whole.subsets or ())
    assert (parted.revision, parted.unknown_items) == (1, ("typo",))


def test_lists_past_the_servers_limits(stocked, monkeypatch):
    assert len(stocked.query([["a", "b"]] * 45_000)) == 45_000
    assert len(stocked.query([["a", *range(n, n + 15)] for n in range(600)])) == 600
    assert list(stocked.query([])) == list(stocked.suggest_many([])) == []
    whole = stocked.suggest_many([["x"], ["a"], ["y", "z"]] * 3)
    monkeypatch.setattr(batches, "REPLY_ROWS", 20)
    assert list(stocked.suggest_many([["x"], ["a"], ["y", "z"]] * 3)) == list(whole)


@pytest.mark.parametrize("counts_only", [False, True])
def test_watched_itemsets_follow_a_fresh_query(stocked, counts_only):
    itemsets = [["y", "x"], ["new", "a"], ["b"], ["y", "x"]]
    with stocked.watch(itemsets=itemsets, counts_only=counts_only) as live:
        for rows in ([["new", "a"]] * 9, [["x"]]):
            revision = stocked.insert(rows).revision
            next(update for update in live if update.revision == revision)
            fresh = stocked.query(itemsets, counts_only=counts_only).to_pandas()
            pd.testing.assert_frame_equal(live.current.to_pandas()[list(fresh)], fresh)


def test_a_watch_outlives_a_restart(tmp_path):
    with cotally.local(1, tmp_path) as first:
        first.dataset("shop").insert(ROWS)
        client = cotally.connect(first.address, first.token)
        shop = client.dataset("shop")
        live = shop.watch(min_count=5)
        next(live)
    command = [sys.executable, "-m", "cotally_server", "--listen", client.address, "--workers", "1"]
    command += ["--data-dir", tmp_path, "--exit-with-stdin"]
    token = {"COTALLY_TOKEN": client.token}
    with subprocess.Popen(command, env=os.environ | token, stdin=subprocess.PIPE), client:
        shop.insert([["new"]] * 5)  # retried until the server is back
        assert [row.items for row in next(live).entered] == [("new",)]
        assert list(live.current) == list(shop.mine(min_count=5, limit=10_000))


def test_the_two_clients_have_the_same_methods():
    def methods(kind):
        public = (name for name in dir(kind) if not name.startswith("_"))
        members = {name: getattr(kind, name) for name in public}
        return {n: callable(m) and [*inspect.signature(m).parameters] for n, m in members.items()}

    for name in ("Client", "Dataset", "Watch"):
        assert methods(getattr(cotally, name)) == methods(getattr(cotally.aio, name))


def test_asyncio(client, shop):
    async def main():
        async with cotally.aio.connect(client.address, client.token) as connection:
            same = connection.dataset(shop.name)
            with pytest.raises(cotally.DatasetNotFoundError):
                await same.mine(min_count=1)
            await asyncio.gather(*(same.insert(ROWS[n::4]) for n in range(4)))
            baskets = [["x"], ["a"], ["y", "z"]] * 1500
            assert list(await same.suggest_many(baskets)) == list(shop.suggest_many(baskets))
            mined = await same.mine(min_count=5)
            assert {row.items: row.count for row in mined} == counts(ROWS, 5)
            assert [r async for p in same.mine_in_parts(min_count=5) for r in p] == list(mined)
            # The blocking client works under a running loop too, as in a notebook.
            assert [r for p in shop.mine_in_parts(min_count=5) for r in p] == list(mined)

            async with same.watch(min_count=5) as live:
                await anext(live)
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(anext(live), 0.05)
                await same.insert([["new"]] * 5)
                assert [row.items for row in (await anext(live)).entered] == [("new",)]
                asyncio.get_running_loop().call_later(0.05, live.close)
                assert [update async for update in live] == []

    asyncio.run(main())


@pytest.mark.parametrize("row", [[""], [], ["x" * 2000], list(range(17))])
def test_an_error_in_a_batch_names_the_row(stocked, row, monkeypatch):
    monkeypatch.setattr(batches, "REPLY_ROWS", 7)
    with pytest.raises(cotally.CotallyError, match=r"^itemsets\[10\]: "):
        stocked.query([["a", "b"]] * 10 + [row, ["c"]])


def test_an_error_in_a_write_or_in_baskets_names_the_row(stocked, monkeypatch):
    monkeypatch.setattr(batches, "REPLY_ROWS", 20)
    for call, name in ((stocked.insert, "rows"), (stocked.suggest_many, "baskets")):
        with pytest.raises(cotally.InvalidArgumentError, match=rf"^{name}\[5\]: An item"):
            call([["a"]] * 5 + [["b", ""], ["c"]])
