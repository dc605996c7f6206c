"""Whatever a request holds, it gets an answer or a clear refusal, and does no harm."""

import grpc
import pytest
from hypothesis import given, settings

from tests.service.data import METHODS, stored
from tests.service.requests import DATASET, hostile
from tests.service.servers import TOKEN, Server, bearer, reason

_ROWS = [["a", "b"]] * 20 + [["c", "d"]] * 20 + [["a", "b", "c"], ["a"], []]
_WRITES = {"Insert", "Delete", "SetWindow", "DropDataset"}
_CLEAR = {
    ("INVALID_ARGUMENT", "INVALID_ARGUMENT"),
    ("NOT_FOUND", "DATASET_NOT_FOUND"),
    ("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED"),
    ("ALREADY_EXISTS", "REQUEST_ID_REUSED"),
    ("ALREADY_EXISTS", "ID_CONFLICT"),
    ("FAILED_PRECONDITION", "LOAD_INCOMPLETE"),
}


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    options = "--temporary", "--max-staged-loads", 10**6
    with Server(tmp_path_factory.mktemp("target"), *options, COTALLY_DATA_DIR=None) as server:
        fill(server)
        yield server


def fill(server):
    server.dataset(DATASET).insert([])
    for each in server.client.datasets():
        server.dataset(each.name).drop()
    numbers = range(len(_ROWS))
    attributes = [{"a": "bc"[n // 20 % 2], "b": n % 5} if n % 9 else {} for n in numbers]
    customers = [n % 30 or None for n in numbers]
    server.dataset(DATASET).insert(_ROWS, numbers, customers=customers, attributes=attributes)


def send(server, method, data):
    """Bytes both ways, in which every call looks like a stream. Returns the failure, if any."""
    call = server.channel.unary_stream(f"/cotally.v1.CotallyService/{method}")
    replies = call(data, metadata=bearer(TOKEN), timeout=60)
    try:
        next(replies) if method == "Watch" else list(replies)
    except grpc.RpcError as error:
        return error
    finally:
        replies.cancel()
    return None


@pytest.mark.parametrize("method", METHODS)
def test_a_hostile_request_gets_a_clear_status_and_does_no_harm(target, method):
    processes = target.processes()

    @settings(max_examples=settings().max_examples * 3)
    @given(hostile(method))
    def check(data):
        before = target.client.datasets()
        if failure := send(target, method, data):
            assert (failure.code().name, reason(failure)) in _CLEAR, target.log[-2000:]
            assert 0 < len(failure.details()) < 500
        if failure or method not in _WRITES:
            assert target.client.datasets() == before
        else:
            for each in target.client.datasets():
                assert len(stored(target.dataset(each.name))) == each.transactions
            fill(target)

    check()
    assert len(stored(target.dataset(DATASET))) == len(_ROWS)
    assert target.processes() == processes
