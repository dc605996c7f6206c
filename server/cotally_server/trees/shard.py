"""One worker's share of a dataset: a MEIT that holds its rows, and a cover index over them.

One thread writes to a `Shard`, and any number read its versions, with no lock. A write only adds to
the ends of the large arrays, and copies the small ones that it changes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays import bitmaps
from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.bitmaps import get_bit, lowest_bit
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import (
    AnyArray,
    BoolArray,
    Int32Array,
    Int64Array,
    UInt64Array,
    offsets,
    with_room,
)
from cotally_server.trees.cover_index import CoverIndex, add_tids, remove_tids
from cotally_server.trees.details import NO_CUSTOMER, Details, absent, empty_column, is_present
from cotally_server.trees.intersect import count_batch
from cotally_server.trees.meit import Meit
from cotally_server.trees.paths import Paths
from cotally_server.trees.pruning import PrunedTree
from cotally_server.trees.query_tree import Batch, QueryTree
from cotally_server.trees.walk import count_by_walk

_INDEX_SPARE = 0.125
_TOLERATED_DEAD_TIDS = size_threshold(256, 2)
_TOLERATED_DEAD_OCCURRENCES = 2**20
_ITEMS_IN_A_PIECE = size_threshold(2**20, 2**8)
_AFTER_EVERY_TIME = 2**61


class Entries(NamedTuple):
    """Transactions as a shard takes them."""

    rows: Rows
    serials: Int64Array  # their numbers in the store, rising
    times: Int64Array
    has_id: BoolArray
    details: Details


class Selection(NamedTuple):
    """Transactions that equal some listed rows."""

    row: Int64Array  # which of those each one equals
    seniority: Int64Array  # of equal rows, the lowest is deleted first, and then the lowest serial
    serials: Int64Array

    def first(self, limits: Int64Array) -> "Selection":
        """The limits[i] most senior of those that equal row i."""
        equal = np.bincount(self.row, minlength=len(limits))
        if (equal <= limits).all():
            return self
        order = np.lexsort((self.serials, self.seniority, self.row))
        row = self.row[order]
        chosen = order[np.arange(len(row)) - offsets(equal)[row] < limits[row]]
        return Selection(*(column[chosen] for column in self))


@dataclass(eq=False, slots=True)
class ShardVersion:
    """A shard as one write left it. Its methods take a bitmap of live tids, or None for all."""

    alive: UInt64Array
    index: CoverIndex
    paths: Paths
    walkable: Meit | None  # a copy of the MEIT, if that is so small that a walk beats the index
    occurrences: int
    # By tid.
    nodes: Int32Array  # the MEIT node at which its row ends
    sizes: Int32Array
    times: Int64Array
    customers: Int32Array | None  # below `customer_count`, or -1
    attributes: dict[int, AnyArray]  # as in `Details`
    customer_count: int
    cache: dict[Any, Any] = field(default_factory=dict)  # for what readers work out from it

    def bytes_apart_from(self, other: "ShardVersion") -> int:
        pairs = zip(self._arrays(), other._arrays(), strict=False)
        return sum(ours.nbytes for ours, theirs in pairs if not np.may_share_memory(ours, theirs))

    def rows(self, tids: AnyArray) -> Rows:
        """Those of the listed tids, which must be live."""
        return self.paths.rows(self.nodes[tids], int(self.sizes[tids].sum(dtype=np.int64)))

    def count(self, batch: Batch, tids: UInt64Array | None, cancel: Cancel) -> Int32Array:
        """The count for each slot of a batch, by whichever way of counting is cheaper."""
        if tids is None and self.walkable:
            tree = QueryTree.of(batch, cancel)
            return tree.by_slot(count_by_walk(self.walkable, tree, cancel))
        return count_batch(self.index, self.alive if tids is None else tids, batch, cancel)

    def pruned(self, tids: UInt64Array | None, labels: Int32Array) -> PrunedTree:
        weights = np.zeros(len(self.paths.nodes), np.int32)
        _count_by_node(self.alive if tids is None else tids, self.nodes, weights)
        return PrunedTree.of(self.paths, weights, labels, self.occurrences)

    def _arrays(self) -> list[AnyArray]:
        by_tid = self.alive, self.nodes, self.sizes, self.times
        return [*self.index.covers[:-1], *self.paths, *by_tid, *self.attributes.values()]


class Shard:
    def __init__(self) -> None:
        self.meit = Meit()
        self.index = CoverIndex.of(Rows.of([]))
        self._tids = self._live = self._dead_occurrences = 0
        self._alive, self._is_alive_shared = bitmaps.zeros(0), False
        self._leaving: list[Int32Array] = []  # the nodes of dead tids that the MEIT still counts
        self._item_counts = np.zeros(0, np.int32)  # among dead tids too
        self._digests = RowBag()  # by customer, in two halves
        # By tid.
        self._node = np.zeros(0, np.int32)
        self._size = np.zeros(0, np.int32)
        self._serial: AnyArray = np.zeros(0, np.uint32)  # widened when one needs it
        self._time = np.zeros(0, np.int64)
        self._has_id = np.zeros(0, np.bool_)
        self._customer: Int32Array | None = None
        self._attributes: dict[int, AnyArray] = {}
        self._next_equal = np.zeros(0, np.int32)  # a node's tids form a ring, in rising order
        self._is_by_seniority = True  # as tids are, unless rows bring their own ids or times
        # By node.
        self._latest_tid = np.zeros(0, np.int32)

    @property
    def nbytes(self) -> int:
        arrays = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        columns = sum(array.nbytes for array in (*arrays, *self._attributes.values()))
        return self.meit.nbytes + self.index.nbytes + self._digests.nbytes + columns

    def version(self) -> ShardVersion:
        tids, self._is_alive_shared = self._tids, True
        # For each Query-Tree node, the walk may visit every MEIT node, and the index reads a word
        # for every 64 tids, at about 16 words to one visit.
        is_walkable = len(self.meit.nodes) < 8 + tids // (64 * 16)
        return ShardVersion(
            self._alive[: bitmaps.words_for(tids)],
            self.index,
            self.meit.paths,
            self.meit.frozen() if is_walkable else None,
            self.meit.occurrences,
            self._node[:tids],
            self._size[:tids],
            self._time[:tids],
            None if self._customer is None else self._customer[:tids],
            {key: column[:tids] for key, column in self._attributes.items()},
            len(self._digests.weights),
        )

    def write(self, added: Entries, removed: Int64Array, more: bool = False) -> None:
        """Adds rows, and then removes those with these distinct serials, which it must hold.

        With `more`, indexing waits for a later call, which must come before the next `version`.
        """
        first = self._tids
        self._own_alive(first + len(added.serials))
        if len(added.serials):
            self._insert(added)
        if len(removed):
            self._remove(removed)
        if more:
            return
        is_outgrown = self.index.tids < first or self._tids > self.index.capacity
        if self._has_too_many_dead() or (is_outgrown and self._live < self._tids):
            self._rebuild()
        elif is_outgrown:
            self._index_afresh()
        else:
            if len(added.serials):
                self.index = self.index.extended(added.rows)
            if self._leaving:
                nodes, self._leaving = np.concatenate(self._leaving), []
                self.meit.delete(nodes, np.ones(len(nodes), np.int32))

    def select(self, rows: Rows, limits: Int64Array) -> Selection:
        """The limits[i] most senior transactions that equal each of these distinct rows."""
        ends = self.meit.find(rows)
        equal = np.where(ends >= 0, self.meit.nodes["own"][ends], 0)
        if self._is_by_seniority:  # a common row may have millions of copies
            equal = np.minimum(equal, limits)
        starts = offsets(equal)
        tids = Rows(starts, np.empty(starts[-1], np.int32))
        _list_equal(ends, self._latest_tid, self._next_equal, self._alive, tids)
        row = np.repeat(np.arange(len(ends)), equal)
        serials = self._serial[tids.items].astype(np.int64)
        return Selection(row, self._seniority(tids.items), serials).first(limits)

    def serials_of(self, customers: Int64Array) -> Int64Array:
        """Those of the transactions of the customers with these digests."""
        if self._customer is None:
            return np.empty(0, np.int64)
        numbers, tids = self._digests.find(_halves(customers)), bitmaps.members(self._alive)
        chosen = tids[np.isin(self._customer[tids], numbers[numbers >= 0])]
        return self._serial[chosen].astype(np.int64)

    def _seniority(self, tids: AnyArray | slice) -> Int64Array:
        return self._time[tids] + self._has_id[tids] * _AFTER_EVERY_TIME

    def _own_alive(self, tids: int) -> None:
        if self._is_alive_shared or tids > 64 * len(self._alive):
            shared, self._alive = self._alive, bitmaps.zeros(bitmaps.words_for(tids))
            self._alive[: len(shared)], self._is_alive_shared = shared, False

    def _make_room(self, tids: int) -> None:
        if tids > len(self._node):
            self._node, self._size = with_room(self._node, tids), with_room(self._size, tids)
            self._serial, self._time = with_room(self._serial, tids), with_room(self._time, tids)
            self._has_id = with_room(self._has_id, tids)
            self._next_equal = with_room(self._next_equal, tids)

    def _insert(self, entries: Entries) -> None:
        first, stop = self._tids, self._tids + entries.rows.n
        self._make_room(stop)
        if entries.serials[-1] >= 2**32:
            self._serial = self._serial.astype(np.int64, copy=False)
        items = int(entries.rows.items.max(initial=-1)) + 1
        self._item_counts = with_room(self._item_counts, items)
        entries.rows.add_counts(self._item_counts)
        self._node[first:stop] = self.meit.insert(entries.rows)
        self._size[first:stop], self._serial[first:stop] = entries.rows.sizes, entries.serials
        self._time[first:stop], self._has_id[first:stop] = entries.times, entries.has_id
        self._insert_details(entries.details, slice(first, stop))
        if self._is_by_seniority:
            latest = self._seniority(slice(max(first - 1, 0), stop))
            self._is_by_seniority = bool((latest[1:] >= latest[:-1]).all())
        self._latest_tid = with_room(self._latest_tid, len(self.meit.nodes), -1)
        _chain(self._node[:stop], first, self._next_equal, self._latest_tid)
        add_tids(self._alive, np.arange(first, stop))
        self._tids, self._live = stop, self._live + stop - first

    def _insert_details(self, details: Details, tids: slice) -> None:
        if self._customer is not None:
            self._customer = with_room(self._customer, tids.stop, -1)
        if details.customers is not None and (known := details.customers != NO_CUSTOMER).any():
            if self._customer is None:
                self._customer = np.full(tids.stop, -1, np.int32)
            self._customer[tids][known] = self._digests.add(_halves(details.customers[known]))
        for key, column in self._attributes.items():
            self._attributes[key] = with_room(column, tids.stop, absent(column.dtype))
        for key, column in details.attributes.items():
            if is_present(column).any():
                if key not in self._attributes:
                    self._attributes[key] = empty_column(key, tids.stop)
                self._attributes[key][tids] = column

    def _remove(self, serials: Int64Array) -> None:
        tids = np.searchsorted(self._serial[: self._tids], serials.astype(self._serial.dtype))
        remove_tids(self._alive, tids)
        self._live -= len(tids)
        self._dead_occurrences += int(self._size[tids].sum(dtype=np.int64))
        self._leaving.append(self._node[tids])

    def _has_too_many_dead(self) -> bool:
        return (
            self._tids - self._live > self._live // 2 + _TOLERATED_DEAD_TIDS
            or self._dead_occurrences > self.meit.occurrences // 2 + _TOLERATED_DEAD_OCCURRENCES
        )

    def _index_afresh(self) -> None:
        """For a shard with no dead tid."""
        if self._tids > 2 * self.index.tids:  # else the copy isn't worth the memory
            self.meit.settle()
        paths, nodes = self.meit.paths, self._node[: self._tids]
        rows = (paths.rows(nodes[some], items) for some, items in _pieces(self._size[: self._tids]))
        counts = np.trim_zeros(self._item_counts, "b")
        self.index = CoverIndex(counts, self._tids, rows, _INDEX_SPARE)

    def _rebuild(self) -> None:
        """Starts again from the live rows, which frees dead tids, nodes, labels and customers."""
        live, old = bitmaps.members(self._alive), self.version()
        serials, has_id = self._serial, self._has_id
        digests = np.append(self._digests.rows.items.view(np.int64), NO_CUSTOMER)
        Shard.__init__(self)
        self._own_alive(len(live))
        self._make_room(len(live))
        for some, _ in _pieces(old.sizes[live]):
            tids = live[some]
            customers = None if old.customers is None else digests[old.customers[tids]]
            details = Details(customers, {key: each[tids] for key, each in old.attributes.items()})
            self._insert(
                Entries(old.rows(tids), serials[tids], old.times[tids], has_id[tids], details)
            )
        self._index_afresh()


def _pieces(sizes: Int32Array) -> Iterator[tuple[slice, int]]:
    """Runs of rows, each with how many items it has, so that no copy of a whole shard is made."""
    starts = offsets(sizes)
    for some in pieces(starts, _ITEMS_IN_A_PIECE):
        yield some, int(starts[some.stop] - starts[some.start])


def _halves(digests: Int64Array) -> Rows:
    return Rows(np.arange(len(digests) + 1) * 2, digests.view(np.int32))


@kernel
def _count_by_node(tids: UInt64Array, node: Int32Array, counts: Int32Array) -> None:
    for word in range(len(tids)):
        bits = int(np.int64(tids[word]))
        while bits:
            counts[np.uint32(node[np.uint64(word * 64 + lowest_bit(bits))])] += 1
            bits &= bits - 1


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
        if out.starts[row] == out.starts[row + 1]:
            continue
        tid = latest[end]
        for at in range(out.starts[row], out.starts[row + 1]):
            tid = following[tid]
            while not get_bit(alive, 0, tid):
                tid = following[tid]
            out.items[at] = tid
        following[latest[end]] = out.items[out.starts[row]]
