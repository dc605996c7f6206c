"""A multiset of rows, in which equal rows are merged."""

import numpy as np

from cotally_server.arrays.jit import brief_kernel, inline, kernel, prefetch
from cotally_server.arrays.rows import Rows, hash_row
from cotally_server.arrays.runs import copy_run
from cotally_server.arrays.types import Int32Array, with_room


class RowBag:
    """Distinct rows with weights. A row keeps its index for good, even at weight 0."""

    def __init__(self) -> None:
        self._rows = Rows.of([])
        self._weights = np.zeros(0, np.int32)
        self._table = np.zeros(1, np.int32)  # open addressing: a row's index + 1, or 0
        self._n = 0

    @property
    def rows(self) -> Rows:
        starts = self._rows.starts[: self._n + 1]
        return Rows(starts, self._rows.items[: starts[-1]])

    @property
    def weights(self) -> Int32Array:
        return self._weights[: self._n]

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._weights.nbytes + self._table.nbytes

    def add(self, rows: Rows, weights: Int32Array | int = 1) -> Int32Array:
        """Adds to the weight of each row, whose items must be sorted, and returns its index."""
        if isinstance(weights, int):
            weights = np.full(rows.n, weights, np.int32)
        most = self._n + rows.n
        self._rows = Rows(
            with_room(self._rows.starts, most + 1),
            with_room(self._rows.items, len(self.rows.items) + len(rows.items)),
        )
        self._weights = with_room(self._weights, most)
        if 3 * most > 2 * len(self._table):
            self._table = np.zeros(1 << (2 * most).bit_length(), np.int32)
            _fill_table(self.rows, self._table)
        indexes = np.empty(rows.n, np.int32)
        self._n = _merge(self._rows, self._n, self._table, rows, indexes)
        _add_weights(self._weights, indexes, weights)
        return indexes

    def find(self, rows: Rows) -> Int32Array:
        """The index of each row, or -1."""
        indexes = np.empty(rows.n, np.int32)
        _find(self._rows, self._table, rows, indexes)
        return indexes


@inline
def _start_probes(table: Int32Array, rows: Rows, places: Int32Array) -> None:
    """Hashing all rows first lets their cache misses overlap."""
    for row in range(len(places)):
        places[row] = hash_row(rows, row) & (len(table) - 1)


@inline
def _probe(bag: Rows, table: Int32Array, rows: Rows, row: int, places: Int32Array) -> int:
    """The place in the table where a row is, or where it would go."""
    prefetch(table, places[min(row + 8, len(places) - 1)])
    start, size = rows.starts[row], rows.starts[row + 1] - rows.starts[row]
    place: int = places[row]
    while table[place]:
        other = bag.starts[table[place] - 1]
        if bag.starts[table[place]] - other == size:
            differences = 0
            for at in range(size):
                differences |= bag.items[np.uint64(other + at)] ^ rows.items[np.uint64(start + at)]
            if not differences:
                break
        place = (place + 1) & (len(table) - 1)
    return place


@kernel
def _fill_table(bag: Rows, table: Int32Array) -> None:
    for row in range(len(bag.starts) - 1):
        place = hash_row(bag, row) & (len(table) - 1)
        while table[place]:
            place = (place + 1) & (len(table) - 1)
        table[place] = row + 1


@brief_kernel
def _find(bag: Rows, table: Int32Array, rows: Rows, indexes: Int32Array) -> None:
    _start_probes(table, rows, indexes)
    for row in range(len(indexes)):
        indexes[row] = table[_probe(bag, table, rows, row, indexes)] - 1


@kernel
def _add_weights(totals: Int32Array, indexes: Int32Array, weights: Int32Array) -> None:
    for row, index in enumerate(indexes):
        totals[np.uint32(index)] += weights[row]


@kernel
def _merge(bag: Rows, n: int, table: Int32Array, rows: Rows, indexes: Int32Array) -> int:
    _start_probes(table, rows, indexes)
    for row in range(len(indexes)):
        place = _probe(bag, table, rows, row, indexes)
        if not table[place]:
            size = rows.starts[row + 1] - rows.starts[row]
            copy_run(bag.items, bag.starts[n], rows.items, rows.starts[row], size)
            bag.starts[n + 1] = bag.starts[n] + size
            n += 1
            table[place] = n
        indexes[row] = table[place] - 1
    return n
