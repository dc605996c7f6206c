"""Calls over HTTP give what they give over gRPC, under the same rules."""

import gzip
import json
import socket
import ssl
import sys

import pytest
from connectrpc.client import ConnectClientSync
from connectrpc.code import Code
from connectrpc.compat import google_protobuf_binary_codec, google_protobuf_json_codec
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from google.protobuf.json_format import MessageToDict, ParseDict

from cotally._wire.server_process import ServerProcess
from cotally.v1 import service_pb2 as pb
from tests.service.certificates import write_certificate
from tests.service.data import LONG_CALLS, METHODS, add_dense
from tests.service.servers import READ_TOKEN, TOKEN, cores_in_use, until
from tests.web.callers import PATH, WITH_HTTP, calling, fetch, post

WHOLE = {"whole": True}
READS = {
    "QueryBatch": {"itemsets": [{"items": ["bread", "crème"]}, {"items": ["tea", "unknown"]}]},
    "MineMIS": {"thresholds": {"min_count": 5}},
    "MineRules": {"thresholds": {"minCount": "5"}},
    "Discover": {},
    "Export": {"packed": True},
    "ListItems": {},
}


@pytest.mark.parametrize("method", READS)
def test_json_says_what_grpc_says(server, shop, method):
    request = {"dataset": shop.name, **READS[method]}
    reply = server.call(method, ParseDict(request, getattr(pb, f"{method}Request")()))
    is_stream = METHODS[method].server_streaming
    expected = [*map(MessageToDict, reply), WHOLE] if is_stream else [MessageToDict(reply)]
    response = post(server, method, request)
    assert (response.status, response.lines) == (200, expected)
    assert response.headers["content-type"] == "application/json" + "l" * is_stream


@pytest.mark.parametrize("codec", [google_protobuf_binary_codec(), google_protobuf_json_codec()])
def test_a_connect_client(server, shop, codec):
    def arguments(method, **fields):
        kinds = [getattr(pb, method + kind) for kind in ("Request", "Response")]
        info = MethodInfo(
            name=method,
            service_name=PATH[1:],
            input=kinds[0],
            output=kinds[1],
            idempotency_level=IdempotencyLevel.UNKNOWN,
            stream_type=StreamType["SERVER_STREAM" if method == "Export" else "UNARY"],
        )
        headers = {"authorization": f"Bearer {TOKEN}"}
        return {"request": kinds[0](**fields), "method": info, "headers": headers}

    with ConnectClientSync(server.url, codec=codec) as client:
        written = arguments("Insert", dataset=shop.name, transactions=[{"items": ["new"]}])
        assert client.execute_unary(**written).state.transactions == 66
        *_, reply = client.execute_server_stream(**arguments("Export", dataset=shop.name))
        assert reply.transactions[-1].items == ["new"]
        with pytest.raises(ConnectError, match="no dataset named") as failure:
            list(client.execute_server_stream(**arguments("Export", dataset="absent")))
        assert failure.value.code is Code.NOT_FOUND


@pytest.mark.parametrize("method", METHODS)
def test_every_call_is_served_and_needs_the_token(server, method):
    for token in (None, "wrong"):
        response = post(server, method, {}, token=token)
        assert (response.status, response.lines[0]["code"]) == (401, "unauthenticated")
        assert response.headers["cotally-reason"] == "ERROR_REASON_UNAUTHENTICATED"
    takes_nothing = not METHODS[method].input_type.fields
    assert post(server, method, b"").status == (200 if takes_nothing else 400)


def test_the_read_only_token(server, shop):
    assert post(server, "Export", {"dataset": shop.name}, token=READ_TOKEN).lines[-1] == WHOLE
    assert post(server, "DropDataset", {"dataset": shop.name}, token=READ_TOKEN).status == 403
    assert shop.describe().transactions == 65


