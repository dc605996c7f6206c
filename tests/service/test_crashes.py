"""Histories under faults. CRASH_ROUNDS=200 gives a long run, and CRASH_SEED another."""

import os
import random
import signal
import time

import pytest

from tests.service.history import History
from tests.service.servers import is_running, kill, paused, until

ROUNDS = int(os.environ.get("CRASH_ROUNDS", "6"))
SEED = int(os.environ.get("CRASH_SEED", "0"))


def stop_for_good(workers, _):
    with paused(workers):
        until(lambda: not any(map(is_running, workers)))


def stop_for_a_moment(workers, generator):
    with paused(workers):
        time.sleep(generator.random())


FAULTS = [lambda workers, _: kill(workers), stop_for_good, stop_for_a_moment]


def test_each_answer_is_right_for_the_revision_that_it_states(shop):
    with History(shop, SEED, writers=4, readers=3) as history:
        history.advance(400)


@pytest.mark.timeout(300 + 30 * ROUNDS)
def test_no_crash_loses_doubles_or_splits_a_write(new_server, monkeypatch):
    # The client is patient, and is back at once, so that each crash finds every writer at work.
    async def pause(transport, seconds):
        time.sleep(0.05)

    monkeypatch.setattr("cotally._wire.transport.PATIENCE", 600)
    monkeypatch.setattr("cotally._wire.transport.BlockingTransport._sleep", pause)
    server, generator = new_server().start(), random.Random(SEED)
    with History(server.dataset(), SEED) as history:
        for number in range(ROUNDS):
            history.advance(generator.randint(1, 20))
            time.sleep(generator.random() / 20)
            workers = server.workers()
            if number % 2:
                server.restart(signal.SIGKILL, workers=generator.randint(1, 3))
                until(lambda old=workers: not any(map(is_running, old)))
            else:
                victims = generator.sample(workers, generator.randint(1, len(workers)))
                FAULTS[number // 2 % len(FAULTS)](victims, generator)
        history.advance(20)
