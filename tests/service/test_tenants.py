"""Tokens that open some datasets, and tell nothing of the others."""

import stat
import subprocess
import sys
from collections import deque

import grpc
import pytest
from click.testing import CliRunner

import cotally
from cotally.cli import main
from cotally.v1 import service_pb2 as pb
from tests.service.data import METHODS, baskets, plain, refused
from tests.service.servers import READ_TOKEN, Server, reason, until
from tests.web.callers import WITH_HTTP, post

WRITES = {"Insert", "StagePart", "Delete", "SetWindow", "DropDataset"}
ABOUT_NO_DATASET = {"StagePart", "ListDatasets", "DescribeServer"}


def token_command(file, *arguments):
    command = [sys.executable, "-m", "cotally", "token", *arguments, "--tenants-file", file]
    return subprocess.run(command, capture_output=True, text=True)


def add(file, name, role="write"):
    done = token_command(file, "add", name, "--role", role, "--datasets", f"{name}/*")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tenants")
    file = folder / "tenants.jsonl"
    tokens = {role: add(file, "acme", role) for role in ("suggest", "read", "write")}
    tokens["rival"] = add(file, "rival")
    options = "--tenants-file", file, "--memory-budget", "32M", *WITH_HTTP
    with Server(folder, *options, workers=1) as server:
        server.tenants, server.tokens = file, tokens
        for name in ("acme/shop", "rival/shop", "acme"):
            server.dataset(name).insert([["tea", "milk"]])
        yield server


def failure(server, method, dataset, token):
    """Its reason and message, or None."""
    request = getattr(pb, f"{method}Request")()
    if method not in ABOUT_NO_DATASET:
        (request.mine if method == "Watch" else request).dataset = dataset
    try:
        reply = server.call(method, request, token)
        deque(reply if METHODS[method].server_streaming else ())
    except grpc.RpcError as error:
        return reason(error), error.details().replace(dataset, "NAME")
    return None


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("suggest", {"Suggest", "DescribeServer"}),
        ("read", METHODS.keys() - WRITES),
        ("write", METHODS.keys()),
    ],
)
def test_a_role_has_its_calls(server, role, allowed):
    for method in sorted(METHODS, key=lambda name: name == "DropDataset"):
        why, _ = failure(server, method, "acme/scratch", server.tokens[role]) or ("", "")
        assert (why not in ("FORBIDDEN", "READ_ONLY")) == (method in allowed), method


@pytest.mark.parametrize("method", sorted(METHODS.keys() - ABOUT_NO_DATASET))
def test_anothers_dataset_is_refused_just_as_one_that_is_not_there(server, method):
    real, absent = (
        failure(server, method, n, server.tokens["write"]) for n in ("rival/shop", "x/y")
    )
    assert real == absent
    assert real[0] == "FORBIDDEN"


def test_a_list_has_only_the_tenants_own_by_either_protocol(server):
    def names(token):
        return {each.name for each in server.connect(token).datasets()}

    assert {name.partition("/")[:2] for name in names(server.tokens["read"])} == {("acme", "/")}
    assert names(READ_TOKEN) >= {"acme", "acme/shop", "rival/shop"}
    assert b"rival" not in post(server, "ListDatasets", {}, token=server.tokens["read"]).body
    assert (
        post(server, "Export", {"dataset": "rival/shop"}, token=server.tokens["read"]).status == 403
    )
    with pytest.raises(cotally.ForbiddenError, match=r"those named 'acme/\*'"):
        server.connect(server.tokens["read"]).dataset("acme").describe()


def test_a_suggest_token_is_told_of_an_unknown_item_and_still_answered(server):
    where = "--address", server.address, "--dataset", "acme/shop"
    done = CliRunner(env={"COTALLY_TOKEN": server.tokens["suggest"]}).invoke(
        main, ["suggest", *where, "--basket", "tea,mlik"]
    )
    assert done.exit_code == 0, done.output
    assert "milk" in done.stdout
    assert done.stderr.endswith("No transaction holds 'mlik'.\n")


def test_request_ids_and_staged_loads_are_each_tenants_own(server):
    tokens = server.tokens
    ours = server.connect(tokens["write"]).dataset("acme/ids")
    theirs = server.connect(tokens["rival"]).dataset("rival/ids")
    for shop in (ours, theirs, server.dataset("own"), ours):
        assert shop.insert([["a"]], request_id="1").transactions == 1
    with pytest.raises(cotally.RequestIdReusedError):
        ours.insert([["b"]], request_id="1")

    part = pb.StagePartRequest(load_id="1", transactions=plain([["secret"]]))
    server.call("StagePart", part, tokens["rival"])
    taking = pb.InsertRequest(dataset="acme/ids", load_id="1", parts=1)
    assert refused(server.call, "Insert", taking, tokens["write"]) == "LOAD_INCOMPLETE"
    taking.dataset = "rival/ids"
    assert server.call("Insert", taking, tokens["rival"]).inserted == 1


def test_a_refusal_for_memory_gives_no_figure_of_the_others_data(server):
    shop = server.connect(server.tokens["read"]).dataset("acme/shop")
    with pytest.raises(cotally.NoSpaceError, match=r"^\D*memory_budget\D*$"):
        shop.query(baskets(100, items=1000, size=16))


def test_the_file_is_followed_and_a_revoked_tokens_watch_ends(server):
    old, new = add(server.tenants, "late"), add(server.tenants, "late")
    until(lambda: not failure(server, "ListDatasets", "-", new))
    for token in (old, new):  # a tenant's tokens share their request ids
        assert (
            server.connect(token).dataset("late/shop").insert([["a"]], request_id="1").revision == 1
        )
    request = pb.WatchRequest(mine={"dataset": "late/shop", "limit": 1})
    ended, kept = (server.call("Watch", request, token) for token in (old, new))
    assert next(ended).complete and next(kept).complete  # noqa: PT018

    listed = [
        line.split("\t") for line in token_command(server.tenants, "list").stdout.splitlines()
    ]
    assert listed[-2][1:] == ["late", "write", "late/*"]
    assert token_command(server.tenants, "revoke", listed[-2][0]).returncode == 0
    assert refused(list, ended) == "UNAUTHENTICATED"
    server.dataset("late/shop").insert([["a"]])
    assert next(kept).state.revision == 2
    assert token_command(server.tenants, "revoke", "late").returncode == 0
    assert refused(list, kept) == "UNAUTHENTICATED"
    assert "no token for 'late'" in token_command(server.tenants, "revoke", "late").stderr


def test_only_digests_are_kept_and_a_digest_is_no_token(server):
    kept = server.tenants.read_text()
    assert stat.S_IMODE(server.tenants.stat().st_mode) == 0o600
    assert not any(token in kept + server.log for token in server.tokens.values())
    assert failure(server, "ListDatasets", "-", kept.split('"')[-2])[0] == "UNAUTHENTICATED"


def test_a_spoiled_line_shuts_out_its_own_token_and_stops_a_start(server, new_server):
    whole = server.tenants.read_text()
    server.tenants.write_text(whole.replace('"read"', '"admin"'))
    try:
        until(lambda: any(each["bad_lines"] == [2] for each in server.events("read the tenants")))
        assert failure(server, "ListDatasets", "-", server.tokens["read"])[0] == "UNAUTHENTICATED"
        assert not failure(server, "ListDatasets", "-", server.tokens["write"])
        assert "Line 2 of" in new_server("--tenants-file", server.tenants).refusal()
    finally:
        server.tenants.write_text(whole)
        until(lambda: not failure(server, "ListDatasets", "-", server.tokens["read"]))
