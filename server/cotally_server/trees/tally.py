"""Counts a cover by stratum, and how often the same customers are in it."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import LANES, lowest_bit, overlap
from cotally_server.arrays.jit import high_half, inline, kernel, low_half, pair
from cotally_server.arrays.types import AnyArray, FloatArray, Int32Array, Int64Array, UInt64Array

_NONE = np.zeros(0, np.int32)
_MOST_BITMAPS = 32
_WORDS_FOR_A_TID = 24  # that can be counted in the time of a look at one


class Labels(NamedTuple):
    """The stratum and the customer of each tid."""

    profiles: Int32Array  # by tid: a number that decides the stratum, such as the size
    strata: Int32Array  # by profile
    stratum_count: int
    customers: Int32Array = _NONE  # by tid: a small number, or -1. Empty if there are none.
    customer_count: int = 0
    bitmaps: UInt64Array = np.zeros(0, np.uint64)  # of each stratum's tids, end to end, if any

    def with_bitmaps(self) -> "Labels":
        """They count a large cover sooner than a look at each tid, which customers need anyway."""
        is_few = len(self.strata) and len(self.profiles) and self.stratum_count <= _MOST_BITMAPS
        if len(self.bitmaps) or self.customer_count or not is_few:
            return self
        # A tid outside the scope may have a profile that has no stratum.
        strata = self.strata.astype(np.uint8).take(self.profiles, mode="clip")
        matrix = bitmaps.zeros(self.stratum_count * bitmaps.words_for(len(strata)))
        for stratum, row in enumerate(matrix.view(np.uint8).reshape(self.stratum_count, -1)):
            row[: (len(strata) + 7) // 8] = np.packbits(strata == stratum, bitorder="little")
        return self._replace(bitmaps=matrix)


class StratumCounts(NamedTuple):
    """For some itemsets. Both add over shards, since a customer's transactions share a shard."""

    matrix: AnyArray  # by itemset and stratum
    repeats: Int64Array  # the sum over customers of x (x - 1), where x is the customer's count

    @staticmethod
    def of_one(counts: Int32Array) -> "StratumCounts":
        return StratumCounts(counts[:, None], np.zeros(len(counts), np.int64))

    @staticmethod
    def added(parts: Iterable["StratumCounts"]) -> "StratumCounts":
        return StratumCounts._make(reduce(np.add, each) for each in zip(*parts, strict=True))

    @property
    def totals(self) -> Int64Array:
        totals: Int64Array = self.matrix.sum(axis=1, dtype=np.int64)
        return totals

    @property
    def design_effects(self) -> FloatArray:
        """Kish's: the sum of x² over that of x."""
        return 1 + self.repeats / np.maximum(self.totals, 1)


class Tally(NamedTuple):
    """Where a count of a Query-Tree puts what it finds for the nodes that are wanted."""

    labels: Labels
    row_of_node: Int32Array  # -1 if it is not wanted. Empty if none is.
    counts: Int32Array  # by row and stratum
    repeats: Int64Array  # by row
    seen: Int64Array  # by customer, a pair: one more than the latest row, and the count in it

    @staticmethod
    def of(labels: Labels, row_of_node: Int32Array, rows: int) -> "Tally":
        counts = np.zeros(rows * labels.stratum_count, np.int32)
        seen = np.zeros(labels.customer_count, np.int64)
        return Tally(labels, row_of_node, counts, np.zeros(rows, np.int64), seen)

    def result(self) -> StratumCounts:
        return StratumCounts(self.counts.reshape(-1, self.labels.stratum_count), self.repeats)


NO_TALLY = Tally.of(Labels(_NONE, _NONE, 0), _NONE, 0)


def count_bitmaps(covers: Iterable[UInt64Array], n: int, labels: Labels) -> StratumCounts:
    tally = Tally.of(labels, np.arange(n, dtype=np.int32), n)
    for row, cover in enumerate(covers):
        _add_bitmap(tally, row, cover)
    return tally.result()


@inline
def is_wanted(tally: Tally, node: int) -> bool:
    return len(tally.row_of_node) > 0 and bool(tally.row_of_node[np.uint64(node)] >= 0)


@inline
def add_cover(
    tally: Tally, node: int, cover: UInt64Array, start: int, frame: Int32Array, count: int
) -> None:
    """Bit i of the cover stands for the tid frame[i]. With no frame, it begins at word `start`."""
    labels, row, repeats = tally.labels, tally.row_of_node[node], 0
    counts, words = tally.counts[row * labels.stratum_count :], len(cover)
    is_large = count * _WORDS_FOR_A_TID > labels.stratum_count * words
    if is_large and len(labels.bitmaps) and not len(frame):
        stride = len(labels.bitmaps) // labels.stratum_count
        for stratum in range(labels.stratum_count):
            counts[stratum] += overlap(cover, 0, labels.bitmaps, stratum * stride + start, words)
        return
    for first in range(0, len(cover), LANES):
        if not overlap(cover, first, cover, first, LANES):
            continue
        for word in range(first, first + LANES):
            bits = int(np.int64(cover[np.uint64(word)]))
            while bits:
                bit, bits = word * 64 + lowest_bit(bits), bits & (bits - 1)
                tid = np.uint32(frame[np.uint64(bit)] if len(frame) else start * 64 + bit)
                counts[np.uint32(labels.strata[np.uint32(labels.profiles[tid])])] += 1
                if labels.customer_count and labels.customers[tid] >= 0:
                    customer = np.uint32(labels.customers[tid])
                    seen = tally.seen[customer]
                    earlier = low_half(seen) if high_half(seen) == row + 1 else 0
                    tally.seen[customer] = pair(row + 1, earlier + 1)
                    repeats += 2 * earlier
    tally.repeats[row] = repeats


@kernel
def _add_bitmap(tally: Tally, row: int, cover: UInt64Array) -> None:
    add_cover(tally, row, cover, 0, tally.counts[:0], 0)
