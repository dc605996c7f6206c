"""Whatever is asked, all the processes together stay near the memory budget."""

import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import grpc
import pytest

import cotally
from benchmarks import generated
from cotally.v1 import service_pb2 as pb
from tests.public_data import fimi_rows
from tests.service.data import baskets
from tests.service.patches import LEAKING, patched
from tests.service.servers import Server, reason, resident, until

MIB = 2**20
BUDGET = 1024 * MIB
REFUSALS = {"NO_SPACE", "OVERLOADED"}


@pytest.fixture(scope="module")
def chess(tmp_path_factory, shared):
    with Server(tmp_path_factory.mktemp("chess"), "--memory-budget", BUDGET) as server:
        server.idle = resident(server.processes())
        server.dataset("chess").insert(fimi_rows(shared, "chess"))
        yield server


@contextmanager
def within_the_budget(server, budget=BUDGET):
    processes, over = server.processes(), threading.Event()

    def peak():
        most = 0
        while not over.wait(0.005):
            most = max(most, resident(processes))
        return most - server.idle

    with ThreadPoolExecutor(1) as thread:
        sampling = thread.submit(peak)
        try:
            yield
        finally:
            over.set()
    assert sampling.result() <= 1.25 * budget
    assert server.processes() == processes
    until(lambda: not server.metric("memory_reserved_bytes"))


def outcome(read, call):
    try:
        read(call)
    except grpc.RpcError as error:
        return reason(error) or error.code().name
    return "OK"


def read_all(call):
    deque(call, maxlen=0)


def first_update(watch):
    return next(message for message in watch if message.complete)


def mining(min_support=None, **fields):
    thresholds = min_support and {"min_support": min_support}
    return {"dataset": "chess", "thresholds": thresholds, "packed": True, **fields}


@pytest.mark.parametrize(
    ("fields", "at_once"),
    [(mining(0.5), 1), (mining(0.5), 12), (mining(0.5, kind="KIND_CLOSED"), 12)],
    ids=["in turn", "at once", "closed"],
)
def test_twelve_large_watches(chess, fields, at_once):
    watches = []

    def watch(_):
        watches.append(call := chess.call("Watch", pb.WatchRequest(mine=fields), timeout=240))
        return outcome(first_update, call)

    with within_the_budget(chess), ThreadPoolExecutor(at_once) as threads:
        outcomes = set(threads.map(watch, range(12)))
        chess.dataset("chess").insert([["1", "3"]])
        for call in watches:
            outcome(first_update, call)
            call.cancel()
    assert outcomes - REFUSALS == {"OK"}
    until(lambda: chess.metric("memory_held_bytes") < BUDGET / 16)


@pytest.mark.parametrize(
    ("method", "fields", "calls"),
    [
        ("MineMIS", mining(limit=10**6), 16),
        ("MineMIS", mining(0.42), 16),
        ("MineRules", mining(0.5, limit=10**7, filter={"keep_redundant": True}), 1),
        ("MineRules", mining(0.6), 16),
        ("Discover", {"dataset": "chess", "k": 10**7, "packed": True}, 2),
    ],
)
def test_large_searches(chess, method, fields, calls):
    """Some would go on for minutes. They must keep to the budget for as long as they do."""
    request = getattr(pb, f"{method}Request")(**fields)
    with within_the_budget(chess), ThreadPoolExecutor(calls) as threads:
        started = [chess.call(method, request, timeout=8) for _ in range(calls)]
        outcomes = list(threads.map(outcome, [read_all] * calls, started))
    assert set(outcomes) <= {"OK", "DEADLINE_EXCEEDED", *REFUSALS}


def test_a_result_is_given_if_it_fits_and_refused_for_good_if_it_never_could(chess):
    with within_the_budget(chess):
        assert len(chess.dataset("chess").mine(limit=10**6)) == 10**6
        for method, request in [
            ("MineMIS", pb.MineMISRequest(**mining(limit=10**7))),
            ("Watch", pb.WatchRequest(mine=mining(0.4))),
        ]:
            assert outcome(read_all, chess.call(method, request)) == "NO_SPACE"


def test_a_delete_that_rebuilds_a_full_server_keeps_to_the_budget(new_server):
    server = new_server("--memory-budget", BUDGET // 2).start()
    server.idle, shop = resident(server.processes()), server.dataset()
    with within_the_budget(server, BUDGET // 2):
        with suppress(cotally.NoSpaceError):
            for seed in count():
                rows = shop.load(generated.retail_like(50_000, seed)).transactions
        assert server.metric("memory_held_bytes") > BUDGET // 2 * 0.6
        kept = rows * 65 // 100  # nearly the most that a delete's rebuild can have to copy
        assert shop.set_window(max_transactions=kept).expired == rows - kept


def test_a_call_is_ended_if_memory_runs_out_that_no_estimate_knew_of(new_server, tmp_path):
    server = new_server("--memory-budget", "128M", PYTHONPATH=patched(tmp_path, LEAKING)).start()
    server.dataset().insert([["a"]])
    with pytest.raises(cotally.NoSpaceError, match="ran out during this call"):
        server.dataset().mine(min_count=1)
    assert server.dataset().query([["a"]])[0].count == 1


def unread_stream(server):
    server.dataset().insert(baskets(3, items=22, size=22))
    request = pb.MineMISRequest(dataset="shop", thresholds={"min_count": 1})
    next(stream := server.call("MineMIS", request, timeout=None))
    return stream


def test_a_stream_that_nobody_reads_gives_back_its_room(new_server):
    server = new_server("--max-unread-seconds", 1).start()
    stream = unread_stream(server)
    until(lambda: not server.metric("memory_reserved_bytes"))
    assert outcome(read_all, stream) == "CANCELLED"


def test_a_stream_that_nobody_reads_soon_gives_way_to_another(new_server):
    server = new_server("--max-searches", 1).start()
    stream = unread_stream(server)
    assert len(server.dataset().mine(min_count=1, max_size=1)) == 22
    assert outcome(read_all, stream) == "CANCELLED"
