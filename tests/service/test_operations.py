"""What an operator sees: options, reflection, logs and metrics."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

import cotally
from cotally_server import machine
from cotally_server.command import serve
from tests.service.data import refused, sql
from tests.service.patches import patched
from tests.service.servers import READ_TOKEN, TOKEN, bearer, environment, until

MANUAL = (Path(__file__).parents[2] / "docs/operations.md").read_text(encoding="utf-8")


def test_each_option_is_a_variable_and_is_in_the_manual():
    for option in serve.params:
        assert option.envvar == f"COTALLY_{option.name.upper()}"
        assert option.hidden or f"`{option.opts[0]}" in MANUAL


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"COTALLY_LISTEN": "7425"}, "HOST:PORT"),
        ({"COTALLY_WORKERS": 0}, "--workers"),
        ({"COTALLY_MEMORY_BUDGET": "plenty"}, "such as 512M"),
        ({"COTALLY_TEMPORARY": 1}, "can't go with --data-dir"),
        ({"COTALLY_DATA_DIR": "/dev/null/data"}, "can't be opened"),
    ],
)
def test_a_bad_setting_is_named(new_server, variables, message):
    assert message in new_server(workers=1, **variables).refusal()


def test_a_port_is_not_shared(server, new_server):
    assert "port is in use" in new_server("--listen", server.address, workers=1).refusal()


def test_reflection_lists_the_services_to_a_caller_with_the_token(server):
    def services(token):
        stub = reflection_pb2_grpc.ServerReflectionStub(server.channel)
        requests = [reflection_pb2.ServerReflectionRequest(list_services="")]
        (reply,) = stub.ServerReflectionInfo(iter(requests), metadata=bearer(token))
        return {service.name for service in reply.list_services_response.service}

    assert services(TOKEN) >= {"cotally.v1.CotallyService", "grpc.health.v1.Health"}
    assert refused(services, None) == "UNAUTHENTICATED"


def test_metrics_count_calls_and_data_and_name_neither(server, shop):
    def measure():
        calls = server.metric("call_seconds_count", method="Insert", code="OK")
        return calls, server.metric("transactions"), server.metric("datasets")

    calls, transactions, datasets = measure()
    shop.insert([["private-item"], []])
    assert measure() == (calls + 1, transactions + 2, datasets + 1)
    assert (server.metric("workers"), server.metric("ready")) == (2, 1)
    page = server.metrics_page()
    assert shop.name not in page
    assert "private-item" not in page
    for line in page.splitlines():
        if line.startswith("# TYPE cotally_") and "_created" not in line:
            assert f"`{line.split()[2]}`" in MANUAL


def test_a_fault_reaches_the_log_and_not_the_caller_and_no_secret_reaches_either(
    new_server, tmp_path
):
    server = new_server(
        "--log-level", "debug", workers=1, PYTHONPATH=patched(tmp_path, "1 / 0")
    ).start()
    shop, other = server.dataset("secret-dataset"), server.dataset("other")
    shop.insert([["secret-item"]], ids=["secret-id"], request_id="secret-request")
    with pytest.raises(cotally.LimitExceededError):
        shop.query([["secret-item" * 100]])
    with pytest.raises(cotally.UnauthenticatedError):
        server.connect("secret-wrong-token").datasets()

    with pytest.raises(cotally.InternalError, match=r"^The server failed. Its log has"):
        shop.mine(min_count=1)
    sql(server, "UPDATE blocks SET data = x'00'")
    with pytest.raises(cotally.DamagedError):
        shop.export()
    other.insert([["a"]])
    assert other.query([["a"]])[0].count == 1

    until(lambda: server.events("a call failed"))
    assert "ZeroDivisionError" in "".join(server.events("a call failed")[0]["traceback"])
    assert {"OK", "UNAUTHENTICATED", "INTERNAL"} <= {each["code"] for each in server.events("call")}
    for line in server.log.splitlines():
        if not line.startswith("cotally is compiling"):
            assert {"time", "level", "event"} <= json.loads(line).keys()
    assert not any(secret in server.log for secret in ("secret-", TOKEN, READ_TOKEN))


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/memory.max": "1048576"}),
        (
            "1:cpu,cpuacct:/\n2:memory:/",
            {
                "cpu/cpu.cfs_quota_us": "50000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1048576",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_defaults_follow_the_cgroup(tmp_path, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    assert (machine.cores(), machine.memory()) == (1, 2**20)


def test_the_containers_health_check_needs_no_token(server, tmp_path):
    def probe(listen):
        command = [sys.executable, "-m", "cotally_server.probe"]
        return subprocess.call(command, env=environment(tmp_path) | {"COTALLY_LISTEN": listen})

    assert probe(server.address) == 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert probe(f"127.0.0.1:{closed.getsockname()[1]}") == 1
