"""Tests that need a cluster. `test_ray.py` runs them, in a namespace that has only loopback."""

import signal

import pytest

from tests.service.data import LONG_CALLS, add_dense, baskets, stored
from tests.service.history import History
from tests.service.patches import DEAF, patched
from tests.service.servers import cores_in_use, is_running, kill, paused, until


def all_actors(cluster):
    return [actor for node in cluster.nodes for actor in cluster.actors(node)]


@pytest.fixture(autouse=True)
def no_actor_is_left(cluster):
    yield
    until(lambda: not all_actors(cluster))


def test_actors_are_spread_and_a_lost_one_or_a_lost_node_loses_nothing(cluster):
    with cluster.server(workers=4) as server:
        assert [len(cluster.actors(node)) for node in cluster.nodes] == [2, 2]
        assert not server.workers()
        with History(server.dataset(), seed=0) as history:
            history.advance(30)
            cluster.kill(cluster.nodes[1])
            history.advance(30)
            kill(all_actors(cluster)[:1])
            history.advance(30)
        assert server.metric("worker_rebuilds_total") >= 3
        assert server.stop() == 0
    cluster.add_node()


def test_a_call_ends_when_its_node_goes_silent(cluster):
    """A stopped process closes no connection, like a machine that has lost power."""
    node = cluster.nodes[1]
    with cluster.server() as server:
        shop = server.dataset()
        shop.insert(rows := baskets(100))
        count = shop.query(rows[:1])[0].count
        with cluster.silenced(node):
            assert shop.query(rows[:1])[0].count == count
        assert server.metric("worker_rebuilds_total") == 1
    cluster.kill(node)
    cluster.add_node()


def test_a_stopped_actor_is_replaced(cluster):
    with cluster.server() as server:
        shop = server.dataset()
        shop.insert(baskets(100))
        before = stored(shop)
        with paused(stopped := all_actors(cluster)[:1]):
            assert stored(shop) == before
            until(lambda: not is_running(stopped[0]))
        assert len(server.events("a worker shows no sign of life")) == 1
        assert server.metric("worker_rebuilds_total") == 1


def test_an_actor_too_busy_for_its_pulse_is_kept(cluster, tmp_path):
    node = cluster.add_node(PYTHONPATH=patched(tmp_path, DEAF))
    with cluster.server(workers=3) as server:
        server.dataset().insert([["a"]])
        assert len(server.dataset().mine(min_count=1)) == 1
        assert server.metric("worker_rebuilds_total") == 0
    cluster.kill(node)


def test_a_busy_actor_stops_for_a_cancelled_call_and_ends_with_a_killed_server(cluster):
    with cluster.server(workers=1) as server:
        add_dense(server).dataset().insert(baskets(100))
        before, actors = stored(server.dataset()), all_actors(cluster)

        def keep_busy():
            search = server.call("Discover", LONG_CALLS["Discover"])
            until(lambda: cores_in_use(actors) > 0.2)
            return search

        keep_busy().cancel()
        until(lambda: cores_in_use(actors) < 0.1, seconds=10)
        search = keep_busy()
        server.stop(signal.SIGKILL)
        until(lambda: search.done() and not any(map(is_running, actors)))
        assert stored(server.start().dataset()) == before


@pytest.mark.parametrize("token", [None, "0" * 64], ids=["missing", "wrong"])
def test_the_clusters_token_is_needed(cluster, token):
    assert "token" in cluster.server(RAY_AUTH_TOKEN=token).refusal().lower()


def test_a_node_without_cotally_is_named_as_the_cause(cluster, tmp_path):
    (tmp_path / "cotally_server.py").write_text("raise ImportError('cotally is not installed')")
    node = cluster.add_node(PYTHONPATH=str(tmp_path))
    server = cluster.server(workers=3)
    assert "A worker ended" in server.refusal()
    assert "cotally is not installed" in server.events("a Ray actor failed")[0]["cause"]
    cluster.kill(node)
