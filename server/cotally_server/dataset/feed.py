"""The rows that writes add and remove, kept for one reader that follows a dataset."""

import threading
from typing import NamedTuple

from cotally_server.arrays.rows import Rows

_BACKLOG_BYTES = 2**22
_BYTES_BESIDE_A_STEP = 1024


class Changes(NamedTuple):
    added: Rows
    removed: Rows


class Feed:
    """A writer never waits for it. If its reader falls too far behind, it forgets the backlog.

    It is written under the dataset's write lock, and read under its read lock.
    """

    def __init__(self) -> None:
        self.news = threading.Event()
        self._steps: list[Changes] | None = []
        self._bytes = 0

    @property
    def has_overflowed(self) -> bool:
        return self._steps is None

    def push(self, changes: Changes) -> None:
        self._bytes += changes.added.nbytes + changes.removed.nbytes + _BYTES_BESIDE_A_STEP
        if self._bytes > _BACKLOG_BYTES:
            self._steps = None
        elif self._steps is not None:
            self._steps.append(changes)
        self.news.set()

    def drain(self) -> Changes | None:
        """Everything since the last time, or None if that was too much to keep."""
        steps, self._steps, self._bytes = self._steps, [], 0
        self.news.clear()
        if steps is None:
            return None
        return Changes(
            Rows.concatenate(step.added for step in steps),
            Rows.concatenate(step.removed for step in steps),
        )
