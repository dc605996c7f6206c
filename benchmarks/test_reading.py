"""Reading large files, each in a process of its own, so that its peak of memory is known."""

import gzip
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks.timing import output_and_peak_mib

_READ = """
import sys, time
from cotally.reading import read
start = time.perf_counter()
baskets = read(sys.argv[1], events=sys.argv[2] == "events")
print(len(baskets.ends), time.perf_counter() - start)
"""


def order_lines(shared, file):
    """Online Retail ten times, each with other numbers for its invoices."""
    with gzip.open(shared / "data/named/OnlineRetail.csv.gz") as lines:
        header, *rows = lines
    file.write(header)
    for copy in range(10):
        file.writelines(b"%d%s" % (copy, row) for row in rows)
    return 201_360


def baskets(shared, file):
    file.write((shared / "data/named/groceries.csv").read_bytes() * 100)
    return 983_500


def fimi(shared, file):
    file.write(gzip.decompress((shared / "data/fimi/T10I4D100K.dat.gz").read_bytes()) * 10)
    return 1_000_000


def events(_, file):
    rng, count = np.random.default_rng(0), 1_000_000
    frame = pd.DataFrame({f"field{n}": rng.choice(list("abcdefgh"), count) for n in range(10)})
    frame["latency"] = rng.lognormal(5, 1, count).round(3)
    frame["time"] = pd.date_range("2024-01-01", periods=count, freq="37ms")
    frame.to_csv(file, index=False)
    return count


@pytest.mark.parametrize("write", [order_lines, baskets, fimi, events])
def test_large_files(note, shared, tmp_path, write):
    path = tmp_path / "large"
    with path.open("wb") as file:
        expected = write(shared, file)
    command = [sys.executable, "-c", _READ, path, write.__name__]
    (transactions, seconds), peak = output_and_peak_mib(*command)
    note(seconds=float(seconds), file_mb=round(path.stat().st_size / 1e6), peak_mib=peak)
    path.unlink()
    assert int(transactions) == expected
    assert peak < 1024
