"""The options of `cotally bench`, its scratch dataset, and its report."""

import math
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from random import Random
from typing import Any

import click
import numpy as np

import cotally
from cotally._text.phrases import counted
from cotally.cli import formats, servers, terminal
from cotally.cli.bench import driver, model, workload
from cotally.cli.output import format_option
from cotally.cli.sections import Command, Decorator, Given, Section
from cotally.report.views import Column
from cotally.report.wording import Row, amount

_TIMEOUT = 10.0  # seconds, so that a server that hangs can't hold the run open
_PERCENTILES = {"p50_ms": 50, "p99_ms": 99, "p999_ms": 99.9}
_COLUMNS = (
    Column("call", "Call", str, numeric=False),
    Column("calls", "Calls", "{:,}".format),
    Column("per_second", "Per second", amount),
    Column("errors", "Errors", "{:,}".format),
    *(Column(field, f"p{percentile} ms", amount) for field, percentile in _PERCENTILES.items()),
)
_load = Section("load", "Load")
_mix = Section("mix", "Calls")


class _Range(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):  # which passes any bound
            self.fail(f"{value} is not a number.", param, ctx)
        return number


_SHARE = _Range(0, 1)


def _above_zero(most: float) -> click.FloatRange:
    return _Range(0, most, min_open=True)


def _option(section: Section, name: str, help: str, kind: Any, default: float | None) -> Decorator:
    return section.option(name, help, type=kind, default=default, show_default=True, metavar="N")


@click.command(cls=Command)
@_option(_load, "--duration", "Seconds to run for.", _above_zero(3600), 10)
@_option(
    _load, "--clients", "Connections, each with one call at a time.", click.IntRange(1, 1024), 8
)
@_option(
    _load, "--rate", "Calls a second in all, in place of a closed loop.", _above_zero(1e6), None
)
@_option(_load, "--transactions", "Rows to start with.", click.IntRange(1, 200_000), 10_000)
@_option(_load, "--seed", "For the rows and the calls.", int, 0)
@_option(_mix, "--batch", "Itemsets in a query.", click.IntRange(1, 20_000), 10)
@_option(_mix, "--write-share", "Of calls that insert or delete a row.", _SHARE, 0.1)
@_option(_mix, "--mine-share", "Of calls that mine the most frequent itemsets.", _SHARE, 0)
@_option(_mix, "--check-share", "Of answers to check.", _SHARE, 0.05)
@format_option("table", "csv", "jsonl")
@servers.options
def bench(load: Given, mix: Given, output: Given, server: Given) -> None:
    """Measure your own server's throughput and latency, and check a sample of its answers.

    The load goes to a scratch dataset, which is dropped afterwards. The exit status is 1 if a
    call failed or an answer was wrong.
    """
    calls = workload.Mix(**mix)
    if calls.write_share + calls.mine_share > 1:
        raise click.UsageError("--write-share and --mine-share add up to more than 1.")
    server.setdefault("timeout", _TIMEOUT)
    with ExitStack() as stack:
        clients = [stack.enter_context(servers.connect(**server)) for _ in range(load["clients"])]
        scratch = stack.enter_context(_scratch_dataset(clients[0]))
        status = stack.enter_context(terminal.working(f"Measuring {clients[0].address}"))
        history = workload.fill(scratch, load["transactions"], Random(load["seed"]))
        callers = []
        for number, client in enumerate(clients):
            dataset = client.dataset(scratch.name)
            dataset.describe()  # connects before the clock starts
            callers.append(workload.Caller(dataset, calls, history, f"{load['seed']}.{number}"))
        run = driver.drive(
            [c.next_call for c in callers], load["duration"], load.get("rate"), status
        )
    _report(run, model.check(history.writes, history.answers), output["format"])


@contextmanager
def _scratch_dataset(client: "cotally.Client") -> Iterator["cotally.Dataset"]:
    client.datasets()  # with no server, there is nothing to clean up
    dataset = client.dataset(f"cotally-bench-{secrets.token_hex(8)}")
    try:
        yield dataset
    finally:
        try:
            with suppress(cotally.DatasetNotFoundError, cotally.ReadOnlyError):
                dataset.drop()
        except cotally.CotallyError:
            terminal.note(f"Remove the scratch data with: cotally drop --dataset {dataset.name}")


def _report(run: driver.Run, checks: model.Checks, format: str) -> None:
    names = sorted({timing.call for timing in run.timings})
    rows = [_row(name, [t for t in run.timings if t.call == name], run.seconds) for name in names]
    rows.append(_row("all", run.timings, run.seconds))
    if format == "table":
        terminal.show(terminal.table(_COLUMNS, rows))
    else:
        formats.write_records([column.field for column in _COLUMNS], rows, format)

    terminal.note(f"Checked {counted(checks.checked, 'answer')}: {checks.wrong:,} wrong.")
    if run.unsent:
        terminal.note(
            f"{counted(run.unsent, 'scheduled call')} found no free client in time, so the true "
            "latency at this rate is higher. Lower --rate, or raise --clients."
        )
    errors = Counter(timing.error for timing in run.timings if timing.error)
    for message, times in errors.most_common(3):
        terminal.note(f"{counted(times, 'call')} failed: {message}")
    if errors or checks.wrong:
        raise click.ClickException("Not every call got a right answer.")


def _row(name: str, timings: Sequence[driver.Timing], seconds: float) -> Row:
    """Throughput counts the calls that succeeded. Latency counts those that failed too."""
    errors = sum(timing.error is not None for timing in timings)
    milliseconds = [1000 * timing.seconds for timing in timings]
    return {
        "call": name,
        "calls": len(timings),
        "per_second": (len(timings) - errors) / seconds,
        "errors": errors,
    } | {
        field: np.percentile(milliseconds, percentile, method="inverted_cdf") if timings else None
        for field, percentile in _PERCENTILES.items()
    }
