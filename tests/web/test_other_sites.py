"""A page of another site gets nothing. These names are only sent as headers, and never dialled."""

import pytest

from cotally import explorer
from cotally_server import command, serve
from cotally_server.errors import StartError
from tests.service.servers import TOKEN
from tests.web.callers import PATH, fetch, post


@pytest.mark.parametrize(
    "host", ["other.invalid", "other.invalid:80", "127.0.0.1.invalid", "localhost.invalid:1", ""]
)
def test_a_name_that_is_not_the_servers_is_refused(server, host):
    headers = {"host": host, "origin": f"http://{host}"}
    response = post(server, "ListDatasets", {}, headers=headers)
    assert response.status == fetch(server, "/", {"host": host}).status == 403
    assert "--http-origin" in response.lines[0]["message"]


@pytest.mark.parametrize(
    "host", ["LocalHost:8080", "127.0.0.1", "[::1]:1", "[::1]", "shop.example"]
)
def test_the_servers_own_names_and_pages_are_let_in(server, host):
    headers = {"host": host, "origin": f"http://{host.lower()}"}
    assert post(server, "ListDatasets", {}, headers=headers).status == 200


def preflight(server, origin):
    asked = {"method": "POST", "headers": "authorization, content-type"}
    headers = {f"access-control-request-{name}": value for name, value in asked.items()}
    return fetch(server, f"{PATH}/ListDatasets", headers | {"origin": origin}, "OPTIONS")


@pytest.mark.parametrize(
    "origin", ["https://other.invalid", "null", "http://127.0.0.1:1", "http://shop.example"]
)
def test_a_page_of_another_origin_is_refused_even_with_the_token(server, shop, origin):
    dropping = post(server, "DropDataset", {"dataset": shop.name}, headers={"origin": origin})
    for response in (dropping, preflight(server, origin)):
        assert response.status == 403
        assert "access-control-allow-origin" not in response.headers
    assert shop.describe().transactions


def test_an_origin_that_the_operator_names_may_call(server):
    origin = "https://shop.example"
    called = post(server, "ListDatasets", {}, headers={"origin": origin})
    for response in (called, preflight(server, origin)):
        assert (response.status, response.headers["access-control-allow-origin"]) == (200, origin)
    assert post(server, "ListDatasets", {}, token=None, headers={"origin": origin}).status == 401


def test_every_response_has_a_strict_policy(server):
    refused = fetch(server, "/", {"host": "other.invalid"})
    for response in (fetch(server, "/"), post(server, "Export", {}), refused):
        policy = response.headers["content-security-policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert not any(word in policy for word in ("unsafe", "*", "http"))
        assert response.headers["x-content-type-options"] == "nosniff"


def test_the_explorers_files_need_no_token_and_no_others_are_served(server):
    for file in filter(lambda path: path.is_file(), explorer.folders()["/"].iterdir()):
        response = fetch(server, f"/{file.name}")
        assert (response.status, response.body) == (200, file.read_bytes())
    for path, text in explorer.scripts().items():
        assert fetch(server, path).body.decode() == text
    for path in ("/../__init__.py", "/%2e%2e/__init__.py", "/%00", "/absent"):
        assert fetch(server, path).status == 404


def test_a_token_is_not_taken_from_an_address_and_is_never_logged(server):
    assert post(server, f"ListDatasets?token={TOKEN}", {}, token=None).status == 401
    assert post(server, "ListDatasets", {}).status == 200
    assert TOKEN not in server.log


@pytest.mark.parametrize(("token", "lack"), [("", "needs a token"), (TOKEN, "needs TLS")])
def test_http_off_loopback_has_the_rules_of_grpc(monkeypatch, token, lack):
    monkeypatch.delattr(serve, "_runner")  # so that nothing could listen if the rule were broken
    monkeypatch.setenv("COTALLY_TOKEN", token)
    options = command.serve.make_context("serve", ["--http", "0.0.0.0:1", "--temporary"]).params
    del options["log_level"]
    with pytest.raises(StartError, match=f"0.0.0.0:1 is not a loopback address, so it {lack}"):
        serve.run(command._settings(options))
