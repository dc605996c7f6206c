"""Who may call, and where the server will listen."""

import stat
from collections import deque

import pytest

import cotally
from cotally.v1 import service_pb2 as pb
from cotally_server.errors import ReadOnlyError, StartError
from cotally_server.rpc.access import Access
from tests.service.certificates import write_certificate
from tests.service.data import METHODS, refused
from tests.service.servers import READ_TOKEN, TOKEN


def reason_for(server, method, token):
    """With an empty request, which only the calls about the whole server accept."""

    def call():
        reply = server.call(method, getattr(pb, f"{method}Request")(), token)
        return deque(reply) if METHODS[method].server_streaming else reply

    return refused(call)


@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], TOKEN + "x", TOKEN.upper()])
def test_every_call_but_health_needs_the_token(server, token):
    assert {reason_for(server, method, token) for method in METHODS} == {"UNAUTHENTICATED"}
    assert server.is_serving()


def test_the_read_only_token_reads_and_does_not_write(server, shop):
    shop.insert([["a"]])
    assert server.connect(READ_TOKEN).dataset(shop.name).query([["a"]])[0].count == 1
    denied = {
        method
        for method in METHODS.keys() - {"ListDatasets", "DescribeServer"}
        if reason_for(server, method, READ_TOKEN) == "READ_ONLY"
    }
    assert denied == {"Insert", "StagePart", "Delete", "SetWindow", "DropDataset"}


def test_a_call_that_is_not_listed_is_closed_to_the_read_only_token():
    access = Access(TOKEN, READ_TOKEN)
    assert isinstance(access.refusal("RenameDataset", f"Bearer {READ_TOKEN}"), ReadOnlyError)
    assert access.refusal("ServerReflectionInfo", f"Bearer {READ_TOKEN}") is None


def test_no_worker_inherits_a_token(server):
    assert {TOKEN, READ_TOKEN}.isdisjoint(server.workers()[0].environ().values())


def test_by_default_the_token_and_the_data_are_in_the_users_folders(new_server, monkeypatch):
    server = new_server(COTALLY_TOKEN=None, COTALLY_DATA_DIR=None, workers=1).start()
    (file,) = server.folder.rglob("cotally/token")
    token = file.read_text()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert list(server.folder.rglob("cotally/cotally.sqlite"))
    assert reason_for(server, "ListDatasets", None) == "UNAUTHENTICATED"

    monkeypatch.setenv("HOME", str(server.folder))
    for name in ("XDG_CONFIG_HOME", "COTALLY_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    shop = server.connect(token=None).dataset("shop")
    shop.insert([["a"]])
    server.restart()
    assert (shop.describe().transactions, file.read_text()) == (1, token)
    assert token.strip() not in server.log


def test_no_auth_lets_a_caller_in_with_no_token(new_server):
    server = new_server("--no-auth", COTALLY_TOKEN=None, COTALLY_READ_TOKEN=None, workers=1).start()
    assert server.call("Insert", pb.InsertRequest(dataset="shop"), token=None).state.revision == 1
    assert not list(server.folder.rglob("token"))


def test_tls_with_a_token_from_a_file(new_server, tmp_path):
    certificate, key = write_certificate(tmp_path)
    (tmp_path / "token").write_text("the-token-that-is-in-the-file\n")
    options = "--tls-cert", certificate, "--tls-key", key, "--token-file", tmp_path / "token"
    server = new_server(*options, workers=1).start()
    assert server.connect("the-token-that-is-in-the-file", ca_file=certificate).datasets() == []
    with pytest.raises(cotally.UnauthenticatedError):
        server.connect(TOKEN, ca_file=certificate).datasets()
    with pytest.raises(cotally.UnavailableError):
        server.connect("the-token-that-is-in-the-file", timeout=1).datasets()


# These ask the rule itself, so that nothing could listen off loopback even if the rule were broken.
@pytest.mark.parametrize("listen", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.invalid:1"])
def test_an_address_off_loopback_needs_a_given_token_and_tls(listen):
    for no_auth in (False, True):
        with pytest.raises(StartError, match="needs a token"):
            Access.for_address(listen, None, None, no_auth=no_auth, is_encrypted=True)
    with pytest.raises(StartError, match="needs TLS"):
        Access.for_address(listen, TOKEN, None, no_auth=False, is_encrypted=False)
    assert Access.for_address(listen, TOKEN, None, no_auth=False, is_encrypted=True).token == TOKEN


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        (["--no-auth"], {}, "can't go with a token"),
        ([], {"COTALLY_TOKEN": "short"}, "at least 16"),
        ([], {"COTALLY_READ_TOKEN": TOKEN}, "must differ"),
        (["--token-file", "/dev/null"], {}, "is empty"),
        (["--tls-cert", __file__], {}, "go together"),
    ],
)
def test_unsafe_settings_are_refused(new_server, options, variables, message):
    assert message in new_server(*options, **variables).refusal()
