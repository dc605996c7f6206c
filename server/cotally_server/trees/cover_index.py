"""For each item, the transactions that hold it: a bitmap if it is common, else a sorted list.

A transaction is known by its tid, which here is its place in the order of arrival. The index only
grows. Whoever reads it passes a scope, a bitmap of the tids that count, and a deleted transaction
is simply in no scope.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import clear_bit, get_bit, set_bit
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import (
    Int32Array,
    Int64Array,
    UInt64Array,
    offsets,
    with_room,
)
from cotally_server.trees.copy_on_write import CopyOnWrite

# An item in at least one tid of this many gets a bitmap. At 32, a bitmap and a list take the same
# memory; but a bitmap is so much quicker to intersect that it is worth some more.
_BITMAP_DENSITY = size_threshold(128, 16)


class Covers(NamedTuple):
    bitmap: Int32Array  # by item: the number of its bitmap, or -1 if it has a list
    start: Int32Array  # by item: its list is lists[start : start + size]
    size: Int32Array  # how many tids hold it, whether it has a list or a bitmap
    room: Int32Array  # how long the list can get where it is
    lists: Int32Array
    bitmaps: UInt64Array
    stride: int  # words from one bitmap to the next


class CoverIndex:
    def __init__(self, counts: Int32Array, n: int, pieces: Iterable[Rows], spare: float = 0):
        """Indexes n rows with these item counts, and leaves room for `spare` times as many."""
        stride = bitmaps.words_for(int(n * (1 + spare)) + 1)
        common = counts >= stride * 64 // _BITMAP_DENSITY
        room = np.where(common, 0, counts * (1 + spare)).astype(np.int32)
        starts = offsets(room)
        self.covers = Covers(
            np.where(common, np.cumsum(common) - 1, -1).astype(np.int32),
            starts[:-1].astype(np.int32),
            np.zeros(len(counts), np.int32),
            room,
            np.empty(starts[-1], np.int32),
            bitmaps.zeros(int(common.sum()) * stride),
            stride,
        )
        self._listed = int(starts[-1])
        self.tids = 0
        self._copies = CopyOnWrite(), CopyOnWrite()
        for rows in pieces:
            self._append(rows)

    @staticmethod
    def of(rows: Rows) -> "CoverIndex":
        counts = np.zeros(int(rows.items.max(initial=-1)) + 1, np.int32)
        rows.add_counts(counts)
        return CoverIndex(counts, rows.n, [rows])

    @property
    def capacity(self) -> int:
        return self.covers.stride * 64

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.covers[:-1])

    def extended(self, rows: Rows) -> "CoverIndex":
        """Gives the next tids to `rows`, which must fit within `capacity`.

        This one can still be read, but not extended again. The two share their lists and bitmaps.
        """
        index, covers = copy(self), self.covers
        items = int(rows.items.max(initial=-1)) + 1
        bitmap, room = with_room(covers.bitmap, items, -1), with_room(covers.room, items)
        start, size = (
            copies.copy(array, len(bitmap), rows.items)
            for copies, array in zip(self._copies, (covers.start, covers.size), strict=True)
        )
        index.covers = covers._replace(bitmap=bitmap, start=start, size=size, room=room)
        index._append(rows)
        return index

    def _append(self, rows: Rows) -> None:
        done = 0
        while True:
            done, self._listed, wanted = _append(self.covers, rows, self.tids, done, self._listed)
            if not wanted:
                break
            self.covers = self.covers._replace(lists=with_room(self.covers.lists, wanted))
        self.tids += rows.n
        vars(self).pop("commonest", None)

    @cached_property
    def commonest(self) -> Int32Array:
        """The thousand items in the most tids, most first."""
        sizes = -self.covers.size
        items = np.argpartition(sizes, 1000)[:1000] if len(sizes) > 1000 else np.arange(len(sizes))
        return items[np.argsort(sizes[items])].astype(np.int32)

    def everything(self) -> UInt64Array:
        return bitmaps.ones(self.tids, bitmaps.words_for(self.tids))

    def narrowed_to(self, scope: UInt64Array, items: Int32Array) -> "CoverIndex":
        """For this scope alone. These items' lists keep only the run of tids that it spans."""
        index, words = copy(self), np.flatnonzero(scope)
        if len(words):
            start, size = self.covers.start.copy(), self.covers.size.copy()
            index.covers = self.covers._replace(start=start, size=size)
            distinct = np.flatnonzero(np.bincount(items))
            _cut_lists(index.covers, distinct, 64 * int(words[0]), 64 * int(words[-1] + 1))
        return index

    def having(self, scope: UInt64Array, items: Iterable[int]) -> UInt64Array:
        """The tids of `scope` that hold all the items."""
        return scope & ~self.lacking(scope, [[*items]])

    def lacking(self, scope: UInt64Array, itemsets: Sequence[Sequence[int]]) -> UInt64Array:
        """The tids of `scope` that contain none of the itemsets."""
        if not itemsets:
            return scope
        words = len(scope)
        block = bitmaps.empty(3 * words)
        block[:words] = scope
        _clear_holders(self.covers, Rows.of(itemsets), block)
        return block[:words]

    def item_counts(self, scope: UInt64Array) -> Int32Array:
        counts = np.zeros(len(self.covers.bitmap), np.int32)
        _count_items(self.covers, scope, counts)
        return counts


