"""Lists of item sets: transactions, itemsets, or the rows that hold each item."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from cotally_server.arrays import runs
from cotally_server.arrays.jit import brief_kernel, inline, kernel
from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array, offsets

_MEDIUM_ROW = 4 * runs.LANES


class Rows(NamedTuple):
    """Row i is items[starts[i] : starts[i + 1]]."""

    starts: Int64Array
    items: Int32Array

    @staticmethod
    def of(rows: Sequence[Sequence[int]]) -> "Rows":
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        return Rows(offsets(sizes), np.fromiter(chain.from_iterable(rows), np.int32))

    @staticmethod
    def of_matrix(matrix: AnyArray) -> "Rows":
        starts = np.arange(len(matrix) + 1) * matrix.shape[1]
        return Rows(starts, matrix.astype(np.int32).reshape(-1))

    @staticmethod
    def concatenate(parts: Iterable["Rows"]) -> "Rows":
        parts = list(parts) or [Rows.of([])]
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([part.sizes for part in parts])
        return Rows(offsets(sizes), np.concatenate([part.items for part in parts]))

    @property
    def n(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Int64Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def shortest(self) -> int:
        return _extremes(self.starts)[0]

    @property
    def longest(self) -> int:
        return _extremes(self.starts)[1]

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.items.nbytes

    def row(self, index: int) -> Int32Array:
        return self.items[self.starts[index] : self.starts[index + 1]]

    def take(self, chosen: AnyArray | slice) -> "Rows":
        """The rows that a slice, a mask or an array of indexes picks."""
        if isinstance(chosen, slice):
            first, stop, _ = chosen.indices(self.n)
            starts = self.starts[first : stop + 1]
            return Rows(starts - starts[0], self.items[starts[0] : starts[-1]])
        indexes = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen.astype(np.int64)
        starts = offsets(self.starts[indexes + 1] - self.starts[indexes])
        taken = Rows(starts, np.empty(starts[-1], np.int32))
        _take(self, indexes, taken)
        return taken

    def parts(self, indexes: AnyArray, masks: AnyArray) -> "Rows":
        """Of each chosen row, the items at the positions in its mask."""
        starts = offsets(np.bitwise_count(masks))
        parts = Rows(starts, np.empty(starts[-1], np.int32))
        _take_parts(self, indexes.astype(np.int64), masks.astype(np.int64), parts)
        return parts

    def padded(self) -> Int32Array:
        """A matrix whose column i is row i, filled up with -1, for `np.lexsort`."""
        matrix = np.full((self.n, self.longest), -1, np.int32)
        matrix[np.arange(self.longest) < self.sizes[:, None]] = self.items
        return matrix.T

    def sum(self, values: AnyArray) -> Int64Array:
        """Each row's total, given a value for each entry of `items`."""
        return np.diff(offsets(values)[self.starts])

    def least(self, values: Int32Array) -> Int32Array:
        """Each row's least values[item]."""
        least = np.empty(self.n, np.int32)
        _least(self, values, least)
        return least

    def relabel(self, labels: Int32Array) -> "Rows":
        """The rows as sorted sets of labels[item], without negative labels."""
        out = Rows(np.empty_like(self.starts), np.empty_like(self.items))
        _relabel(self, labels, out)
        return out.made_sets()

    def made_sets(self) -> "Rows":
        """Each row sorted, and without repeats. It works in place, so this one is used up."""
        long_rows = np.empty(len(self.items) // _MEDIUM_ROW, np.int64)
        if (left := _sort_short_rows(self, long_rows)) >= 0:
            for row in long_rows[:left].tolist():
                self.row(row).sort()
            _drop_repeats(self)
        return Rows(self.starts, self.items[: self.starts[-1]])

    def ordered_by(self, keys: Int32Array) -> "Rows":
        """The rows as sets, each in order of keys[item]. An item past the end has the key 0."""
        out = Rows(np.empty_like(self.starts), np.empty_like(self.items))
        _order(self, keys, np.empty(len(self.items), np.int64), out)
        return Rows(out.starts, out.items[: out.starts[-1]])

    def hashes(self) -> Int64Array:
        """A non-negative hash of each row, which is the same in every process."""
        hashes = np.empty(self.n, np.int64)
        _hash_rows(self, hashes)
        return hashes

    def add_counts(self, counts: Int32Array, sign: int = 1) -> None:
        """Adds `sign` to counts[item] for each occurrence of an item."""
        _add_counts(self.items, counts, sign)


@inline
def sort(values: AnyArray, start: int, stop: int) -> None:
    """Shell's sort, which for the short runs that are usual is an insertion sort."""
    gap = 1
    while gap * 24 < stop - start:
        gap = gap * 3 + 1
    while gap:
        for source in range(start + gap, stop):
            value = values[np.uint64(source)]
            at = source
            while at - gap >= start and values[np.uint64(at - gap)] > value:
                values[np.uint64(at)] = values[np.uint64(at - gap)]
                at -= gap
            values[np.uint64(at)] = value
        gap //= 3


@inline
def mix(value: int) -> int:
    """A non-negative hash of an integer, good in its low bits."""
    product = np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64((product ^ (product >> np.uint64(32))) >> np.uint64(1)))


