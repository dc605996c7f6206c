"""The MIS-tree of Dynamic MIS (Abuzayed and Ergenç 2017), which writes update in place.

Its paths are rows of ranks in MIS order, and its header table lists each item's spans. The almost
frequent items, the paper's secondary header table, rank after the others and so end the rows.
An item changes its rank, or its table, by swapping places with its neighbours in each row.
"""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.jit import kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import (
    AnyArray,
    BoolArray,
    Int32Array,
    Int64Array,
    offsets,
    resized,
    with_room,
)
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.spans import ONE_MORE_ITEM, Spans, run_of
from cotally_server.mining.ranking import Ranking

_SPARE = 0.25  # room to grow, and dead rows that are tolerated
_MOST_SWAPS = 4  # for each occurrence. Past that, sorting afresh is quicker.


class _Paths(NamedTuple):
    """By occurrence."""

    items: Int32Array
    is_first: BoolArray  # of its row
    links: Int32Array  # where its span is


class _HeaderTable:
    """Each item's spans, in lists that have room to grow."""

    def __init__(self, rows: Rows, weights: Int32Array, paths: _Paths, items: int, whole: bool):
        self.whole, counts = whole, np.zeros(items, np.int32)
        rows.add_counts(counts)
        bounds = offsets(_room_for(counts))
        starts, self._ends, self._used = bounds[:-1].copy(), bounds[1:], int(bounds[-1])
        self.lists = Spans(starts, starts.copy(), np.empty(int(_room_for(bounds[-1])), np.int64))
        self.lists.add(rows, weights.astype(np.int64), whole, paths.links)

    def reorder(self, old_rank: Int64Array) -> None:
        """An item that is new gets a list with no room."""
        starts, stops, self._ends = (
            resized(column, len(old_rank))[old_rank] for column in (*self.lists[:2], self._ends)
        )
        self.lists = Spans(starts, stops, self.lists.spans)

    def add(self, rows: Rows, weights: Int32Array, paths: _Paths) -> bool:
        """Rows at the end of the paths. False is for want of room."""
        starts, stops, spans = self.lists
        added = rows.items[rows.starts[0] : rows.starts[-1]]
        sizes = stops - starts + np.bincount(added, minlength=len(starts))
        for item in np.flatnonzero(starts + sizes > self._ends).tolist():
            start, self._used = self._used, self._used + int(_room_for(sizes[item]))
            if self._used > len(spans):
                return False
            _move_list(self.lists, item, start, paths)
            self._ends[item] = self._used
        self.lists.add(rows, weights.astype(np.int64), self.whole, paths.links)
        return True


class MisTree:
    """It serves one search at a time."""

    def __init__(self, bag: RowBag) -> None:
        """The bag has the transactions, as labels, and goes on merging equal ones."""
        self._bag, self._counts = bag, np.zeros(0, np.int32)
        self._count(bag.rows, bag.weights)
        self._order = np.zeros(0, np.int64)  # by rank, the label
        self._header: _HeaderTable | None = None

    def add(self, rows: Rows, weights: Int32Array) -> None:
        """A negative weight removes."""
        self._bag.add(rows, weights)
        self._count(rows, weights)

    def in_order(self, ranks: Int32Array, ranking: Ranking) -> Database:
        """`ranks` is by label, and -1 for an item that is only almost frequent."""
        before = np.append(self._order, np.arange(len(self._order), len(ranks)))
        self._counts = resized(self._counts, len(ranks))
        keys = np.where(ranks[before] >= 0, ranks[before], len(ranks))
        old_rank = keys.argsort(kind="stable")
        order, rank_of = before[old_rank], np.empty_like(ranks)
        rank_of[order] = np.arange(len(order))
        if not (self._update(rank_of[before], old_rank) and self._take_writes(rank_of)):
            self._start_afresh(rank_of)
        self._order = order
        every = ranking._replace(items=order.astype(np.int32), counts=self._counts[order])
        return _LiveDatabase(self, every)

    @property
    def rows(self) -> Rows:
        starts = self._starts[: len(self.weights) + 1]
        return Rows(starts, self._paths.items[: starts[-1]])

    def header(self, whole: bool) -> Spans:
        """The search's kind decides what its spans are, so it is made when that first asks."""
        if not self._header or self._header.whole != whole:
            items = len(self._order)
            self._header = _HeaderTable(self.rows, self.weights, self._paths, items, whole)
        return self._header.lists

    def _count(self, rows: Rows, weights: Int32Array) -> None:
        self._counts = with_room(self._counts, int(rows.items.max(initial=0)) + 1)
        np.add.at(self._counts, rows.items, weights.repeat(rows.sizes))

    def _start_afresh(self, rank_of: Int32Array) -> None:
        # By row: its weight, which is a power of two or 0, and its place in the bag.
        self.weights, self._source = np.zeros(0, np.int32), np.zeros(0, np.int64)
        self._starts = np.zeros(1, np.int64)
        self._paths = _Paths(np.zeros(0, np.int32), np.zeros(0, np.bool_), np.zeros(0, np.int32))
        self._held = np.zeros(0, np.int32)  # by row of the bag: the sum of its rows' weights
        self._header = None
        self._take_writes(rank_of)

    def _update(self, new_rank: Int32Array, old_rank: Int64Array) -> bool:
        """Puts the rows and the header table in the new order, unless that is too far off."""
        if not len(self._order):
            return False
        if np.array_equal(new_rank, np.arange(len(self._order))):
            return True
        used, step, spans = len(self.rows.items), 0, np.zeros(0, np.int64)
        if self._header:
            self._header.reorder(old_rank)
            spans, step = self._header.lists.spans, 0 if self._header.whole else ONE_MORE_ITEM
        paths = _Paths._make(column[:used] for column in self._paths)
        return _reorder(paths, new_rank, spans, step, _MOST_SWAPS * used)

    def _take_writes(self, rank_of: Int32Array) -> bool:
        """A row of the bag has a row here for each bit of its weight. False if many are dead."""
        wanted = self._bag.weights
        held, self._held = resized(self._held, len(wanted)), wanted.copy()
        if (lost := held & ~wanted).any():
            dead = np.flatnonzero(lost.take(self._source) & self.weights != 0)
            spans = self._header.lists.spans if self._header else np.zeros(0, np.int64)
            _erase(self._starts, dead, self._paths, spans)
            self.weights[dead] = 0
            if np.count_nonzero(self.weights) * (1 + _SPARE) < len(self.weights):
                return False
        source, weights = _bits_of(wanted & ~held)
        if len(source):
            self._append(self._bag.rows.take(source).relabel(rank_of), weights)
            self._source = np.append(self._source, source)
        return True

    def _append(self, rows: Rows, weights: Int32Array) -> None:
        first, used = len(self.weights), len(self.rows.items)
        size = used + len(rows.items)
        if size > len(self._paths.items):
            room = int(size * (1 + _SPARE))
            self._paths = _Paths._make(resized(column, room) for column in self._paths)
        self._paths.items[used:size] = rows.items
        self._paths.is_first[used + rows.starts[:-1][rows.sizes > 0]] = True
        self._starts = with_room(self._starts, first + rows.n + 1)
        self._starts[first : first + rows.n + 1] = used + rows.starts
        self.weights = np.append(self.weights, weights)
        added = Rows(self.rows.starts[first:], self._paths.items)
        if self._header and not self._header.add(added, weights, self._paths):
            self._header = None


