"""Sums over the transactions that hold an item: by each other item in them, or by their size.

They are integers, so they add over shards, inserts and deletes to the same bits in any order.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from cotally._columns.pieces import pieces
from cotally_server.arrays import bitmaps
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import brief_kernel, inline, pointer_to
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array, UInt64Array, offsets
from cotally_server.trees.shard import ShardVersion

# A transaction weighs 1 / its size, in these parts. The usual sizes divide it exactly.
WEIGHT_UNIT = math.lcm(*range(1, 23))

SUM = np.dtype([("key", np.int32), ("count", np.int32), ("weight", np.int64)])
Sums = Annotated[NDArray[np.void], SUM]  # by rising key
NO_SUMS: Sums = np.zeros(0, SUM)

_SPAN = np.dtype([("address", np.int64), ("length", np.int64)])
Spans = Annotated[NDArray[np.void], _SPAN]

_ITEMS_READ_AT_ONCE = size_threshold(2**18, 64)


class By(IntEnum):
    """What the keys of an item's sums are. By size, there are counts and no weights."""

    ITEM = 0
    SIZE = 1


class SumsList:
    """Many items' sums, which a kernel reads where they lie: `sums_at(spans, i)` is the ith.

    Copying them into one array would take longer than any use of them. The spans are good for as
    long as this object lives.
    """

    def __init__(self, sums: Sequence[Sums], addresses: Sequence[int]) -> None:
        self._sums = sums
        self.spans: Spans = np.empty(len(sums), _SPAN)
        self.spans["address"], self.spans["length"] = addresses, list(map(len, sums))

    def add_counts(self, column_of_key: Int32Array, matrix: Int32Array) -> None:
        """Adds the counts of the ith sums to row i of a contiguous matrix."""
        _add_counts(self.spans, column_of_key, matrix.shape[1], matrix.reshape(-1))


class Tally:
    """Adds up transactions for one item after another. `items` exceeds every id."""

    def __init__(self, items: int) -> None:
        self._totals: Sums = np.zeros(items, SUM)  # by item; `key` is 1 once it is in `_seen`
        self._seen = np.empty(items + 1, np.int32)
        self._n = 0

    def add(self, rows: Rows, chosen: Int64Array, signs: Int32Array) -> None:
        """Adds each chosen row, or takes it away if its sign is -1."""
        self._n = _add_rows(*rows, chosen, signs, self._totals, self._seen, self._n)

    def take(self) -> Sums:
        """The sums so far. It then starts again."""
        seen, self._n = self._seen[: self._n], 0
        seen.sort()
        sums: Sums = np.empty(len(seen), SUM)
        _take(self._totals, seen, sums)
        return sums


def sums_in_shard(
    shard: ShardVersion, scope: UInt64Array, items: Int32Array, by: By, cancel: Cancel
) -> tuple[Int64Array, Sums]:
    """Where each item's sums start, and the sums of one item after another."""
    tally, found = Tally(len(shard.index.covers.size)), []
    for item in items.tolist():
        tids = bitmaps.members(shard.index.having(scope, [item]))
        if by is By.SIZE:
            found.append(sums_by_size(shard.sizes[tids]))
            continue
        for piece in pieces(offsets(shard.sizes[tids]), _ITEMS_READ_AT_ONCE):
            cancel.check()
            rows = shard.rows(tids[piece])
            tally.add(rows, np.arange(rows.n), np.ones(rows.n, np.int32))
        found.append(tally.take())
    return offsets(list(map(len, found))), np.frombuffer(
        bytearray().join(each.data for each in found), SUM
    )


def sums_by_size(sizes: AnyArray, signs: Int32Array | None = None) -> Sums:
    counts = np.bincount(sizes, signs)
    (occurring,) = counts.nonzero()
    sums: Sums = np.zeros(len(occurring), SUM)
    sums["key"], sums["count"] = occurring, counts[occurring]
    return sums


