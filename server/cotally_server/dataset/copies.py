"""The copies that searches run on, so that queries and writes go on.

Dynamic CFP-Growth++ makes one for each search: every worker makes a pruned and merged copy of its
MEIT, and the workers exchange the results. Dynamic MIS keeps the copy, for thresholds that are
asked for again. It holds the almost frequent items too, so items cross the threshold by a change of
rank alone, and a search first merges in just the rows written since the last.
"""

import threading
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.budget import Budget
from cotally_server.dataset.dataset import Dataset
from cotally_server.dataset.feed import Changes, Feed
from cotally_server.dataset.view import View
from cotally_server.mining.database import Ranking, is_dense, labels_for
from cotally_server.mining.live import with_margin
from cotally_server.pool.pool import Pool
from cotally_server.pool.protocol import After, Merge, Offer, Open, Prune, ReadPruned, Request

_ITEMS_IN_AN_EXCHANGE = 2**23
_REMEMBERED_THRESHOLDS = 256
_MOST_LIVE_COPIES = 16
# A worker's rows and their spans, with what an index or a search adds.
_BYTES_FOR_AN_OCCURRENCE, _BYTES_FOR_A_ROW = 16, 24
# Reading the pruned rows of such a shard takes a millisecond or two, so writes may wait for it.
_SHARD_BYTES_TO_READ_AT_ONCE = 2**23


@dataclass(eq=False)
class _Copy:
    key: str
    dataset: Dataset
    items: Int32Array  # by label: the id
    nbytes: int
    room_for_changes: int  # in rows, before it has drifted so far that a new one is better
    feed: Feed = field(default_factory=Feed)

    def labels(self, size: int) -> Int32Array:
        return labels_for(self.items, size)


@dataclass
class Preparation:
    """What a search has taken from its view. `opening` does the rest, while writes go on."""

    copy: _Copy
    ranking: Ranking
    ids: int  # how many the dataset had
    changes: Changes | None  # None for a new copy
    live_key: Hashable | None
    offers: Sequence[Offer] = ()
    is_open: bool = False