def remove_tids(scope: UInt64Array, tids: Int64Array) -> None:
    _mark_tids(scope, tids, False)


def add_tids(scope: UInt64Array, tids: Int64Array) -> None:
    _mark_tids(scope, tids, True)


@inline
def bitmap_at(covers: Covers, item: int) -> int:
    """Where an item's bitmap starts, or a negative number. Any item at all may be asked for."""
    number: int = covers.bitmap[item] if item < len(covers.bitmap) else -1
    return number * covers.stride


@inline
def list_span(covers: Covers, item: int) -> slice:
    """Where in `lists` the tids of an item without a bitmap are."""
    start = stop = 0
    if item < len(covers.start):
        start, stop = covers.start[item], covers.start[item] + covers.size[item]
    return slice(start, stop)


@inline
def count_in(covers: Covers, item: int, scope: UInt64Array) -> int:
    at = bitmap_at(covers, item)
    if at >= 0:
        return bitmaps.overlap(covers.bitmaps, at, scope, 0, len(scope))
    count = np.uint64(0)
    for tid in covers.lists[list_span(covers, item)]:
        count += get_bit(scope, 0, tid)
    return int(np.int64(count))


@inline
def copy_cover(covers: Covers, item: int, scope: UInt64Array, out: UInt64Array) -> None:
    """Sets `out` to the tids of `scope` that hold an item."""
    at = bitmap_at(covers, item)
    if at >= 0:
        bitmaps.intersect(out, 0, covers.bitmaps, at, scope, 0, len(scope))
        return
    bitmaps.clear(out, 0, len(scope))
    for tid in covers.lists[list_span(covers, item)]:
        out[tid >> 6] |= get_bit(scope, 0, tid) << np.uint64(tid & 63)


@kernel
def _clear_holders(covers: Covers, itemsets: Rows, block: UInt64Array) -> None:
    """The block's first third is a scope, and the rest is spare."""
    words = len(block) // 3
    for row in range(len(itemsets.starts) - 1):
        at = 0
        for item in itemsets.items[itemsets.starts[row] : itemsets.starts[row + 1]]:
            wider, at = at, words + words * (at == words)
            copy_cover(covers, item, block[wider : wider + words], block[at:])
        for word in range(words):
            block[np.uint64(word)] &= ~block[np.uint64(at + word)]


@kernel
def _cut_lists(covers: Covers, items: Int64Array, first_tid: int, stop_tid: int) -> None:
    for item in items:
        if covers.bitmap[item] < 0:
            tids = covers.lists[list_span(covers, item)]
            before = np.searchsorted(tids, first_tid)
            covers.start[item] += before
            covers.size[item] = np.searchsorted(tids, stop_tid) - before


@kernel
def _count_items(covers: Covers, scope: UInt64Array, counts: Int32Array) -> None:
    for item in range(len(counts)):
        counts[item] = count_in(covers, item, scope)


@kernel
def _mark_tids(scope: UInt64Array, tids: Int64Array, present: bool) -> None:
    for tid in tids:
        if present:
            set_bit(scope, 0, tid)
        else:
            clear_bit(scope, 0, tid)


@kernel
def _append(
    covers: Covers, rows: Rows, first_tid: int, done: int, listed: int
) -> tuple[int, int, int]:
    """Indexes rows.items[done:]. A full list moves to the end of `lists`, which is at `listed`.

    Returns the new `done` and `listed`, and the size that `lists` needs if it has to stop, or 0.
    """
    for row in range(len(rows.starts) - 1):
        for at in range(max(rows.starts[row], done), rows.starts[row + 1]):
            item = np.uint32(rows.items[np.uint64(at)])
            if covers.bitmap[item] >= 0:
                set_bit(covers.bitmaps, covers.bitmap[item] * covers.stride, first_tid + row)
                covers.size[item] += 1
                continue
            size = covers.size[item]
            if size == covers.room[item]:
                room = 2 * size + 1
                if listed + room > len(covers.lists):
                    return at, listed, listed + room
                for offset in range(size):
                    covers.lists[listed + offset] = covers.lists[covers.start[item] + offset]
                covers.start[item], covers.room[item] = listed, room
                listed += room
            covers.lists[np.uint64(covers.start[item] + size)] = first_tid + row
            covers.size[item] = size + 1
    return len(rows.items), listed, 0
