"""Items' co-occurrence sums, kept in the front so that a call needs no round trip.

The shards add up an item's sums at its first use. After that they follow from the rows that writes
add and remove, which are logged, and applied to an item's sums when it is next used. Sums are never
changed in place, so calls at different revisions can share them.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, with_room
from cotally_server.dataset.budget import Budget
from cotally_server.dataset.feed import Feed
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.state import Dataset
from cotally_server.trees.cooccurrence import By, Sums, Tally, added, rows_holding, sums_by_size

_SHARE_OF_THE_BUDGET = 1 / 4
_BYTES_BESIDE_SUMS = 400
_LONGEST_LOG = size_threshold(2**20, 2**9)  # in rows and their items


class KeptSums(NamedTuple):
    sums: Sums
    address: int
    position: int  # in the log: they include every row before it

    @staticmethod
    def of(sums: Sums, position: int) -> "KeptSums":
        return KeptSums(sums, sums.ctypes.data, position)

    @property
    def nbytes(self) -> int:
        return self.sums.nbytes + _BYTES_BESIDE_SUMS


class _Log(NamedTuple):
    """The latest rows written. A longer log may share its arrays, but changes nothing in it."""

    first: int  # the position of rows[0]
    stop: int
    rows: Rows
    signs: Int32Array  # 1 for a row that came, and -1 for one that went

    def extended(self, new: Rows, sign: int) -> "_Log":
        (starts, items), signs, first = self.rows, self.signs, self.first
        n = self.stop - first
        if n + starts[n] > _LONGEST_LOG:
            starts, items = self.rows.take(slice(n // 2, n))
            items, signs, first = items.copy(), signs[n // 2 : n].copy(), first + n // 2
            n = self.stop - first
        used = int(starts[n])
        starts, signs = with_room(starts, n + new.n + 1), with_room(signs, n + new.n)
        items = with_room(items, used + len(new.items))
        starts[n + 1 : n + new.n + 1] = used + new.starts[1:]
        items[used : used + len(new.items)], signs[n : n + new.n] = new.items, sign
        return _Log(first, self.stop + new.n, Rows(starts, items), signs)

    def change(self, item: int, by: By, old: int, new: int, tally: Tally) -> Sums:
        """What takes an item's sums from one position to another, forwards or back."""
        first, stop = sorted((old - self.first, new - self.first))
        chosen = rows_holding(self.rows, first, stop, item)
        signs = self.signs[chosen] if old < new else -self.signs[chosen]
        if by is By.SIZE:
            return sums_by_size(self.rows.starts[chosen + 1] - self.rows.starts[chosen], signs)
        tally.add(self.rows, chosen, signs)
        return tally.take()


class CooccurrenceIndex:
    """One dataset's."""

    def __init__(self, dataset: Dataset, on_growth: Callable[[], None]) -> None:
        self.dataset = dataset
        self.slow_fetch = threading.Lock()  # so that calls don't all add up one common item
        self._on_growth = on_growth
        self._following, self._lock = threading.Lock(), threading.Lock()
        self._feed = Feed(dataset.change_log)
        self._log = _Log(0, 0, Rows.of([]), np.zeros(0, np.int32))
        self._last_written = np.zeros(0, np.int64)  # by item: a position after its last row
        self._kept: OrderedDict[tuple[By, int], KeptSums] = OrderedDict()  # least recent first
        self._kept_bytes = 0

    @property
    def nbytes(self) -> int:
        log = self._log
        return self._kept_bytes + log.rows.nbytes + log.signs.nbytes + self._last_written.nbytes

    @property
    def is_useless(self) -> bool:
        return self.dataset.is_dropped or (self._feed.revision >= 0 and self._feed.has_overflowed)

    def snapshot(self, cancel: Cancel) -> tuple[Snapshot, int]:
        """The dataset as it is now, and the position in the log that stands for it."""
        with self._following:
            snapshot = Snapshot(self.dataset, cancel)
            if self._feed.revision != snapshot.state.revision:
                self._follow(snapshot)
            return snapshot, self._log.stop

    def find(self, items: list[int], by: By, position: int) -> dict[int, KeptSums]:
        """The sums at that position, of those of the items that are kept."""
        found, stale = {}, []
        with self._lock:
            log, ids = self._log, len(self._last_written)
            for item, written in zip(items, self._last_written[items].tolist(), strict=True):
                if kept := self._kept.get((by, item)):
                    self._kept.move_to_end((by, item))
                    if written <= kept.position and written <= position:
                        found[item] = kept
                    elif log.first <= min(kept.position, position):
                        stale.append((item, kept))
        if stale:
            tally, updated = Tally(ids if by is By.ITEM else 0), {}
            for item, kept in stale:
                change = log.change(item, by, kept.position, position, tally)
                updated[item] = KeptSums.of(added(kept.sums, change), position)
            self.keep(updated.items(), by)
            found |= updated
        return found

    def keep(self, sums: Iterable[tuple[int, KeptSums]], by: By) -> None:
        with self._lock:
            for item, new in sums:
                old = self._kept.get((by, item))
                if new.position >= (old.position if old else self._log.first):
                    self._kept[by, item] = new
                    self._kept_bytes += new.nbytes - (old.nbytes if old else 0)
        self._on_growth()

    def evict(self, nbytes: int) -> None:
        """Frees that much of the least recently used sums, or all of them."""
        with self._lock:
            goal = self._kept_bytes - nbytes
            while self._kept and self._kept_bytes > goal:
                self._kept_bytes -= self._kept.popitem(last=False)[1].nbytes

    def close(self) -> None:
        """Calls that already have it may go on using it."""
        self._feed.close()

    def _follow(self, snapshot: Snapshot) -> None:
        changes = self._feed.drain(snapshot)
        with self._lock:
            self._last_written = with_room(self._last_written, len(snapshot.counts))
            if changes is None:  # anything may have changed, so no earlier position is of use
                position = self._log.stop + 1
                self._log = _Log(position, position, Rows.of([]), np.zeros(0, np.int32))
                self._last_written.fill(position)
                self._kept.clear()
                self._kept_bytes = 0
                return
            for rows, sign in ((changes.added.rows, 1), (changes.removed.rows, -1)):
                if len(rows.items):
                    self._log = self._log.extended(rows, sign)
                    self._last_written[rows.items] = self._log.stop


class CooccurrenceIndexes:
    """Every dataset's, in memory that the budget lends and may take back."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._lock = budget, threading.Lock()
        self._indexes: OrderedDict[Dataset, CooccurrenceIndex] = OrderedDict()  # least recent first
        budget.reclaim = lambda _: self._fit()

    def of(self, dataset: Dataset) -> CooccurrenceIndex:
        with self._lock:
            if dataset not in self._indexes:
                self._indexes[dataset] = CooccurrenceIndex(dataset, self._fit)
            self._indexes.move_to_end(dataset)
            return self._indexes[dataset]

    def forget_useless(self) -> None:
        with self._lock:
            for index in [index for index in self._indexes.values() if index.is_useless]:
                self._indexes.pop(index.dataset).close()
        self._fit()

    def _fit(self) -> None:
        budget = self._budget
        with self._lock:
            room = min(budget.spare + budget.lent, int(budget.limit * _SHARE_OF_THE_BUDGET))
            used = sum(index.nbytes for index in self._indexes.values())
            while self._indexes and used > room:
                oldest = next(iter(self._indexes.values()))
                used -= oldest.nbytes
                oldest.evict(used + oldest.nbytes - room)
                if used + oldest.nbytes > room:
                    self._indexes.pop(oldest.dataset).close()
                else:
                    used += oldest.nbytes
            budget.lent = used
