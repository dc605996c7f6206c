import threading

import pytest

import cotally
from cotally._columns.itemlists import ItemLists
from cotally._columns.packed import unpack_texts
from cotally._wire import endpoint, transport, uploads
from cotally.v1 import service_pb2 as pb
from tests.client.tables import table


def found(*items):
    return pb.MineMISResponse(packed=table(items=[list(items)], count=[1]))


def test_a_retried_write_keeps_its_request_id(script, scripted):
    script.steps["Insert"] = ["UNAVAILABLE", "OVERLOADED", pb.InsertResponse(inserted=1)]
    assert scripted.insert([["tea"]]).inserted == 1
    scripted.insert([["tea"]])
    *tries, other = (request.request_id for request in script.requests["Insert"])
    assert tries == [tries[0]] * 3
    assert other not in ("", tries[0])
    assert script.metadata["authorization"] == "Bearer token"
    assert set(script.requests) == {"Insert"}


@pytest.mark.parametrize("reason", pb.ErrorReason.keys()[1:])
def test_each_reason_has_its_own_error(script, scripted, reason, monkeypatch):
    monkeypatch.setattr(transport, "PATIENCE", 0.1)
    reason = reason.removeprefix("ERROR_REASON_")
    script.steps["DescribeDataset"] = [reason]
    with pytest.raises(cotally.CotallyError, match=f"scripted {reason}") as caught:
        scripted.describe()
    assert caught.type is getattr(cotally, f"{reason.title().replace('_', '')}Error")
    if reason not in ("UNAVAILABLE", "OVERLOADED"):
        assert len(script.requests["DescribeDataset"]) == 1


def test_a_broken_stream_is_never_a_result(script, scripted):
    script.steps["MineMIS"] = [[found("a"), "UNAVAILABLE"], [found("b"), found("c")]]
    assert [row.items for row in scripted.mine()] == [("b",), ("c",)]

    script.steps["MineMIS"] = [["UNAVAILABLE"], [found("a"), "UNAVAILABLE"]]
    parts = scripted.mine_in_parts()
    assert next(parts)[0].items == ("a",)
    with pytest.raises(cotally.UnavailableError):
        next(parts)


def test_leaving_a_stream_cancels_the_call(script, scripted):
    ended = threading.Event()

    def first(context):
        context.add_callback(ended.set)
        return found("a")

    script.steps["MineMIS"] = [[first, lambda _: ended.wait(60) and found("b")]]
    for _ in scripted.mine_in_parts():
        break
    assert ended.wait(30)


def test_a_large_insert_is_staged_again_if_parts_are_lost(script, scripted, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 200)
    limits = dict.fromkeys(transport.Limits._fields, 10**6)
    script.steps["DescribeServer"] = [pb.DescribeServerResponse(limits=limits)]
    script.steps["StagePart"] = [pb.StagePartResponse()]
    script.steps["Insert"] = ["LOAD_INCOMPLETE", pb.InsertResponse()]
    rows = [("common", f"rare {n}") for n in range(40)]
    scripted.insert(rows, ids=range(40))

    first, commit = script.requests["Insert"]
    assert first == commit
    staged = script.requests["StagePart"]
    assert [part.part for part in staged] == [*range(commit.parts)] * 2
    parts = [part.packed for part in staged[commit.parts :]]
    assert all(part.ByteSize() < 200 for part in parts)
    assert [row for part in parts for row in ItemLists.unpack(part.rows).tolist()] == rows
    assert [int(id) for part in parts for id in unpack_texts(part.ids)] == list(range(40))


def test_a_timeout_ends_a_call(script):
    done = threading.Event()
    script.steps["ListDatasets"] = [lambda _: done.wait(60) and pb.ListDatasetsResponse()]
    client = cotally.connect(script.address, "token", timeout=0.05)
    with client, pytest.raises(cotally.DeadlineExceededError):
        client.datasets()
    done.set()
    with pytest.raises(cotally.CotallyError, match="closed"):
        client.datasets()


def test_only_a_write_that_times_out_may_have_been_made(script):
    done = threading.Event()
    for method in ("DescribeDataset", "DropDataset"):
        script.steps[method] = [lambda _: done.wait(60) and pb.DropDatasetResponse()]
    with cotally.connect(script.address, "token", timeout=0.05) as client:
        with pytest.raises(cotally.DeadlineExceededError, match=r"raise the timeout\.$"):
            client.dataset("shop").describe()
        with pytest.raises(cotally.DeadlineExceededError, match="may still have been made"):
            client.dataset("shop").drop()
    done.set()


def test_an_address_where_nothing_listens(dead_address):
    client = cotally.connect(dead_address, "token")
    with client, pytest.raises(cotally.UnavailableError, match=f"{dead_address}.*cotally serve"):
        client.datasets()


def test_a_proxy_does_not_capture_loopback(script, dead_address, monkeypatch):
    monkeypatch.setenv("grpc_proxy", f"http://{dead_address}")
    monkeypatch.setenv("no_grpc_proxy", "")
    script.steps["ListDatasets"] = [pb.ListDatasetsResponse()]
    with cotally.connect(script.address, "token") as client:
        assert client.datasets() == []


# `resolve` only decides. These addresses are never dialled.
REMOTE = "cotally.invalid:7425"


def test_where_the_token_comes_from(tmp_path, monkeypatch):
    monkeypatch.delenv("COTALLY_TOKEN", raising=False)
    monkeypatch.setattr(endpoint, "default_token_path", lambda: tmp_path / "token")
    assert endpoint.resolve().token is None
    (tmp_path / "token").write_text("from-file\n")
    for address in ("127.0.0.1:1", "127.8.9.10:1", "[::1]:1", "LocalHost:1"):
        assert endpoint.resolve(address).token == "from-file"
    for address in (REMOTE, "127.0.0.1.invalid:1", "localhost.invalid:1", "0.0.0.0:1", "[::]:1"):
        assert endpoint.resolve(address).token is None
    monkeypatch.setenv("COTALLY_TOKEN", "from-environment")
    assert endpoint.resolve().token == "from-environment"
    assert endpoint.resolve(token="given").token == "given"
    assert "given" not in repr(endpoint.resolve(token="given"))


def test_no_token_leaves_the_machine_in_plain_text_unasked():
    assert endpoint.resolve(REMOTE, "secret").tls
    assert not endpoint.resolve(REMOTE, "secret", allow_plaintext_token=True).tls
    with pytest.raises(cotally.InvalidArgumentError, match="plain text"):
        endpoint.resolve(REMOTE, "secret", tls=False)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"address": "http://localhost:7425"}, "HOST:PORT"),
        ({"address": "localhost"}, "HOST:PORT"),
        ({"token": "secret\n"}, "line break"),
        ({"timeout": 0}, "timeout"),
        ({"ca_file": "absent.pem"}, "absent.pem"),
        ({"ca_file": "ca.pem", "tls": False}, "TLS"),
    ],
)
def test_bad_settings_are_explained(settings, cause):
    with pytest.raises(cotally.InvalidArgumentError, match=cause):
        endpoint.resolve(**{"token": "secret"} | settings)
