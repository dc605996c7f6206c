"""A worker is replaced when it has stopped, and only then."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import cotally
from cotally.v1 import service_pb2 as pb
from tests.service.data import baskets, plain, stored
from tests.service.patches import DEAF, patched
from tests.service.servers import is_running, kill, paused, until

LONGER_THAN_A_WORKER_IS_GIVEN = 10


def test_a_stopped_worker_is_replaced_and_health_says_so_meanwhile(server, shop):
    shop.insert(baskets(500))
    before, old = stored(shop), server.workers()
    with paused(old[:1]), ThreadPoolExecutor(2) as threads:
        reading = threads.submit(shop.query, [["item-0"]])
        writing = threads.submit(shop.insert, [[f"new-{number}"] for number in range(20)])
        until(lambda: not server.is_serving())
        assert reading.result()[0].count == sum("item-0" in row for row in baskets(500))
        assert writing.result().revision == 2
        assert list(map(is_running, old)) == [False, True]
    assert stored(shop)[:-20] == before
    until(server.is_serving)  # health follows at the server's next patrol


def test_sigterm_ends_a_server_whose_call_waits_for_a_stopped_worker(new_server):
    server = new_server(workers=1).start()
    server.dataset().insert([["a"]])
    with paused(workers := server.workers()), ThreadPoolExecutor(1) as thread:
        insert = pb.InsertRequest(dataset="shop", transactions=plain([["b"]]))
        thread.submit(server.call, "Insert", insert)
        time.sleep(1)
        assert server.stop() == 0
        assert not is_running(workers[0])
    assert stored(server.start().dataset()) == [("a", None), ("b", None)]


def test_a_worker_too_busy_for_its_pulse_is_kept(new_server, tmp_path):
    server = new_server(workers=1, PYTHONPATH=patched(tmp_path, DEAF)).start()
    server.dataset().insert([["a"]])
    start = time.monotonic()
    assert len(server.dataset().mine(min_count=1)) == 1
    assert time.monotonic() - start > LONGER_THAN_A_WORKER_IS_GIVEN
    assert server.metric("worker_rebuilds_total") == 0


def test_workers_that_were_stopped_with_the_server_are_kept(server, shop):
    shop.insert([["a"]])
    front, *workers = server.processes()
    with paused(workers):
        with paused([front]):
            time.sleep(LONGER_THAN_A_WORKER_IS_GIVEN)
        time.sleep(1)
    assert stored(shop) == [("a", None)]
    assert server.workers() == workers


def test_running_out_of_files_loses_no_worker_and_no_call(new_server):
    server = new_server().start()
    shop = server.dataset()
    shop.insert(rows := baskets(500))
    before, (front, *workers) = stored(shop), server.processes()
    usual = front.rlimit(psutil.RLIMIT_NOFILE)
    assert usual[0] == usual[1]
    assert server.is_serving()

    def count(size):  # with a scope, so that the calls don't share one request
        return shop.query([rows[0][:size]], without=["absent"])[0].count

    expected = [count(size) for size in (1, 2, 3)] * 10
    front.rlimit(psutil.RLIMIT_NOFILE, (3, usual[1]))
    with ThreadPoolExecutor(30) as threads:
        with paused(workers):
            counts = threads.map(count, [1, 2, 3] * 10)
            time.sleep(1)
        assert list(counts) == expected
    assert server.workers() == workers

    kill(workers[:1])  # its successor has to wait for a file
    until(lambda: not server.is_serving())
    with pytest.raises(cotally.CotallyError):
        server.connect(timeout=1).datasets()
    front.rlimit(psutil.RLIMIT_NOFILE, usual)
    assert stored(server.connect().dataset("shop")) == before
    assert is_running(workers[1])
