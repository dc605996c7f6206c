"""Holds the memory of all the processes near the budget, whatever the estimates have missed."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from cotally_server.dataset.budget import Budget
from cotally_server.errors import ServiceError
from cotally_server.limits import MIB
from cotally_server.pool.pool import Pool
from cotally_server.pool.resident import Measure

log = logging.getLogger(__name__)

_FASTEST_GROWTH = 4096 * MIB  # in a second
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
_LEAST_MARGIN = 64 * MIB  # for threads, connections and caches, beside a small budget


class MemoryGuard:
    """`shed` ends a call. The nearer the memory is to the budget, the more often this looks."""

    def __init__(self, pool: Pool, budget: Budget, shed: Callable[[], bool]) -> None:
        self._pool, self._budget, self._shed = pool, budget, shed
        self.resident = 0  # bytes, above what the idle processes took
        self._trimmed = 0  # the least since free memory was last returned
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="memory", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(self._pause()):
            with suppress(ServiceError, OSError):  # a lost worker, or no file to spare
                self._look()

    def _pause(self) -> float:
        room = self._ceiling - self.resident
        return min(max(room / _FASTEST_GROWTH, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    @property
    def _ceiling(self) -> int:
        return self._budget.limit + max(self._budget.limit // 16, _LEAST_MARGIN)

    def _look(self) -> None:
        limit = self._budget.limit
        self._measure(trim=False)
        self._trimmed = min(self._trimmed, self.resident)
        # What malloc keeps makes the next call quicker, so it stays while there is room.
        has_grown = self.resident > max(limit // 2, self._trimmed + limit // 16)
        if has_grown or self.resident > self._ceiling:
            self._measure(trim=True)
            self._trimmed = self.resident
        if self.resident > self._ceiling and self._shed():
            log.warning("ended a call to free memory", extra={"resident_bytes": self.resident})

    def _measure(self, trim: bool) -> None:
        self.resident = sum(self._pool.ask_all(Measure(trim))) + Measure(trim).here()
