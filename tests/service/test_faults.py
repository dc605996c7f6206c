"""Lost workers, a full disk, stops, and calls that nobody waits for any more."""

import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import cotally
from cotally.v1 import service_pb2 as pb
from tests.conftest import unavailable
from tests.service.data import LONG_CALLS, add_dense, baskets, commit, plain, refused, stage, stored
from tests.service.servers import SERVE, cores_in_use, is_running, kill, paused, until

_PAIR = {"itemsets": [{"items": ["item-0", "item-1"]}]}


@pytest.fixture(scope="module")
def dense(server):
    yield add_dense(server)
    server.dataset("dense").drop()


def test_a_killed_worker_is_rebuilt_and_health_says_so_meanwhile(server, shop):
    shop.insert(baskets(500))
    before, rebuilds, old = stored(shop), server.metric("worker_rebuilds_total"), server.workers()
    with shop.watch(min_count=1, max_size=1) as live:
        kill(old[:1])
        with paused(until(lambda: set(server.workers()) - set(old))):
            until(lambda: not server.is_serving())
            query = pb.QueryBatchRequest(dataset=shop.name, **_PAIR)
            with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
                server.call("QueryBatch", query, timeout=0.3)
        until(server.is_serving)
        assert stored(shop) == before
        revision = shop.insert([["new"]]).revision
        next(update for update in live if update.revision == revision)
        assert ["new"] in [list(row.items) for row in live.current]
    assert server.metric("worker_rebuilds_total") == rebuilds + 1


def test_losing_a_worker_that_is_being_rebuilt_leaves_no_other_empty(server, shop):
    shop.insert(baskets(500))
    before, old = stored(shop), server.workers()
    with paused(server.processes()[:1]):  # so that it finds both gone at once
        kill(old)
        until(lambda: not any(map(is_running, old)))
    until(lambda: len(set(server.workers()) - set(old)) == 2)
    kill(server.workers()[:1])
    assert stored(shop) == before


def test_a_full_disk_fails_a_write_whole_and_reads_go_on(new_server):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        unavailable("no mount namespace can be made for a small disk")
    mount = 'mount -t tmpfs -o size=2m small "$COTALLY_DATA_DIR" && exec "$@"'
    server = new_server(command=[*unshare, "sh", "-c", mount, "-", *SERVE])
    server.data_dir.mkdir(parents=True)
    shop = server.start().dataset()
    disk = f"/proc/{server.process.pid}/root{server.data_dir}"
    shop.insert(baskets(100))
    before, large = stored(shop), [[f"{number:01000}"] for number in range(3000)]

    def has_room_again():
        return until(lambda: shutil.disk_usage(disk).free > 2**20)

    stage(server, "load", 0, large[:1000])
    assert refused(stage, server, "load", 1, large) == "NO_SPACE"
    assert refused(commit, server, shop, "load", 1) == "LOAD_INCOMPLETE"
    assert has_room_again()
    with pytest.raises(cotally.NoSpaceError, match="disk"):
        shop.insert(large)
    assert has_room_again()
    assert stored(shop) == before
    until(server.is_serving)
    assert shop.insert([["fits"]]).revision == 2
    assert stored(shop) == [*before, ("fits", None)]


def test_sigterm_finishes_the_calls_in_progress_and_takes_no_more(new_server):
    server = new_server().start()
    server.dataset().insert([["a"]])
    watch = server.call("Watch", pb.WatchRequest(query={"dataset": "shop", **_PAIR}))
    next(watch)
    processes = server.processes()
    with ThreadPoolExecutor(1) as threads:
        with paused(server.workers()):
            insert = pb.InsertRequest(dataset="shop", transactions=plain([["b"]]))
            writing = threads.submit(server.call, "Insert", insert)
            until(lambda: len(server.dataset().export()) == 2)  # committed, and not yet applied
            for process in processes:  # as a supervisor signals a whole group
                process.terminate()
            until(lambda: server.events("draining"))
            with pytest.raises(cotally.UnavailableError):
                until(lambda: not server.connect(timeout=1).dataset("shop").export())
        assert writing.result().state.revision == 2
    assert refused(list, watch) == "UNAVAILABLE"
    assert server.process.wait(90) == 0
    assert not any(map(is_running, processes))


def test_a_stop_does_not_wait_for_a_health_watch(new_server):
    server = new_server("--drain-seconds", 3600, workers=1).start()
    watch = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
    serving = next(watch)
    assert server.stop() == 0
    assert (serving.status, next(watch).status) == (serving.SERVING, serving.NOT_SERVING)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_no_busy_worker_outlives_the_server(new_server, number):
    server = add_dense(new_server("--drain-seconds", 0.1).start())
    search, children = server.call("Discover", LONG_CALLS["Discover"]), server.children()
    until(lambda: cores_in_use(server.processes()) > 0.2)
    server.stop(number)
    until(lambda: not any(map(is_running, children)), seconds=20)
    with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        list(search)


@pytest.mark.parametrize("method", LONG_CALLS)
def test_an_expired_call_stops_using_the_cpu(dense, method):
    with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
        list(dense.call(method, LONG_CALLS[method], timeout=1))
    until(lambda: cores_in_use(dense.processes()) < 0.1, seconds=5)
    assert dense.metric("memory_reserved_bytes") == 0


def test_a_cancelled_call_stops_using_the_cpu(dense):
    watch = dense.call("Watch", pb.WatchRequest(mine=LONG_CALLS["MineMIS"]))
    until(lambda: cores_in_use(dense.processes()) > 0.2)
    assert dense.dataset("dense").query([["item-0", "item-1"]])[0].count > 0
    assert watch.cancel()
    until(lambda: cores_in_use(dense.processes()) < 0.1, seconds=5)


def test_a_watcher_that_does_not_read_holds_up_no_writer(server, shop):
    shop.insert([])
    request = pb.WatchRequest(mine={"dataset": shop.name, "thresholds": {"min_count": 1}})
    watch = server.call("Watch", request)
    next(watch)
    for turn in range(30):  # far more than gRPC buffers
        latest = shop.insert([[f"{turn}/{number:01000}"] for number in range(1000)])
    entered = 0
    for message in watch:
        entered += len(message.itemsets)
        if message.complete and message.state.revision == latest.revision:
            break
    watch.cancel()
    assert entered == 30_000
    shop.drop()
