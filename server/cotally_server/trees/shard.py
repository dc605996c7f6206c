"""One worker's share of a dataset: a MEIT that holds its rows, and a cover index over them."""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import get_bit
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import (
    BoolArray,
    Int32Array,
    Int64Array,
    UInt64Array,
    offsets,
    with_room,
)
from cotally_server.trees.cover_index import CoverIndex, add_tids, remove_tids
from cotally_server.trees.intersect import count_batch
from cotally_server.trees.meit import Meit
from cotally_server.trees.pruning import PrunedTree
from cotally_server.trees.query_tree import Batch, QueryTree
from cotally_server.trees.walk import count_by_walk

_INDEX_SPARE = 0.125
_TOLERATED_DEAD_TIDS = size_threshold(256, 2)


class Scope(NamedTuple):
    """The transactions with all the items of `within`, and none of `without`."""

    within: tuple[int, ...] = ()
    without: tuple[int, ...] = ()

    def admits(self, rows: Rows) -> BoolArray:
        """For rows that are sets."""
        admitted = np.ones(rows.n, np.bool_)
        for items, wanted in ((self.within, len(set(self.within))), (self.without, 0)):
            if items:
                admitted &= rows.sum(np.isin(rows.items, items)) == wanted
        return admitted


EVERYTHING = Scope()


class Entries(NamedTuple):
    """Transactions as a shard takes them."""

    rows: Rows
    serials: Int64Array  # their numbers in the store, rising
    seniority: Int64Array  # of equal rows, the lowest is deleted first


