"""The memory that a process really takes, as against what the budget has been told."""

from dataclasses import dataclass

import psutil

from cotally_server.arrays.cancel import Cancel
from cotally_server.pool.requests import Holdings, Request
from cotally_server.pool.tuning import return_free_memory

_idle_bytes = 0


def note_idle_size() -> None:
    """To be called once the code is loaded, and before any data is."""
    global _idle_bytes
    _idle_bytes = _private_bytes()


@dataclass
class Measure(Request[int]):
    """How far a process has grown since it was idle."""

    trim: bool

    def run(self, worker: Holdings, cancel: Cancel) -> int:
        return self.here()

    def here(self) -> int:
        if self.trim:
            return_free_memory()
        return _private_bytes() - _idle_bytes


def _private_bytes() -> int:
    sizes = psutil.Process().memory_info()
    return int(sizes.rss - getattr(sizes, "shared", 0))
