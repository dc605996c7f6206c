"""Orders the work on each dataset, and lets that on different datasets go on at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from cotally_server.store.fair_lock import FairLock


@dataclass
class _Queue:
    lock: FairLock = field(default_factory=FairLock)
    length: int = 0


class Turns:
    """By name, since a dataset may be dropped and made again while a write waits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queues: dict[str, _Queue] = {}

    def busy(self) -> list[str]:
        with self._lock:
            return list(self._queues)

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        with self._lock:
            queue = self._queues.get(name) or self._queues.setdefault(name, _Queue())
            queue.length += 1
        try:
            with queue.lock:
                yield
        finally:
            with self._lock:
                queue.length -= 1
                if not queue.length:
                    del self._queues[name]