class _LiveDatabase(Database):
    """Its ranks go on past the search's, with the almost frequent items."""

    def __init__(self, tree: MisTree, ranking: Ranking) -> None:
        super().__init__(tree.rows, tree.weights, ranking)
        self._tree = tree

    def spans_by_item(self, whole: bool) -> Spans:
        with self.lock:
            return self._tree.header(whole)


def _room_for(sizes: AnyArray) -> AnyArray:
    return np.asarray((sizes + 64) * _SPARE + sizes, np.int64)


def _bits_of(weights: Int32Array) -> tuple[Int64Array, Int32Array]:
    """For each bit that is set, its weight's index and its value."""
    indexes = [np.flatnonzero(weights != 0)]
    rest = weights[indexes[0]]
    values = [rest & -rest]
    while (rest := rest - values[-1]).any():
        indexes.append(indexes[-1][rest > 0])
        rest = rest[rest > 0]
        values.append(rest & -rest)
    return np.concatenate(indexes), np.concatenate(values)


@kernel
def _reorder(paths: _Paths, new_rank: Int32Array, spans: Int64Array, step: int, most: int) -> bool:
    """An insertion sort of each row. A span that ends at its item changes by `step` at a swap."""
    items, is_first, links = paths
    for place in range(len(items)):
        items[place] = new_rank[np.uint32(items[place])]
    for source in range(1, len(items)):
        at, before = np.uint64(source), np.uint64(source - 1)
        while (items[before] > items[at]) & ~is_first[at]:
            items[before], items[at] = items[at], items[before]
            links[before], links[at] = links[at], links[before]
            if step:
                spans[np.uint32(links[before])] -= step
                spans[np.uint32(links[at])] += step
            most -= 1
            if most < 0:
                return False
            at, before = before, before - np.uint64(before > 0)
    return True


@kernel
def _move_list(lists: Spans, item: int, to: int, paths: _Paths) -> None:
    """Without the spans of dead rows."""
    spans = lists.spans[lists.starts[item] : lists.stops[item]]
    lists.starts[item] = to
    for span in spans:
        start, size = run_of(span)
        for at in range(start, start + size):
            if paths.items[at] == item:
                lists.spans[to], paths.links[at], to = span, to, to + 1
    lists.stops[item] = to


@kernel
def _erase(starts: Int64Array, dead: Int64Array, paths: _Paths, spans: Int64Array) -> None:
    """Such a row's spans hold nothing. Its items become equal, so that they never swap."""
    for row in dead:
        for at in range(starts[row], starts[row + 1]):
            paths.items[at] = 0
            if len(spans):
                spans[paths.links[at]] = 0
