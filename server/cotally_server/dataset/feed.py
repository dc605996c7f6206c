"""The transactions that writes add and remove, kept for the readers that follow a dataset."""

import threading
from collections import deque
from itertools import islice
from typing import NamedTuple, Protocol

from cotally_server.dataset.values import State
from cotally_server.store.records import Records

BACKLOG_BYTES = 2**22
_BYTES_BESIDE_A_WRITE = 1024


class Changes(NamedTuple):
    """What is removed may be among what is added."""

    added: Records
    removed: Records

    @property
    def nbytes(self) -> int:
        return self.added.nbytes + self.removed.nbytes + _BYTES_BESIDE_A_WRITE


class _AtRevision(Protocol):
    state: State


class ChangeLog:
    """A dataset's latest writes, one for each revision. A writer never waits for its readers."""

    def __init__(self, revision: int) -> None:
        self.feeds: set[Feed] = set()
        self.start = self.end = revision  # it leads from the one to the other
        self._lock = threading.Lock()
        self._writes: deque[Changes] = deque()
        self._bytes = 0

    def append(self, changes: Changes | None) -> None:
        """None is a write that is too large to keep."""
        with self._lock:
            self.end += 1
            if changes:
                self._writes.append(changes)
                self._bytes += changes.nbytes
            else:
                self._writes.clear()
                self.start, self._bytes = self.end, 0

    def restart(self, revision: int) -> None:
        """After a jump, of which it knows nothing."""
        with self._lock:
            self._writes.clear()
            self.start, self.end, self._bytes = revision, revision, 0

    def trim(self, oldest_snapshot: int) -> None:
        """Keeps what the feeds want, and what one that starts at a snapshot would."""
        wanted = min([oldest_snapshot, *(feed.revision for feed in list(self.feeds))])
        with self._lock:
            while self._writes and (self.start < wanted or self._bytes > BACKLOG_BYTES):
                self._bytes -= self._writes.popleft().nbytes
                self.start += 1

    def between(self, older: int, newer: int) -> Changes | None:
        with self._lock:
            if older != newer and not self.start <= older < newer <= self.end:
                return None
            skipped = max(self.end - newer, 0)
            writes = list(islice(reversed(self._writes), skipped, skipped + newer - older))[::-1]
        return Changes(
            Records.concatenate([write.added for write in writes]),
            Records.concatenate([write.removed for write in writes]),
        )

    def wake_followers(self) -> None:
        for feed in list(self.feeds):
            feed.news.set()


class Feed:
    """One reader's place in a change log. If it falls too far behind, it misses the backlog."""

    def __init__(self, log: ChangeLog, revision: int = -1) -> None:
        self.revision = revision  # it has no use for the writes up to this one
        self.news = threading.Event()
        self._log = log
        log.feeds.add(self)

    @property
    def has_overflowed(self) -> bool:
        return self.revision < self._log.start

    def between(self, older: int, newer: int) -> Changes | None:
        """What leads from one revision to a later one, or None if it is no longer kept."""
        return self._log.between(older, newer)

    def drain(self, snapshot: _AtRevision) -> Changes | None:
        """The changes up to a snapshot, to which it moves. None for one that it is already past."""
        changes = self.between(self.revision, snapshot.state.revision)
        self.revision = snapshot.state.revision
        self.news.clear()
        if self._log.end > self.revision:
            self.news.set()
        return changes

    def close(self) -> None:
        self._log.feeds.discard(self)