@pytest.mark.parametrize("method", ["ListItems", "Discover"], ids=["unary", "stream"])
@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b'{"dataset": "absent"}', {}, 404, "no dataset named 'absent'"),
        (b'{"datset": "shop"}', {}, 400, 'no field named "datset"'),
        (b'{"dataset": ', {}, 400, "JSON"),
        (b'{"dataset": "\xff"}', {}, 400, "utf-8"),
        (b'{"\\ud800": 1}', {}, 400, "JSON"),
        (b"[" * 10**5, {}, 400, "JSON"),
        (b" " * (2**22 + 1), {}, 429, "larger than"),
        (gzip.compress(b'{"dataset": "absent"}'), {"content-encoding": "gzip"}, 404, "absent"),
        (gzip.compress(b" " * 2**23), {"content-encoding": "gzip"}, 429, "larger than"),
        (b"{}", {"content-type": "application/x-www-form-urlencoded"}, 415, "Content-Type"),
    ],
    ids=["absent", "typo", "cut", "bytes", "half", "deep", "large", "gzip", "large gzip", "form"],
)
def test_a_bad_request_is_explained(server, method, body, headers, status, words):
    response = post(server, method, body, headers=headers)
    assert response.status == status
    assert words in response.lines[0]["message"]


def test_a_wrong_name_or_verb_is_explained(server):
    assert "QueryBatch" in post(server, "Query", {}).lines[0]["message"]
    response = fetch(server, f"{PATH}/ListDatasets")
    assert (response.status, response.headers["allow"]) == (405, "POST")


def test_a_watch_sends_each_update_at_once_and_its_last_line_says_why_it_ended(server, shop):
    request = {"query": {"dataset": shop.name, "itemsets": [{"items": ["tea"]}]}}
    with calling(server, "Watch", request) as connection:
        lines = map(json.loads, connection.getresponse())
        assert next(lines)["verdicts"][0]["count"] == "35"
        shop.insert([["tea"]])
        assert next(lines)["verdicts"][0]["count"] == "36"
        shop.drop()
        (last,) = lines
    assert (last["whole"], last["reason"]) == (False, "ERROR_REASON_DATASET_NOT_FOUND")


@pytest.mark.parametrize("method", ["QueryBatch", "MineMIS"])
def test_a_call_stops_when_its_caller_leaves_or_its_time_is_up(server, method):
    add_dense(server)
    request = MessageToDict(LONG_CALLS[method])

    def cancelled():
        return server.metric("call_seconds_count", method=method, code="CANCELLED")

    before = cancelled()
    with calling(server, method, request):
        until(lambda: server.metric("memory_reserved_bytes"))
    until(lambda: cancelled() == before + 1)
    assert post(server, method, request, headers={"connect-timeout-ms": "200"}).status == 504
    until(lambda: cancelled() == before + 2 and cores_in_use(server.processes()) < 0.1)
    server.dataset("dense").drop()


def test_both_protocols_share_the_limits_and_a_stop_ends_a_watch(new_server):
    server = new_server(*WITH_HTTP, "--max-watches", 1, workers=1).start()
    server.dataset().insert([["a"]])
    assert fetch(server, "/health").body == b"SERVING\n"
    request = {"mine": {"dataset": "shop", "limit": 1}}
    watch = server.call("Watch", pb.WatchRequest(**request))
    next(watch)
    assert post(server, "Watch", request).lines[0]["reason"] == "ERROR_REASON_OVERLOADED"
    watch.cancel()
    until(lambda: server.metric("call_seconds_count", method="Watch") == 2)
    with calling(server, "Watch", request) as connection:
        response = connection.getresponse()
        assert server.stop() == 0
        assert json.loads(response.readlines()[-1])["code"] == "unavailable"


def test_tls_covers_http_too(new_server, tmp_path):
    certificate, key = write_certificate(tmp_path)
    server = new_server(*WITH_HTTP, "--tls-cert", certificate, "--tls-key", key, workers=1).start()
    assert server.url.startswith("https://127.0.0.1:")
    trusting = ssl.create_default_context(cafile=certificate)
    assert post(server, "ListDatasets", {}, tls=trusting).lines == [{}]
    with pytest.raises(ConnectionError):
        post(server, "ListDatasets", {})


def test_a_port_in_use_is_named(new_server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"HTTP on {address}" in new_server("--http", address, workers=1).refusal()


def test_without_the_option_nothing_of_http_is_imported(new_server):
    command = sys.executable, "-X", "importtime", "-m", "cotally_server"
    log = new_server(command=command, workers=1).start().log
    assert "cotally_server.rpc.gateway" in log
    assert not [name for name in ("uvicorn", "starlette", "connectrpc") if name in log]


def test_a_private_server_gives_its_url_and_token():
    with ServerProcess(workers=1, http="127.0.0.1:0") as private:
        private.wait()
        assert post(private, "ListDatasets", {}, token=private.token).status == 200
