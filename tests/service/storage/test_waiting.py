"""No call waits on another's work. Here that work is held at a gate; the benchmarks time it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from tests.service.data import baskets, stored
from tests.service.servers import until

GATES = {
    "storing": "cotally_server.store.writable_ledger.WritableLedger.save_head",
    "indexing": "cotally_server.trees.shard.Shard.write",
}
ONE_AT_A_TIME = """
@before({!r})
def _(*_):
    if not flag("reached").exists():
        wait_at_the_gate()
"""


@contextmanager
def held(folder, call):
    """Gives the call's future, which can't be done before the block is."""
    (folder / "closed").touch()
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(call)
        try:
            until((folder / "reached").exists)
            yield future
            assert not future.done()
        finally:
            (folder / "closed").unlink()


@pytest.mark.parametrize("gate", GATES)
def test_a_long_write_holds_up_no_read_and_no_other_dataset(patched_server, tmp_path, gate):
    server = patched_server(ONE_AT_A_TIME.format(GATES[gate]), workers=1).start()
    shop, other = server.dataset(), server.dataset("other")
    shop.insert([["a"]])
    with held(tmp_path, lambda: shop.insert([["a", n] for n in range(5000)])) as load:
        answer = shop.query([["a"], ["7"]])
        assert (answer.revision, [each.count for each in answer]) == (1, [1, 0])
        other.insert([["b"]])
        assert stored(other) == [("b", None)]
    assert load.result().transactions == len(stored(shop)) == 5001


def test_a_long_read_holds_up_no_write_and_stays_at_its_revision(patched_server, tmp_path):
    gate = "cotally_server.dataset.shards.ShardKey.find"
    shop = patched_server(ONE_AT_A_TIME.format(gate), workers=1).start().dataset()
    shop.insert(rows := baskets(1000))
    before = [(row.items, row.count) for row in shop.mine(min_count=20)]
    with held(tmp_path, lambda: shop.mine(min_count=20)) as search:
        shop.delete(rows)
        for turn in range(3):  # which would take the freed ids, and which rebuild the shard
            shop.insert([[f"new {turn} {item}" for item in row] for row in rows])
        assert len(stored(shop)) == 3000
    assert [(row.items, row.count) for row in search.result()] == before


def test_a_read_outlasts_the_drop_of_its_dataset(patched_server, tmp_path):
    gate = "cotally_server.dataset.shards.ShardKey.find"
    server = patched_server(ONE_AT_A_TIME.format(gate), workers=1).start()
    server.dataset().insert([["a"]] * 3)
    with held(tmp_path, lambda: server.dataset().query([["a"]])) as query:
        server.dataset().drop()
    assert query.result()[0].count == 3
    until(lambda: server.metric("memory_held_bytes") == 0)


def test_idle_windows_cost_no_work(patched_server, tmp_path):
    server = patched_server("""
        @before("cotally_server.store.writable_ledger.WritableLedger.join")
        def _(*_):
            flag("looked").touch()
    """).start()
    for number in range(50):
        server.dataset(f"idle {number}").set_window(max_age=timedelta(days=1))
        server.dataset(f"idle {number}").insert([["a"]])

    def is_left_alone():
        (tmp_path / "looked").unlink(missing_ok=True)
        time.sleep(1)
        return not (tmp_path / "looked").exists()

    until(is_left_alone, seconds=20)
