"""A client with several addresses."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

import cotally
from cotally import aio
from cotally._wire import endpoint
from tests.conftest import unavailable
from tests.service.ray_cluster import isolated
from tests.service.servers import TOKEN, Server, paused


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """They share no data, so that an answer shows which of them gave it."""
    first, second = (Server(tmp_path_factory.mktemp("replica"), workers=1) for _ in "12")
    with first, second:
        first.dataset().insert([["a"]])
        second.dataset().insert([["a"], ["a"]])
        yield first, second


def test_it_passes_over_a_dead_address_and_a_server_that_cannot_answer(
    script, servers, dead_address
):
    script.steps["Insert"] = ["UNAVAILABLE"]
    addresses = [dead_address, script.address, servers[0].address]
    with cotally.connect(addresses, TOKEN) as client:
        for revision in (1, 2):
            assert client.dataset("other").insert([["a"]]).revision == revision
    (tried,) = script.requests["Insert"]
    assert servers[0].call("Insert", tried).state.revision == 1  # as it has that request_id

    async def main():
        async with aio.connect(f"{dead_address}, {servers[1].address}", TOKEN) as client:
            return await client.dataset("shop").mine(min_count=1)

    assert asyncio.run(main())[0].count == 2


def test_an_error_that_any_server_would_give_is_not_taken_elsewhere(script, servers):
    script.steps["DescribeDataset"] = ["DATASET_NOT_FOUND"]
    client = cotally.connect([script.address, servers[0].address], TOKEN)
    with client, pytest.raises(cotally.DatasetNotFoundError):
        client.dataset("shop").describe()


def test_a_watch_leaves_a_frozen_server(servers):
    with (
        cotally.connect([server.address for server in servers], TOKEN) as client,
        client.dataset("shop").watch(min_count=1) as live,
    ):
        assert next(live).transactions == 1
        with paused(servers[0].processes()):
            assert next(live).transactions == live.current[0].count == 2


def test_one_address_off_loopback_makes_all_of_them_need_tls():
    assert endpoint.resolve(["127.0.0.1:1", "cotally.invalid:1"], "secret").tls
    for addresses in ([], ["127.0.0.1:1", "127.0.0.1"], "127.0.0.1:1,"):
        with pytest.raises(cotally.InvalidArgumentError, match="HOST:PORT"):
            endpoint.resolve(addresses, "secret")


_BY_NAME = """
import cotally
from tests.client.conftest import Script, serving
from cotally.v1 import service_pb2 as pb

sick, well = Script(), Script()
sick.steps["ListDatasets"] = ["UNAVAILABLE"]
well.steps["ListDatasets"] = [pb.ListDatasetsResponse()]
with serving(sick, "127.0.0.2:7425"), serving(well, "127.0.0.4:7425"):
    with cotally.connect("replicas.test:7425", "token", allow_plaintext_token=True) as client:
        while not sick.requests["ListDatasets"] or len(well.requests["ListDatasets"]) < 5:
            assert client.datasets() == []
"""


def test_a_name_with_several_addresses(tmp_path):
    """The name is in the hosts file of a private namespace, which has only loopback."""
    if subprocess.run(isolated("true"), capture_output=True).returncode:
        unavailable("no network namespace can be made")
    (tmp_path / "hosts").write_text("".join(f"127.0.0.{n} replicas.test\n" for n in (2, 3, 4)))
    with_hosts = "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', tmp_path / "hosts"
    direct = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    command = isolated(*with_hosts, sys.executable, "-c", _BY_NAME)
    subprocess.run(command, cwd=Path(__file__).parents[2], env=direct, check=True, timeout=90)
