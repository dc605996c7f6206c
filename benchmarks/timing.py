import gc
import subprocess
import sys
import time
from typing import Any, NamedTuple

# A process inherits the peak of the one that starts it, so a small one stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


class Timed(NamedTuple):
    """A function may return one itself, if only a part of what it does should count."""

    result: Any
    seconds: float


def timed(function):
    """Without garbage collection, which would charge a peer for the benchmark's own data."""
    gc.disable()
    try:
        start = time.perf_counter()
        result = function()
        return result if isinstance(result, Timed) else Timed(result, time.perf_counter() - start)
    finally:
        gc.enable()


def output_and_peak_mib(*command):
    """The words that it prints, and the peak memory of its largest process."""
    measured = [sys.executable, "-c", _MEASURE, *command]
    *words, peak = subprocess.run(measured, capture_output=True, check=True).stdout.split()
    return words, int(peak)
