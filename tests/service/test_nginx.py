"""Behind a real nginx, with its default limits."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

import cotally
from tests.conftest import unavailable
from tests.service.data import baskets
from tests.service.servers import TOKEN, until

_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_folders}
    server {{
        listen {address} http2;
        location / {{ grpc_pass grpc://{upstream}; {settings} }}
    }}
}}
"""
_TEMPORARY = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"


@contextmanager
def through_nginx(server, folder, settings=""):
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        unavailable("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "nginx.conf").write_text(
        _CONFIGURATION.format(
            temporary_folders="".join(f"{kind}_temp_path {kind};" for kind in _TEMPORARY),
            address=f"127.0.0.1:{port}",
            upstream=server.address,
            settings=settings,
        )
    )
    command = [nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command) as process:
        try:
            until(lambda: (folder / "nginx.pid").exists() or process.poll())
            assert process.poll() is None, (folder / "error.log").read_text()
            with cotally.connect(f"127.0.0.1:{port}", TOKEN) as client:
                yield client
        finally:
            process.kill()


def long_names(n, size):
    return [[f"{name:>40}" for name in row] for row in baskets(n, items=10**5, size=size)]


@pytest.mark.parametrize("n", [20_000, 150_000])
def test_a_large_insert_is_one_write_and_may_be_repeated(server, shop, tmp_path, n):
    rows, ids = long_names(n, 3), [f"заказ-{number}" for number in range(n)]
    with through_nginx(server, tmp_path) as client:
        for _ in range(2):
            reply = client.dataset(shop.name).insert(rows, ids, request_id=shop.name)
            assert (reply.revision, reply.transactions) == (1, n)
    assert [(sorted(row.items), row.id) for row in shop.export()] == [
        (sorted(row), id_) for row, id_ in zip(rows, ids, strict=True)
    ]
    shop.drop()


def test_a_large_query_works_and_a_large_delete_names_the_way_out(server, shop, tmp_path):
    shop.insert(rows := long_names(20_000, 3))
    with through_nginx(server, tmp_path) as client:
        proxied = client.dataset(shop.name)
        assert list(proxied.query(rows)) == list(shop.query(rows))
        with pytest.raises(cotally.LimitExceededError, match=r"fewer rows.*client_max_body_size"):
            proxied.delete(rows)
        assert proxied.delete(rows[:1000]).transactions == 19_000


def test_a_quiet_watch_resumes(server, shop, tmp_path):
    """Only the timeout is not the default, which is a minute."""
    shop.insert([["a"]])
    with (
        through_nginx(server, tmp_path, "grpc_read_timeout 1s;") as client,
        client.dataset(shop.name).watch(min_count=1) as live,
    ):
        next(live)
        for revision in (2, 3):
            ended = server.metric("call_seconds_count", method="Watch")
            until(lambda n=ended: server.metric("call_seconds_count", method="Watch") > n)
            shop.insert([["a"]])
            update = next(live)
            assert (update.revision, update.changed[0].count) == (revision, revision)
