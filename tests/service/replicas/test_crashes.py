"""Three servers under faults. CRASH_ROUNDS=200 gives a long run, and CRASH_SEED another."""

import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

import cotally
from tests.service.history import History
from tests.service.postgres import Link
from tests.service.replicas.conftest import start_all
from tests.service.replicas.test_promises import InTurn
from tests.service.servers import TOKEN, environment, kill, paused, until
from tests.service.test_crashes import ROUNDS, SEED


@pytest.mark.timeout(300 + 60 * ROUNDS)
def test_nothing_acknowledged_is_lost_doubled_or_read_stale(new_server, postgres, monkeypatch):
    async def pause(transport, seconds):
        time.sleep(0.05)

    monkeypatch.setattr("cotally._wire.transport.PATIENCE", 600)
    monkeypatch.setattr("cotally._wire.transport.BlockingTransport._sleep", pause)
    generator = random.Random(SEED)

    def kill_a_server(number):
        servers[number].stop(signal.SIGKILL)
        history.advance(5)
        servers[number].start(workers=generator.randint(1, 2))

    def stop_a_server(number):
        with paused(servers[number].processes()[:1]):
            linger()

    def cut_a_server_off(number):
        with links[number].cut():
            linger()

    def crash_the_database(_):
        postgres.stop()
        postgres.start()

    def linger():
        """Now and then for longer than the database lets a silent server keep its locks."""
        time.sleep(12 if generator.random() < 0.1 else generator.random())

    def kill_a_worker(number):
        kill(servers[number].workers()[:1])

    faults = [kill_a_server, stop_a_server, cut_a_server_off, crash_the_database, kill_a_worker]
    with ExitStack() as stack:
        url = postgres.new_database()
        links = [stack.enter_context(closing(Link(postgres))) for _ in range(3)]
        servers = start_all([new_server(workers=1, COTALLY_STORE=each.url(url)) for each in links])
        addresses = [server.address for server in servers]
        clients = [
            stack.enter_context(cotally.connect(addresses[first:] + addresses[:first], TOKEN))
            for first in range(3)
        ]
        datasets = [client.dataset("shop") for client in clients]
        with History(InTurn(datasets), SEED) as history:
            for number in range(ROUNDS):
                history.advance(generator.randint(1, 20))
                faults[number % len(faults)](generator.randrange(3))
            history.advance(20)


def test_a_rolling_restart_fails_no_call(replica, tmp_path):
    servers = start_all([replica() for _ in range(3)])
    command = [sys.executable, "-m", "cotally", "bench", "--clients=3", "--transactions=300"]
    command += ["--write-share=0.3", "--check-share=0.5", "--duration=8"]
    for first, server in enumerate(servers):
        # A client stays with its first address, so each server gets a bench of its own.
        addresses = ",".join(each.address for each in servers[first:] + servers[:first])
        variables = environment(tmp_path) | {"COTALLY_TOKEN": TOKEN, "COTALLY_ADDRESS": addresses}
        with subprocess.Popen(command, env=variables) as bench:
            until(lambda s=server: any(each.revision > 5 for each in s.client.datasets()))
            assert bench.poll() is None
            server.restart()
        assert bench.returncode == 0  # no call failed, and no answer was wrong