class Shard:
    def __init__(self) -> None:
        self.is_whole = False  # while it waits for the rest of a write
        self.meit = Meit()
        self.index = CoverIndex(Rows.of([]))
        self._tids = self._live = 0
        self._alive = bitmaps.zeros(0)
        self._leaving: list[Int32Array] = []  # the nodes of dead tids that the MEIT still counts
        # By tid.
        self._node = np.zeros(0, np.int32)
        self._serial = np.zeros(0, np.int64)
        self._seniority = np.zeros(0, np.int64)
        self._next_equal = np.zeros(0, np.int32)  # a node's tids form a ring, in rising order
        self._is_by_seniority = True  # as tids are, unless rows bring their own ids or times
        # By node.
        self._latest_tid = np.zeros(0, np.int32)

    @property
    def nbytes(self) -> int:
        arrays = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        return self.meit.nbytes + self.index.nbytes + sum(array.nbytes for array in arrays)

    def insert(self, entries: Entries, more: bool = False) -> None:
        """Adds rows. With `more`, indexing waits for a later call, which must precede any read."""
        first, stop = self._tids, self._tids + entries.rows.n
        self._node = with_room(self._node, stop)
        self._serial = with_room(self._serial, stop)
        self._seniority = with_room(self._seniority, stop)
        self._next_equal = with_room(self._next_equal, stop)
        self._alive = with_room(self._alive, bitmaps.words_for(stop))
        self._node[first:stop] = self.meit.insert(entries.rows)
        self._serial[first:stop] = entries.serials
        self._seniority[first:stop] = entries.seniority
        latest = self._seniority[max(first - 1, 0) : stop]
        self._is_by_seniority = self._is_by_seniority and bool((latest[1:] >= latest[:-1]).all())
        self._latest_tid = with_room(self._latest_tid, len(self.meit.nodes), -1)
        _chain(self._node[:stop], first, self._next_equal, self._latest_tid)
        add_tids(self._alive, np.arange(first, stop))
        self._tids, self._live = stop, self._live + stop - first
        if more:
            return
        if self.index.tids == first and stop <= self.index.capacity:
            self.index.append(entries.rows)
        elif self._live < self._tids:
            self._rebuild()
        else:
            self.meit.trim()
            rows = self.meit.rows(self._node[:stop]) if first else entries.rows
            self.index = CoverIndex(rows, _INDEX_SPARE)

    def remove(self, serials: Int64Array, more: bool = False) -> None:
        """Removes the transactions with these distinct serials, all of which it must hold.

        With `more`, the MEIT waits for a later call, so that a large delete rebuilds it only once.
        """
        if len(serials):
            tids = np.searchsorted(self._serial[: self._tids], serials)
            remove_tids(self._alive, tids)
            self._live -= len(tids)
            self._leaving.append(self._node[tids])
        if more or not self._leaving:
            return
        if self._tids - self._live > self._live // 2 + _TOLERATED_DEAD_TIDS:
            self._rebuild()
        else:
            nodes, self._leaving = np.concatenate(self._leaving), []
            self.meit.delete(nodes, np.ones(len(nodes), np.int32))

    def select(self, rows: Rows, limits: Int64Array) -> Int64Array:
        """The serials of the first limits[i] transactions equal to each of these distinct rows."""
        ends = self.meit.find(rows)
        ends, limits = ends[ends >= 0], limits[ends >= 0]
        equal = self.meit.nodes["own"][ends]
        if self._is_by_seniority:  # a common row may have millions of copies
            equal = np.minimum(equal, limits)
        starts = offsets(equal)
        tids = Rows(starts, np.empty(starts[-1], np.int32))
        _list_equal(ends, self._latest_tid, self._next_equal, self._alive, tids)
        chosen = tids.items
        if (equal > limits).any():
            row = np.repeat(np.arange(len(ends)), equal)
            chosen = chosen[np.lexsort((self._seniority[chosen], row))]
            chosen = chosen[np.arange(len(chosen)) - starts[row] < limits[row]]
        return self._serial[chosen]

    def tids_in(self, scope: Scope) -> UInt64Array:
        alive = self._alive[: bitmaps.words_for(self._tids)]
        tids = self.index.having(alive, scope.within)
        return self.index.lacking(tids, ([item] for item in scope.without))

    def count(self, batch: Batch, scope: Scope, cancel: Cancel) -> Int32Array:
        """The count for each slot of a batch, by whichever way of counting is cheaper."""
        # For each Query-Tree node, the walk may visit every MEIT node, and the index reads a word
        # for every 64 tids, at about 16 words to one visit. The walk knows nothing of scopes.
        if scope == EVERYTHING and len(self.meit.nodes) < 8 + self._tids // (64 * 16):
            tree = QueryTree.of(batch, cancel)
            return tree.by_slot(count_by_walk(self.meit, tree, cancel))
        return count_batch(self.index, self.tids_in(scope), batch, cancel)

    def item_counts(self, scope: Scope) -> tuple[int, Int32Array]:
        """How many transactions a scope has, and how many of them hold each item."""
        tids = self.tids_in(scope)
        return int(np.bitwise_count(tids).sum()), self.index.item_counts(tids)

    def pruned(self, scope: Scope, labels: Int32Array) -> PrunedTree:
        if scope == EVERYTHING:
            return PrunedTree.of(self.meit, self.meit.nodes["own"], labels)
        weights = np.bincount(self._node[bitmaps.members(self.tids_in(scope))])
        return PrunedTree.of(self.meit, weights, labels)

    @property
    def nodes(self) -> Int32Array:
        """By tid, the MEIT node at which its row ends."""
        return self._node[: self._tids]

    def _rebuild(self) -> None:
        """Starts again from the live rows, which frees dead tids and the labels of dead nodes."""
        tids = bitmaps.members(self._alive)
        rows = self.meit.rows(self._node[tids])
        entries = Entries(rows, self._serial[tids], self._seniority[tids])
        Shard.__init__(self)
        self.insert(entries)


@kernel
def _chain(node: Int32Array, first: int, following: Int32Array, latest: Int32Array) -> None:
    for tid in range(first, len(node)):
        last = latest[node[tid]]
        following[tid] = tid
        if last >= 0:
            following[tid], following[last] = following[last], tid
        latest[node[tid]] = tid


@kernel
def _list_equal(
    ends: Int32Array, latest: Int32Array, following: Int32Array, alive: UInt64Array, out: Rows
) -> None:
    """Lists each node's first live tids. The dead ones before them leave the ring."""
    for row, end in enumerate(ends):
        tid = latest[end]
        for at in range(out.starts[row], out.starts[row + 1]):
            tid = following[tid]
            while not get_bit(alive, 0, tid):
                tid = following[tid]
            out.items[at] = tid
        if out.starts[row] < out.starts[row + 1]:
            following[latest[end]] = out.items[out.starts[row]]
