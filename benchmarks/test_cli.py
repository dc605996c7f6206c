"""Whole commands, from their start to their last line."""

import gzip
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import output_and_peak_mib, timed

COTALLY = Path(sys.executable).with_name("cotally")


def run(*arguments):
    subprocess.run([COTALLY, *arguments], capture_output=True, check=True)


def test_help(race):
    race(lambda: run("--help"), limit_ms=300)


def test_the_first_answer(note, tmp_path, monkeypatch):
    """With no kernel compiled."""
    monkeypatch.setenv("COTALLY_CACHE_DIR", str(tmp_path / "cache"))
    (file := tmp_path / "baskets.csv").write_text("bread,butter\ntea,milk,sugar\n" * 50)
    note(seconds=timed(lambda: run("discover", file)).seconds, limit_ms=10_000)


def test_discover_on_online_retail(race, shared):
    race(
        lambda: run("discover", shared / "data" / "named" / "OnlineRetail.csv.gz"),
        rounds=3,
        limit_ms=5000,
    )


def test_discover_on_ten_times_the_file(note, shared, tmp_path):
    with gzip.open(shared / "data" / "named" / "OnlineRetail.csv.gz") as file:
        header, *lines = file
    runs = []
    for copies in (1, 10):
        path = tmp_path / f"{copies}.csv"
        with path.open("wb") as file:
            file.write(header)
            file.writelines(b"%d%s" % (copy, line) for copy in range(copies) for line in lines)
        runs.append(timed(lambda path=path: output_and_peak_mib(COTALLY, "discover", path)[1]))
    (small_peak, small), (large_peak, large) = runs
    note(
        seconds=large,
        growth=large / small,
        peak_mib=large_peak,
        peak_growth=large_peak / small_peak,
    )