class Copies:
    def __init__(self, pool: Pool, budget: Budget, live_memory: int) -> None:
        self._pool, self._budget, self._live_memory = pool, budget, live_memory
        self._lock = threading.Lock()
        self._live: dict[Hashable, _Copy] = {}  # least recently used first
        self._asked: dict[Hashable, None] = {}
        self._stale: list[_Copy] = []
        self.reuses = 0

    @property
    def live_bytes(self) -> int:
        return sum(copy.nbytes for copy in list(self._live.values()))

    def prepare(
        self, view: View, ranking: Ranking, thresholds: Hashable | None, cleanup: ExitStack
    ) -> Preparation:
        """`thresholds` identifies searches that may share a live copy."""
        key = thresholds and (view.state.uid, thresholds)
        ids = len(view.counts)
        if key and (prepared := self._reuse(key, ranking, ids)):
            cleanup.callback(self._finish, prepared)
            return prepared

        items = ranking.items
        if key and self._is_asked_again(key):
            near = view.counts >= with_margin(ranking.thresholds[ranking.anchors].min())
            near[items] = False
            items = np.append(items, np.flatnonzero(near)).astype(np.int32)
        else:
            key = None
        occurrences = int(view.counts[items].sum(dtype=np.int64))
        nbytes = self._pool.size * (
            _BYTES_FOR_AN_OCCURRENCE * occurrences + _BYTES_FOR_A_ROW * view.state.transactions
        )
        cleanup.enter_context(self._budget.reserve(nbytes + sum(view.dataset.shard_bytes)))
        copy = _Copy(
            self._pool.new_key(), view.dataset, items, nbytes, view.state.transactions // 2 + 1024
        )
        prepared = Preparation(copy, ranking, ids, None, key)
        cleanup.callback(self._finish, prepared)
        if key:
            view.dataset.feeds.add(copy.feed)
        # Freeing the last search's memory first lets this one reuse it. That must not be cancelled.
        tidying, labels = self._pool.tidying(), copy.labels(ids)
        # Only in dense data are many rows equal that the MEIT hasn't merged.
        merge = bool(key) or is_dense(occurrences, view.state.transactions, len(items))
        prune = Prune(copy.key, view.state.uid, view.scope, labels, merge)
        if max(view.dataset.shard_bytes) > _SHARD_BYTES_TO_READ_AT_ONCE:
            self._pool.ask_all(After([tidying], prune, background=False))
        else:
            both = After([tidying, prune], self._reading(copy), background=False)
            prepared.offers = self._pool.ask_all(both)
        return prepared

    def opening(
        self, prepared: Preparation, search: str, cancel: Cancel
    ) -> dict[int, list[Request[object]]]:
        """For each worker, the requests that leave it with the whole copy, open as `search`.

        They go with its first share of the search. Once all have run, the caller sets `is_open`.
        """
        copy, workers = prepared.copy, self._pool.size
        if prepared.changes is None:
            merges = self._exchange(prepared, cancel)
        else:
            labels = copy.labels(prepared.ids)
            changes = zip(prepared.changes, (1, -1), strict=True)
            parts = [
                (rows.relabel(labels), np.full(rows.n, sign, np.int32))
                for rows, sign in changes
                if rows.n
            ]
            merges = [Merge(copy.key, parts)] * workers
        ranks = prepared.ranking.labels(prepared.ids)[copy.items]
        request = Open(search, copy.key, ranks, prepared.ranking, keep=bool(prepared.live_key))
        return {worker: [merge, request] for worker, merge in enumerate(merges)}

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
            self._free(copy)

    def _is_asked_again(self, key: Hashable) -> bool:
        with self._lock:
            again = key in self._asked
            self._asked[key] = None
            if len(self._asked) > _REMEMBERED_THRESHOLDS:
                del self._asked[next(iter(self._asked))]
        return again and self._live_memory > 0

    def _reuse(self, key: Hashable, ranking: Ranking, ids: int) -> Preparation | None:
        with self._lock:
            copy = self._live.pop(key, None)  # so that no other search has it meanwhile
        if not copy:
            return None
        changes = copy.feed.drain()
        if changes:
            copy.room_for_changes -= changes.added.n + changes.removed.n
        if changes and copy.room_for_changes >= 0 and (copy.labels(ids)[ranking.items] >= 0).all():
            self.reuses += 1
            return Preparation(copy, ranking, ids, changes, key)
        self._free(copy)
        return None

    def _keep(self, key: Hashable, copy: _Copy) -> None:
        self._budget.hold(copy.key, copy.nbytes)
        with self._lock:
            if rival := self._live.pop(key, None):
                self._stale.append(rival)
            self._live[key] = copy
            while len(self._live) > _MOST_LIVE_COPIES or self.live_bytes > self._live_memory:
                self._stale.append(self._live.pop(next(iter(self._live))))

    def _finish(self, prepared: Preparation) -> None:
        if prepared.is_open and prepared.live_key:
            self._keep(prepared.live_key, prepared.copy)
        else:
            self._free(prepared.copy)

    def _free(self, copy: _Copy) -> None:
        copy.dataset.feeds.discard(copy.feed)
        self._budget.hold(copy.key, 0)
        self._pool.forget(copy.key)

    def _reading(self, copy: _Copy) -> ReadPruned:
        piece_items = _ITEMS_IN_AN_EXCHANGE // self._pool.size if self._pool.size > 1 else 0
        return ReadPruned(copy.key, piece_items)

    def _exchange(self, prepared: Preparation, cancel: Cancel) -> list[Merge]:
        """Each worker gets every other's pruned rows, through here, a bounded piece at a time.

        Returns the last round, unsent.
        """
        offers = prepared.offers or self._pool.ask_all(self._reading(prepared.copy), cancel)
        while True:
            merges = [
                Merge(
                    prepared.copy.key,
                    [p for other in offers if other is not own for p in other.pieces],
                )
                for own in offers
            ]
            if not any(offer.more for offer in offers):
                return merges
            offers = self._pool.ask(dict(enumerate(merges)), cancel)
