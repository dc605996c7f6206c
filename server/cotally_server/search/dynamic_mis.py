"""Dynamic MIS (Abuzayed and Ergenç 2017): the copy stays live, for thresholds that are asked again.

It holds the almost frequent items too, so items cross the threshold by a change of rank alone. A
search first merges in the rows written since the last, and sorts only the rows that they disturb.
"""

import threading
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.view import View
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.updated import LiveDatabase
from cotally_server.mining.live import with_margin
from cotally_server.mining.ranking import Ranking, labels_for
from cotally_server.pool.pool import Pipeline
from cotally_server.pool.requests import Holdings, Request
from cotally_server.search.dynamic_cfp_growth import (
    CopiedRows,
    PrunedCopy,
    WeightedRows,
    pruned_copy,
)

_REMEMBERED_THRESHOLDS = 256
_MOST_LIVE_COPIES = 16


class LiveCopy(PrunedCopy):
    def __init__(
        self, view: View, items: Int32Array, cleanup: ExitStack, keep: Callable[["LiveCopy"], None]
    ) -> None:
        self.dataset, self.feed, self._keep = view.snapshot.dataset, view.snapshot.follow(), keep
        # In rows, before it has drifted so far that a new one is better.
        self._room_for_changes = view.state.transactions // 2 + 1024
        self._changes: list[WeightedRows] | None = None
        with ExitStack() as on_failure:
            on_failure.callback(self.feed.close)
            super().__init__(view, items, cleanup, merge=True)
            on_failure.pop_all()

    @property
    def is_reused(self) -> bool:
        return self._changes is not None

    def catch_up(self, view: View, ranking: Ranking) -> bool:
        """Takes the rows written since its last search. False means that a new copy is needed."""
        if not (changes := self.feed.drain(view.snapshot)):
            return False
        labels = labels_for(self.items, len(view.counts))
        self.is_complete, self.ids = False, len(labels)
        self._room_for_changes -= changes.added.n + changes.removed.n
        self._changes = [
            (rows.relabel(labels), np.full(rows.n, sign, np.int32))
            for rows, sign in ((changes.added.rows, 1), (changes.removed.rows, -1))
            if rows.n
        ]
        return self._room_for_changes >= 0 and bool((labels[ranking.items] >= 0).all())

    def complete(self, pipeline: Pipeline, cancel: Cancel) -> None:
        if self._changes is None:
            super().complete(pipeline, cancel)
        else:
            for worker in {*self.holders}:
                pipeline.defer(worker, _Update(self.key, self._changes))

    def finish(self) -> None:
        if self.is_complete:
            self.dataset.resources.budget.hold(self.key, self.nbytes)
            self._keep(self)
        else:
            self.free()

    def free(self) -> None:
        self.feed.close()
        self.dataset.resources.budget.hold(self.key, 0)
        super().finish()


class _LiveRows:
    """A live copy as a worker holds it, from its second search on."""

    def __init__(self, searched: CopiedRows) -> None:
        assert searched.bag
        (ranks, _), database = cast(tuple[tuple[bytes, int], Database], searched.ordered)
        self._bag, self._live = searched.bag, LiveDatabase(database, np.frombuffer(ranks, np.int32))
        self._has_changed = False

    def add(self, rows: Rows, weights: Int32Array) -> None:
        self._bag.add(rows, weights)
        self._has_changed = True

    def in_order(self, ranks: Int32Array, ranking: Ranking) -> Database:
        if self._has_changed or not np.array_equal(ranks, self._live.ranks):
            self._live = self._live.update(self._bag.rows, self._bag.weights, ranks, ranking)
            self._has_changed = False
        return self._live.database


@dataclass
class _Update(Request[None]):
    background = True
    copy: str
    changes: list[WeightedRows]

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        if isinstance(worker[self.copy], CopiedRows):
            worker[self.copy] = _LiveRows(worker[self.copy])
        for rows, weights in self.changes:
            worker[self.copy].add(rows, weights)


class LiveCopies:
    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._lock = threading.Lock()
        self._live: dict[Hashable, LiveCopy] = {}  # least recently used first
        self._asked: dict[Hashable, None] = {}
        self._stale: list[LiveCopy] = []
        self.reuses = 0

    @property
    def live_bytes(self) -> int:
        return sum(copy.nbytes for copy in list(self._live.values()))

    def copy_for(
        self, thresholds: Hashable, view: View, ranking: Ranking, cleanup: ExitStack
    ) -> PrunedCopy:
        key = view.state.uid, thresholds
        with self._lock:
            copy = self._live.pop(key, None)  # so that no other search has it meanwhile
            is_asked_again = key in self._asked
            self._asked[key] = None
            if len(self._asked) > _REMEMBERED_THRESHOLDS:
                del self._asked[next(iter(self._asked))]
        if copy and copy.catch_up(view, ranking):
            self.reuses += 1
            cleanup.callback(copy.finish)
            return copy
        if copy:
            copy.free()
        if not (is_asked_again and self._memory):
            return pruned_copy(view, ranking, cleanup)
        near = view.counts >= with_margin(ranking.thresholds[ranking.anchors].min())
        near[ranking.items] = False
        items = np.append(ranking.items, np.flatnonzero(near)).astype(np.int32)
        return LiveCopy(view, items, cleanup, partial(self._keep, key))

    def clear(self) -> None:
        with self._lock:
            self._stale += self._live.values()
            self._live.clear()

    def forget_stale(self) -> None:
        """Frees the live copies that were evicted, or whose datasets have moved on without them."""
        with self._lock:
            for key, copy in list(self._live.items()):
                if copy.dataset.is_dropped or copy.feed.has_overflowed:
                    self._stale.append(self._live.pop(key))
            stale, self._stale = self._stale, []
        for copy in stale:
            copy.free()

    def _keep(self, key: Hashable, copy: LiveCopy) -> None:
        with self._lock:
            if rival := self._live.pop(key, None):
                self._stale.append(rival)
            self._live[key] = copy
            while len(self._live) > _MOST_LIVE_COPIES or self.live_bytes > self._memory:
                self._stale.append(self._live.pop(next(iter(self._live))))