@inline
def hash_row(rows: Rows, row: int) -> int:
    value = 0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        value = value * 0x100000001B3 + rows.items[np.uint64(at)] + 1
    return mix(mix(value))


@brief_kernel
def _extremes(starts: Int64Array) -> tuple[int, int]:
    """The least size and the greatest. With no rows, nothing is shorter or longer."""
    shortest, longest = 2**62, 0
    for row in range(len(starts) - 1):
        size = starts[row + 1] - starts[row]
        shortest, longest = min(shortest, size), max(longest, size)
    return shortest, longest


@kernel
def _hash_rows(rows: Rows, hashes: Int64Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = hash_row(rows, row)


@kernel
def _take(rows: Rows, indexes: Int64Array, out: Rows) -> None:
    for row, index in enumerate(indexes):
        at = out.starts[row]
        runs.copy_run(out.items, at, rows.items, rows.starts[index], out.starts[row + 1] - at)


@brief_kernel
def _take_parts(rows: Rows, indexes: Int64Array, masks: Int64Array, out: Rows) -> None:
    used = 0
    for row, index in enumerate(indexes):
        start = rows.starts[index]
        for position in range(rows.starts[index + 1] - start):
            if masks[row] >> position & 1:
                out.items[used] = rows.items[start + position]
                used += 1


@inline
def _append_distinct(values: AnyArray, start: int, stop: int, out: Int32Array, used: int) -> int:
    """Appends the low half of each distinct one of some sorted values to out[:used]."""
    previous = -1
    for at in range(start, stop):
        value = values[np.uint64(at)]
        out[np.uint64(used)] = value
        used += value != previous
        previous = value
    return used


@kernel
def _relabel(rows: Rows, labels: Int32Array, out: Rows) -> None:
    used = out.starts[0] = 0
    for row in range(len(rows.starts) - 1):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            label = labels[np.uint32(rows.items[np.uint64(at)])]
            out.items[np.uint64(used)] = label
            used += label >= 0
        out.starts[row + 1] = used


@brief_kernel
def _order(rows: Rows, keys: Int32Array, scratch: Int64Array, out: Rows) -> None:
    for at, item in enumerate(rows.items):
        scratch[at] = (np.int64(keys[item]) << 32 if item < len(keys) else 0) | item
    used = out.starts[0] = 0
    for row in range(len(rows.starts) - 1):
        start, stop = rows.starts[row], rows.starts[row + 1]
        sort(scratch, start, stop)
        used = out.starts[row + 1] = _append_distinct(scratch, start, stop, out.items, used)


@brief_kernel
def _least(rows: Rows, values: Int32Array, out: Int32Array) -> None:
    for row in range(len(out)):
        least = 2**31 - 1
        for at in range(rows.starts[row], rows.starts[row + 1]):
            least = min(least, values[np.uint32(rows.items[np.uint64(at)])])
        out[row] = least


@kernel
def _add_counts(items: Int32Array, counts: Int32Array, sign: int) -> None:
    for item in items:
        counts[np.uint32(item)] += sign


@kernel
def _sort_short_rows(rows: Rows, long_rows: Int64Array) -> int:
    """Lists the unsorted rows that it leaves. Returns how many, or -1 if all were sets already."""
    were_sets, left = True, 0
    for row in range(len(rows.starts) - 1):
        start, size = rows.starts[row], rows.starts[row + 1] - rows.starts[row]
        if runs.is_rising(rows.items, start, start + size):
            continue
        were_sets = False
        if size <= runs.LANES:
            runs.sort_short(rows.items, start, size)
        elif size <= _MEDIUM_ROW:
            runs.sort_medium(rows.items, start, size)
        else:
            long_rows[left] = row
            left += 1
    return -1 if were_sets else left


@kernel
def _drop_repeats(rows: Rows) -> None:
    start = used = rows.starts[0]
    for row in range(1, len(rows.starts)):
        stop = rows.starts[row]
        if runs.is_rising(rows.items, start, stop):
            if used < start:
                runs.copy_run(rows.items, used, rows.items, start, stop - start)
            used += stop - start
        else:
            used = _append_distinct(rows.items, start, stop, rows.items, used)
        start, rows.starts[row] = stop, used
