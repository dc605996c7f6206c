"""Items' co-occurrence sums in a view: from the index if it has them, or else from the shards."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.types import Int32Array, Int64Array, offsets
from cotally_server.dataset.cooccurrence_index import CooccurrenceIndex, KeptSums
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.view import View
from cotally_server.limits import MIB
from cotally_server.pool.requests import Holdings, Request
from cotally_server.trees.cooccurrence import NO_SUMS, SUM, By, Sums, SumsList, added, sums_in_shard
from cotally_server.trees.scope import EVERYTHING, Scope

_MOST_BYTES_AT_ONCE = size_threshold(128 * MIB, 512)
_LEAST_BYTES_AT_ONCE = size_threshold(4 * MIB, 0)  # which the budget always grants
_QUICK_TRANSACTIONS = size_threshold(2**16, 64)
_TRANSACTIONS_IN_A_REQUEST = size_threshold(2**20, 256)
_NOTHING = KeptSums.of(NO_SUMS, 0)


class Cooccurrences:
    """For one call. `position` is its snapshot's in the index, which serves no narrower scope."""

    def __init__(self, view: View, index: CooccurrenceIndex, position: int) -> None:
        self._view, self._index, self._position = view, index, position
        self._is_whole = view.scope == EVERYTHING

    def sums(self, items: Int32Array, by: By) -> SumsList:
        found = self._kept(items, by)
        missing = [item for item in items.tolist() if item not in found]
        return _listed(items, found | self._fetch(np.array(missing, np.int32), by))

    def in_groups(self, items: Int32Array) -> tuple[int, Callable[[], Iterator[SumsList]]]:
        """Their sums by item, in groups that each fit in memory, and fetched as they are used."""
        found = self._kept(items, By.ITEM)
        missing = np.array([at for at, x in enumerate(items.tolist()) if x not in found], np.int64)
        if not len(missing):
            whole = _listed(items, found)
            return 1, lambda: iter([whole])
        budget, copies = self._view.snapshot.budget, self._view.snapshot.pool.size + 2
        room = min((budget.spare + budget.lent) // (4 * copies), _MOST_BYTES_AT_ONCE)
        nbytes = np.zeros(len(items), np.int64)
        nbytes[missing] = self._most_bytes(items[missing])
        cuts = pieces(offsets(nbytes), max(room, _LEAST_BYTES_AT_ONCE // copies))
        only: list[SumsList] = []

        def group(cut: slice) -> SumsList:
            own = {item: found[item] for item in items[cut].tolist() if item in found}
            with budget.reserve(copies * int(nbytes[cut].sum())):
                return _listed(items, own | self._fetch(items[cut][nbytes[cut] > 0], By.ITEM))

        def groups() -> Iterator[SumsList]:
            if len(cuts) > 1:
                return map(group, cuts)
            only[:] = only or [group(cuts[0])]
            return iter(only)

        return len(cuts), groups

    def _kept(self, items: Int32Array, by: By) -> dict[int, KeptSums]:
        return self._index.find(items.tolist(), by, self._position) if self._is_whole else {}

    def _most_bytes(self, items: Int32Array) -> Int64Array:
        view = self._view
        longest = int(np.flatnonzero(view.snapshot.size_counts)[-1])
        entries = np.minimum(view.counts[items].astype(np.int64) * longest, view.distinct_items)
        return entries * SUM.itemsize

    def _fetch(self, items: Int32Array, by: By) -> dict[int, KeptSums]:
        found: dict[int, KeptSums] = {}
        if not len(items):
            return found
        work = offsets(self._view.counts[items])
        for piece in pieces(work, _TRANSACTIONS_IN_A_REQUEST):
            is_slow = self._is_whole and work[piece.stop] - work[piece.start] > _QUICK_TRANSACTIONS
            with self._index.slow_fetch if is_slow else nullcontext():
                self._view.snapshot.cancel.check()
                found |= self._kept(items[piece], by) if is_slow else {}
                if missing := [item for item in items[piece].tolist() if item not in found]:
                    found |= self._ask_shards(missing, by)
        return found

    def _ask_shards(self, items: list[int], by: By) -> dict[int, KeptSums]:
        snapshot = self._view.snapshot
        request = _AddUp(snapshot.shards, self._view.scope, np.array(items, np.int32), by)
        # What will be kept is not cancelled, or calls with a short deadline would never get it.
        replies = snapshot.pool.ask_all(request, None if self._is_whole else snapshot.cancel)
        found = {}
        for at, item in enumerate(items):
            parts = (sums[starts[at] : starts[at + 1]] for starts, sums in replies)
            found[item] = KeptSums.of(reduce(added, parts, NO_SUMS), self._position)
        if self._is_whole:
            self._index.keep(found.items(), by)
        return found


def _listed(items: Int32Array, found: dict[int, KeptSums]) -> SumsList:
    listed = [found.get(item, _NOTHING) for item in items.tolist()]
    return SumsList([each.sums for each in listed], [each.address for each in listed])


@dataclass
class _AddUp(Request[tuple[Int64Array, Sums]]):
    shard: ShardKey
    scope: Scope
    items: Int32Array
    by: By

    def run(self, worker: Holdings, cancel: Cancel) -> tuple[Int64Array, Sums]:
        shard = self.shard.find(worker)
        return sums_in_shard(shard, self.scope.tids(shard), self.items, self.by, cancel)
