"""A shard that has missed a write, or can't be held, gives no answer."""

import pytest

import cotally
from tests.service.data import baskets, commit, refused, stage, stored
from tests.service.servers import until


def test_one_worker_dies_and_another_runs_out_of_memory_in_one_write(patched_server, tmp_path):
    server = patched_server("""
        @before("cotally_server.dataset.shards.Apply.run")
        def _(request, *_):
            if flag(f"fail {request.worker}").exists():
                flag(f"fail {request.worker}").unlink()
                raise MemoryError if request.worker else os._exit(1)
    """).start()
    shop = server.dataset()
    shop.insert([["a", n] for n in range(100)])
    for worker in range(2):
        (tmp_path / f"fail {worker}").touch()
    shop.insert([["a", n] for n in range(100)])
    assert shop.query([["a"]])[0].count == len(stored(shop)) == 200
    assert not list(tmp_path.glob("fail*"))


@pytest.mark.parametrize("fault", ["raise MemoryError", "os._exit(1)"])
def test_a_shard_that_cannot_fit_is_given_up_until_it_is_smaller(patched_server, fault):
    server = patched_server(
        f"""
        @before("cotally_server.trees.shard.Shard.write")
        def _(shard, added, *_):
            if added.rows.n > 500:
                {fault}
        """,
        workers=1,
    ).start()
    shop, other = server.dataset(), server.dataset("other")
    other.insert([["a"]])
    shop.insert(baskets(1000))
    with pytest.raises(cotally.NoSpaceError, match="'shop' doesn't fit"):
        until(lambda: not server.connect(timeout=90).dataset("shop").query([["item-0"]]))
    until(server.is_serving)
    assert server.metric("worker_rebuilds_total") <= 4
    assert stored(other) == [("a", None)]
    assert len(shop.export()) == 1000
    shop.set_window(100)
    assert len(stored(shop)) == 100


def test_no_shard_passes_its_limit_whatever_the_others_hold(patched_server):
    server = patched_server("""
        from cotally_server import limits
        limits.SHARD_OCCURRENCES = 1000
    """).start()
    shop = server.dataset()
    with pytest.raises(cotally.LimitExceededError, match="1,000 item occurrences a worker"):
        shop.insert([["a", "b"]] * 600)  # equal rows go to one worker
    shop.insert(baskets(300))
    server.restart(workers=1)
    with pytest.raises(cotally.LimitExceededError, match="would have 1,500 of 'shop'"):
        shop.query([["item-0"]])
    shop.set_window(200)
    assert len(stored(shop)) == 200


def test_a_load_keeps_its_parts_when_its_commit_is_told_to_try_again(patched_server, tmp_path):
    server = patched_server("""
        from cotally_server.errors import OverloadedError

        @before("cotally_server.writes.edit.Edit.add")
        def _(*_):
            if flag("busy").exists():
                raise OverloadedError("Other calls have the rest.")
    """).start()
    shop = server.dataset()
    stage(server, "load", 0, [["a"]])
    (tmp_path / "busy").touch()
    assert refused(commit, server, shop, "load", 1) == "OVERLOADED"
    (tmp_path / "busy").unlink()
    commit(server, shop, "load", 1)
    assert stored(shop) == [("a", None)]
