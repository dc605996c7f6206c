"""The same workers on Ray."""

import os
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

from cotally_server.pool import ray_lanes
from tests.conftest import unavailable
from tests.service.certificates import write_certificate
from tests.service.ray_cluster import isolated, obstacle

ROOT = Path(__file__).parents[2]


@pytest.fixture
def ray_is_installed():
    if not find_spec("ray"):
        unavailable("Ray is not installed")


def tls_variables(folder):
    certificate, key = map(str, write_certificate(folder))
    files = {"SERVER_CERT": certificate, "SERVER_KEY": key, "CA_CERT": certificate}
    return {"RAY_USE_TLS": "1", **{f"RAY_TLS_{name}": path for name, path in files.items()}}


def run_on_a_cluster(*suite, **variables):
    if reason := obstacle():
        unavailable(reason)
    command = isolated(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *suite)
    return subprocess.call(command, cwd=ROOT, env={**os.environ, "EXAMPLES": "6", **variables})


@pytest.mark.timeout(900)
@pytest.mark.parametrize("suite", ["tests/service/on_ray.py", "tests/engine"])
def test_a_suite_passes_on_a_cluster_of_two_nodes(suite):
    assert run_on_a_cluster(suite) == 0


@pytest.mark.timeout(300)
def test_a_cluster_with_tls(tmp_path):
    suite = "tests/service/on_ray.py", "-k", "loses_nothing"
    assert run_on_a_cluster(*suite, **tls_variables(tmp_path)) == 0


@pytest.mark.parametrize("tls", [False, True])
def test_a_lane_goes_only_to_the_caller_with_the_key(tmp_path, monkeypatch, tls):
    for name, value in tls_variables(tmp_path).items() if tls else ():
        monkeypatch.setenv(name, value)
    callers = []

    with ThreadPoolExecutor(2) as threads:

        def deliver(invitation):
            for each in (invitation._replace(key=bytes(32)), invitation):
                callers.append(threads.submit(ray_lanes.call_back(each)))

        ours = ray_lanes.invite("127.0.0.1", deliver)
    with ours, callers[0].result() as stranger, callers[1].result() as actor:
        ours.sendall(b"rows")
        assert (actor.recv(4), stranger.recv(4)) == (b"rows", b"")
        assert isinstance(ours, ssl.SSLSocket) == tls


def test_without_the_extra_the_error_says_how_to_get_it(new_server, tmp_path):
    (tmp_path / "ray.py").write_text("raise ImportError")
    server = new_server("--ray", "127.0.0.1:0", PYTHONPATH=tmp_path)
    assert 'pip install ".[ray]"' in server.refusal()


@pytest.mark.usefixtures("ray_is_installed")
@pytest.mark.parametrize("is_listening", [False, True])
def test_a_port_with_no_cluster_is_refused(new_server, is_listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if is_listening:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        assert f"no Ray cluster at {address}" in new_server("--ray", address).refusal()
