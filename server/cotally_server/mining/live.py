"""Frequent itemsets that stay live: kept up from each write's own rows.

Mining starts a margin below each threshold, and the itemsets found become a standing Query-Tree
whose counts follow every write. Any other itemset had a count under the margin. To become frequent
it must make up the gap in the rows added since, so mining those few rows finds every such newcomer.
When a gap closes, or the added rows pile up, it is time to mine again.
"""

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, resized
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.driver import Growth
from cotally_server.mining.growth.work import Search
from cotally_server.mining.ranking import Constraints, ItemCounts, Kind, rank_items
from cotally_server.mining.thresholds import UNREACHABLE
from cotally_server.trees.cover_index import CoverIndex
from cotally_server.trees.intersect import count_on_index
from cotally_server.trees.meit import Meit
from cotally_server.trees.query_tree import Batch, QueryTree
from cotally_server.trees.walk import count_by_walk

_MOST_ROWS_TO_WALK = 64


class Standing:
    """A batch whose counts follow writes."""

    def __init__(self, batch: Batch, vector: Int32Array) -> None:
        self.batch, self.vector = batch, vector
        self._tree = QueryTree.of(batch, Cancel())

    @property
    def nbytes(self) -> int:
        arrays = self.vector, *self.batch, *self._tree[:4], self._tree.power_sets.place
        return sum(array.nbytes for array in arrays)

    def update(self, added: Rows, removed: Rows, cancel: Cancel) -> None:
        if added.n:
            self.vector = self.vector + self._count(added, cancel)
        if removed.n:
            self.vector = self.vector - self._count(removed, cancel)

    def _count(self, rows: Rows, cancel: Cancel) -> Int32Array:
        """The walk costs nothing to set up, and an index repays its set-up over many rows."""
        if rows.n <= _MOST_ROWS_TO_WALK:
            meit = Meit()
            meit.insert(rows)
            return self._tree.by_slot(count_by_walk(meit, self._tree, cancel))
        index = CoverIndex.of(rows)
        return count_on_index(index, index.everything(), self._tree, cancel)


def with_margin(mis: Int32Array) -> Int32Array:
    """About two standard deviations lower: more would multiply the itemsets of dense data."""
    margin: Int32Array = np.minimum(2 * np.sqrt(mis), mis / 4).astype(np.int32)
    return mis - margin


class LiveItemsets:
    """The itemsets that are frequent or nearly so, as sorted rows of ids."""

    def __init__(self, tracked: RowBag, standing: Standing, ceilings: Int32Array, n: int) -> None:
        """No untracked itemset that holds item i has a count above ceilings[i]."""
        self.tracked = tracked
        self._parts = [standing]
        self._ceilings = ceilings
        self._added = RowBag()
        self._added_counts = np.zeros(len(ceilings), np.int32)
        # By item: the most added rows that any untracked itemset with the item can be in.
        self._gains = np.zeros(len(ceilings), np.int32)
        # Past these, mining the added rows would cost about as much as mining everything.
        self._room_for_rows = n // 8 + 16
        self._room_for_itemsets = tracked.rows.n + 4096

    @property
    def nbytes(self) -> int:
        by_item = 3 * self._ceilings.nbytes
        return (
            self.tracked.nbytes + self._added.nbytes + by_item + sum(p.nbytes for p in self._parts)
        )

    @property
    def counts(self) -> Int32Array:
        return np.concatenate([part.vector for part in self._parts])

    def update(self, added: Rows, removed: Rows, items: int, cancel: Cancel) -> bool:
        """Follows some writes. False means that it is cheaper to mine again."""
        self._room_for_rows -= added.n
        if self._room_for_rows < 0:
            return False
        for part in self._parts:
            part.update(added, removed, cancel)
        if items > len(self._ceilings):
            self._ceilings = resized(self._ceilings, items)
            self._added_counts = resized(self._added_counts, items)
            self._gains = resized(self._gains, items)
        if added.n:
            self._added.add(added)
            added.add_counts(self._added_counts)
            added.add_counts(self._gains)
        return True

    def newcomers(
        self, item_counts: ItemCounts, mis: Int32Array, constraints: Constraints, cancel: Cancel
    ) -> Rows | None:
        """Every untracked itemset that may be frequent now, or None if only mining again can tell.

        The caller must `track` them.
        """
        anchors = np.flatnonzero(item_counts.counts >= mis)
        gaps = mis[anchors] - self._ceilings[anchors]
        if gaps.min(initial=1) <= 0:
            return None
        due = self._gains[anchors] >= gaps
        if not due.any():
            return Rows.of([])
        # Searching a little below its gap leaves an anchor alone for some writes to come.
        anchors, gaps = anchors[due], gaps[due] - gaps[due] // 4
        self._gains[anchors] = gaps - 1
        thresholds = np.full(len(mis), UNREACHABLE, np.int32)
        thresholds[anchors] = gaps

        added = item_counts._replace(counts=self._added_counts, reach=self._added_counts)
        ranking = rank_items(added, thresholds, constraints)
        rows = self._added.rows.relabel(ranking.labels(len(mis)))
        database = Database(rows, self._added.weights, ranking)
        growth, search = Growth(database, ranking), Search.of(Kind.ALL, constraints)
        found, room = [], self._room_for_itemsets
        for table in growth.run(search, ranking.anchors, cancel, buffer=4096):
            itemsets = table["items"].take(slice(None)).relabel(ranking.items)
            found.append(itemsets.take(self.tracked.find(itemsets) < 0))
            room -= found[-1].n
            if room < 0:
                return None
        return Rows.concatenate(found)

    def track(self, newcomers: Standing) -> None:
        """The latecomers share a second tree, so that the first is never built again."""
        itemsets = newcomers.batch.itemsets
        self.tracked.add(itemsets.relabel(np.arange(len(self._ceilings), dtype=np.int32)))
        self._room_for_itemsets -= itemsets.n
        if len(self._parts) > 1:
            earlier = self._parts.pop()
            batch = Batch.of(Rows.concatenate([earlier.batch.itemsets, itemsets]))
            newcomers = Standing(batch, np.concatenate((earlier.vector, newcomers.vector)))
        self._parts.append(newcomers)