def rows_holding(rows: Rows, first: int, stop: int, item: int) -> Int64Array:
    """Those from `first` up to `stop` that hold the item."""
    found = np.empty(stop - first, np.int64)
    return found[: _find_rows(*rows, first, stop, item, found)]


def added(first: Sums, second: Sums) -> Sums:
    """A new array, with no memory to spare."""
    total: Sums = np.empty(len(first) + len(second), SUM)
    total.resize(_merge(first, second, total), refcheck=False)
    return total


@intrinsic  # type: ignore[untyped-decorator]
def sums_at(_: Any, spans: Any, index: Any) -> Any:
    """The array that spans[index] stands for. It is for kernels to call."""
    kind = types.Array(numba.from_dtype(SUM), 1, "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(spans)(context, builder, values[0]).data
        span = pointer_to(builder, cgutils.intp_t, data, values[1])
        address, length = (builder.load(cgutils.gep(builder, span, field)) for field in (0, 1))
        array, size = context.make_array(kind)(context, builder), cgutils.intp_t(SUM.itemsize)
        pointer = builder.inttoptr(address, array.data.type)
        populate_array(array, pointer, [length], [size], size, meminfo=None)
        return array._getvalue()

    return kind(spans, types.int64), generate


@inline
def count_of(sums: Sums, key: int) -> int:
    first, left = 0, min(len(sums), key + 1)  # which is few for a common item, whose id is low
    while left > 1:
        half = left >> 1
        first += half * (sums[np.uint64(first + half)]["key"] <= key)
        left -= half
    return int(sums[first]["count"]) if left and sums[first]["key"] == key else 0


@brief_kernel
def _add_rows(
    starts: Int64Array,
    items: Int32Array,
    chosen: Int64Array,
    signs: Int32Array,
    totals: Sums,
    seen: Int32Array,
    n: int,
) -> int:
    for at, row in enumerate(chosen):
        sign, members = signs[at], items[starts[row] : starts[row + 1]]
        weight = sign * (WEIGHT_UNIT // len(members))
        for item in members:
            total = totals[np.uint32(item)]
            seen[np.uint64(n)] = item
            n += 1 - total["key"]
            total["key"] = 1
            total["count"] += sign
            total["weight"] += weight
    return n


@brief_kernel
def _add_counts(spans: Spans, column_of_key: Int32Array, columns: int, out: Int32Array) -> None:
    for row in range(len(spans)):
        for entry in sums_at(spans, row):
            out[row * columns + column_of_key[entry["key"]]] += entry["count"]


@inline
def _set(out: Sums, at: int, key: int, count: int, weight: int) -> None:
    entry = out[np.uint64(at)]
    entry["key"], entry["count"], entry["weight"] = key, count, weight


@brief_kernel
def _take(totals: Sums, seen: Int32Array, out: Sums) -> None:
    for at, item in enumerate(seen):
        _set(out, at, item, totals[item]["count"], totals[item]["weight"])
        _set(totals, item, 0, 0, 0)


@brief_kernel
def _find_rows(
    starts: Int64Array, items: Int32Array, first: int, stop: int, item: int, out: Int64Array
) -> int:
    n = 0
    for at in range(starts[first], starts[stop]):
        if items[np.uint64(at)] == item:
            while starts[np.uint64(first + 1)] <= at:
                first += 1
            out[n] = first
            n += 1
    return n


@brief_kernel
def _merge(first: Sums, second: Sums, out: Sums) -> int:
    """In a change, a count of 0 may come with a weight, so only such a total is left out."""
    at = n = 0
    for change in second:
        key, count, weight = change["key"], change["count"], change["weight"]
        while at < len(first) and first[np.uint64(at)]["key"] < key:
            out[np.uint64(n)] = first[np.uint64(at)]
            at, n = at + 1, n + 1
        if at < len(first) and first[at]["key"] == key:
            count, weight, at = count + first[at]["count"], weight + first[at]["weight"], at + 1
        _set(out, n, key, count, weight)
        n += count != 0
    for rest in range(at, len(first)):
        out[np.uint64(n)] = first[np.uint64(rest)]
        n += 1
    return n
