"""Dynamic MIS (Abuzayed and Ergenç 2017): the copy stays live, for thresholds that are asked again.

The workers hold it as a MIS-tree, with the almost frequent items too. A search first updates that
with the rows written since the last.
"""

import threading
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.view import View
from cotally_server.mining.growth.mis_tree import MisTree
from cotally_server.mining.live import with_margin
from cotally_server.mining.ranking import Ranking, labels_for
from cotally_server.pool.pool import Pipeline
from cotally_server.pool.requests import Holdings, Request
from cotally_server.search.dynamic_cfp_growth import (
    PrunedCopy,
    WeightedRows,
    pruned_copy,
)

_REMEMBERED_THRESHOLDS = 256
_MOST_LIVE_COPIES = 16


class LiveCopy(PrunedCopy):
    growth = 1.75  # with its links, its spare room and its bag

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
        written = [(changes.added.rows, labels, 1), (changes.removed.rows, labels, -1)]
        self._room_for_changes -= changes.added.n + changes.removed.n
        if (labels[ranking.items] < 0).any():
            # Some item has leapt over the margin. Its rows are replaced by ones that have it.
            items = _with_almost_frequent(view, ranking)
            newcomers = items[labels[items] < 0]
            self._room_for_changes -= 2 * int(view.counts[newcomers].sum(dtype=np.int64))
            if self._room_for_changes < 0:
                return False
            snapshot, self.items = view.snapshot, np.append(self.items, newcomers)
            rows = Rows.concatenate(snapshot.ask_shards(_RowsWith(snapshot.shards, newcomers)))
            written += [(rows, labels, -1), (rows, labels_for(self.items, self.ids), 1)]
        self._changes = [
            (rows.relabel(by_id), np.full(rows.n, sign, np.int32))
            for rows, by_id, sign in written
            if rows.n
        ]
        return self._room_for_changes >= 0

    def complete(self, pipeline: Pipeline, cancel: Cancel) -> None:
        request: Request[None]
        if self._changes is None:
            super().complete(pipeline, cancel)
            request = _Plant(self.key)
        else:
            request = _Update(self.key, self._changes)
        for worker in {*self.holders}:
            pipeline.defer(worker, request)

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


def _with_almost_frequent(view: View, ranking: Ranking) -> Int32Array:
    near = view.counts >= with_margin(ranking.thresholds[ranking.anchors].min())
    near[ranking.items] = False
    return np.append(ranking.items, np.flatnonzero(near)).astype(np.int32)


@dataclass
class _RowsWith(Request[Rows]):
    """Those that hold any of some items."""

    shard: ShardKey
    items: Int32Array

    def run(self, worker: Holdings, cancel: Cancel) -> Rows:
        shard = self.shard.find(worker)
        others = shard.index.lacking(shard.alive, self.items[:, None].tolist())
        return shard.rows(bitmaps.members(shard.alive & ~others))


@dataclass
class _Plant(Request[None]):
    """Makes a MIS-tree of a whole copy."""

    background = True
    copy: str

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        worker[self.copy] = MisTree(worker[self.copy].bag)


@dataclass
class _Update(Request[None]):
    background = True
    copy: str
    changes: list[WeightedRows]

    def run(self, worker: Holdings, cancel: Cancel) -> None:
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
        if copy:
            with ExitStack() as unless_reused:
                unless_reused.callback(copy.free)
                if copy.catch_up(view, ranking):
                    unless_reused.pop_all()
                    cleanup.callback(copy.finish)
                    self.reuses += 1
                    return copy
        if not (is_asked_again and self._memory):
            return pruned_copy(view, ranking, cleanup)
        items = _with_almost_frequent(view, ranking)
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
