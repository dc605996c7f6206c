"""A cover index of a comparison's conditions, made from a shard's own index and columns."""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import get_bit, lowest_bit, set_bit
from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, Int64Array, UInt64Array, offsets
from cotally_server.trees.cover_index import CoverIndex, Covers, bitmap_at, copy_cover, list_span
from cotally_server.trees.scope import Condition, Field, Scope, Transactions

_EVERY_TID = 2**31 - 1  # a count that gets a bitmap


class RankedConditions(NamedTuple):
    """Says what each rank stands for, in one of three ways."""

    counts: Int32Array  # by rank: at least how many transactions meet it
    items: Int32Array  # by rank: an item, or -1
    texts: list[tuple[Field, Int32Array]]  # by a text's id its rank or -1, and last a -1 for none
    others: dict[int, Condition | Scope]

    def as_bitmaps(self) -> "RankedConditions":
        return self._replace(counts=np.full_like(self.counts, _EVERY_TID))

    def indexed(self, source: Transactions, scope: UInt64Array) -> CoverIndex:
        """It need only be right about the tids of `scope`."""
        counts, tids = self.counts.copy(), source.index.tids
        counts[[*self.others]] = _EVERY_TID
        index = CoverIndex(counts, tids, [])
        covers, index.tids = index.covers, tids
        _add_items(source.index.covers, self.items, scope, covers)
        for field, ranks in self.texts:
            _add_texts(field.column(source), ranks, scope, covers)
        for rank, condition in self.others.items():
            covers.bitmaps[covers.bitmap[rank] * covers.stride :][: len(scope)] = condition.tids(
                source
            )
        return index


def rows_of(index: CoverIndex, scope: UInt64Array) -> Rows:
    """The items of each tid of `scope`, in rising order."""
    cursors, members = np.zeros(index.tids, np.int64), bitmaps.members(scope)
    _list_items(index.covers, scope, cursors, np.empty(0, np.int32))
    starts = offsets(cursors[members])
    rows, cursors[members] = Rows(starts, np.empty(starts[-1], np.int32)), starts[:-1]
    _list_items(index.covers, scope, cursors, rows.items)
    return rows


@inline
def _add_tid(covers: Covers, item: int, tid: int) -> None:
    at = np.uint32(item)
    if covers.bitmap[at] >= 0:
        set_bit(covers.bitmaps, covers.bitmap[at] * covers.stride, tid)
    else:
        covers.lists[np.uint64(covers.start[at] + covers.size[at])] = tid
        covers.size[at] += 1


@kernel
def _add_items(source: Covers, items: Int32Array, scope: UInt64Array, out: Covers) -> None:
    for rank, item in enumerate(items):
        if item < 0:
            continue
        to, at = bitmap_at(out, rank), bitmap_at(source, item)
        if to >= 0:
            copy_cover(source, item, scope, out.bitmaps[to:])
        elif at >= 0:
            for word in range(len(scope)):
                bits = int(np.int64(scope[word] & source.bitmaps[np.uint64(at + word)]))
                while bits:
                    _add_tid(out, rank, word * 64 + lowest_bit(bits))
                    bits &= bits - 1
        else:
            for tid in source.lists[list_span(source, item)]:
                if get_bit(scope, 0, tid):
                    _add_tid(out, rank, tid)


@kernel
def _add_texts(column: Int32Array, ranks: Int32Array, scope: UInt64Array, out: Covers) -> None:
    for word in range(len(scope)):
        bits = int(np.int64(scope[word]))
        while bits:
            tid, bits = word * 64 + lowest_bit(bits), bits & (bits - 1)
            rank = ranks[column[np.uint64(tid)]]
            if rank >= 0:
                _add_tid(out, rank, tid)


@inline
def _put(item: int, tid: int, cursors: Int64Array, out: Int32Array) -> None:
    if len(out):
        out[np.uint64(cursors[np.uint64(tid)])] = item
    cursors[np.uint64(tid)] += 1


@kernel
def _list_items(covers: Covers, scope: UInt64Array, cursors: Int64Array, out: Int32Array) -> None:
    """With nowhere to write them, it only counts each tid's."""
    for item in range(len(covers.bitmap)):
        at = bitmap_at(covers, item)
        for word in range(len(scope) if at >= 0 else 0):
            bits = int(np.int64(scope[word] & covers.bitmaps[np.uint64(at + word)]))
            while bits:
                _put(item, word * 64 + lowest_bit(bits), cursors, out)
                bits &= bits - 1
        for tid in covers.lists[list_span(covers, item)]:
            if get_bit(scope, 0, tid):
                _put(item, tid, cursors, out)
