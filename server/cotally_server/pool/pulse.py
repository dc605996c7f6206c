"""Telling a worker that has stopped from one that is busy.

An idle worker gives a pulse every second. A busy one may be too busy for that, but then its CPU
time grows. One with neither has been stopped or frozen.
"""

import time
from contextlib import suppress

import psutil

SECONDS_BETWEEN_PULSES = 1.0

_SECONDS_OF_SILENCE = 7
_LONGEST_STEP = 0.5


class Silence:
    """It counts only the time in which it was looking, since the server may be stopped too."""

    def __init__(self) -> None:
        self._signs: object = None
        self._seconds, self._looked = 0.0, time.monotonic()

    def is_too_long(self, signs_of_life: object) -> bool:
        now = time.monotonic()
        step, self._looked = min(now - self._looked, _LONGEST_STEP), now
        self._seconds = self._seconds + step if signs_of_life == self._signs else 0
        self._signs = signs_of_life
        return self._seconds > _SECONDS_OF_SILENCE


def is_overdue(since: float) -> bool:
    return time.monotonic() > since + 1.5 * SECONDS_BETWEEN_PULSES


def cpu_seconds(pid: int) -> float | None:
    """None if that can't be read just now."""
    with suppress(psutil.Error, OSError):
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    return None


def is_working(pid: int) -> bool:
    """For a caller on another machine, which can't afford to ask often."""
    before = cpu_seconds(pid)
    time.sleep(SECONDS_BETWEEN_PULSES)
    return cpu_seconds(pid) != before
