import signal
import time

import pytest

import cotally
from cotally.cli.bench import driver
from cotally.cli.bench.model import Answer, Write, check
from tests.cli.conftest import objects

QUICK = ["bench", "--clients", 3, "--transactions", 300, "--format", "jsonl"]


def scratch(client):
    return [each for each in client.datasets() if each.name.startswith("cotally-bench-")]


def test_a_closed_loop_mixes_calls_checks_answers_and_cleans_up(run, client):
    mix = ["--write-share", 0.5, "--mine-share", 0.1, "--check-share", 1]
    result = run(*QUICK, "--duration", 1, *mix)
    *calls, whole = objects(result.stdout)
    assert whole["calls"] == sum(row["calls"] for row in calls)
    assert whole["errors"] == 0
    assert whole["p50_ms"] <= whole["p99_ms"] <= whole["p999_ms"]
    reads = sum(row["calls"] for row in calls if row["call"] in ("query", "mine"))
    assert f"Checked {reads:,} answers: 0 wrong" in result.stderr
    assert not scratch(client)


@pytest.mark.parametrize("option", ["--rate", "--duration", "--write-share"])
def test_nan_is_refused(run, option):
    assert "nan is not a number" in run(*QUICK, option, "nan", status=2).stderr


def test_a_wrong_answer_fails_the_run(run, client, monkeypatch):
    query = cotally.Dataset.query
    monkeypatch.setattr(
        cotally.Dataset, "query", lambda shop, rows: query(shop, rows, without=["item-1"])
    )
    assert ": 0 wrong" not in run(*QUICK, "--duration", 0.3, status=1).stderr
    assert not scratch(client)


def test_failed_calls_are_counted(run, monkeypatch):
    def refuse(dataset, itemsets):
        raise cotally.OverloadedError("Too many calls.")

    monkeypatch.setattr(cotally.Dataset, "query", refuse)
    result = run(*QUICK, "--duration", 0.3, "--rate", 30, "--write-share", 0, status=1)
    whole = objects(result.stdout)[-1]
    assert 0 < whole["errors"] == whole["calls"] <= 9
    assert "Too many calls." in result.stderr


def test_ctrl_c_drops_the_scratch_dataset(spawn, client):
    process = spawn(*QUICK, "--duration", 60)
    while not any(each.revision > 1 for each in scratch(client)):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert not scratch(client)


def test_a_fixed_rate_counts_latency_from_the_scheduled_send(monkeypatch):
    """On a clock that only the calls move: one is due each second, and each takes three."""
    clock = [0]
    monkeypatch.setattr(driver, "perf_counter", lambda: sum(clock))
    run = driver.drive([lambda: ("slow", lambda: clock.append(3))], 10, 1, lambda status: None)
    assert [timing.seconds for timing in run.timings] == [3, 5, 7, 9]
    assert run.unsent == 6


@pytest.mark.parametrize(
    ("answer", "checked", "wrong"),
    [
        (Answer(1, 1, 2, [(("a",), 2), (("a", "b"), 1)]), 1, 0),
        (Answer(2, 1, 1, [(("a",), 1), (("a", "b"), 0)]), 1, 0),
        (Answer(2, 2, 1, [(("a",), 2)]), 1, 1),  # the count from before the delete
        (Answer(2, 2, 2, []), 1, 1),  # the N from before it
        (Answer(1, 2, 2, [(("a",), 2)]), 1, 1),  # right, but older than an acknowledged write
        (Answer(4, 4, 9, []), 0, 0),  # after a write that was never acknowledged
    ],
)
def test_the_model(answer, checked, wrong):
    writes = [Write(2, "x", None), Write(1, "x", ("a", "b")), Write(1, "y", ("a",))]
    assert check([*writes, Write(4, "z", ("b",))], [answer]) == (checked, wrong)
