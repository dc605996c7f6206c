"""A database after some writes, made from the one before by sorting only the rows that need it.

A write shifts many items' ranks, but leaves nearly every row in order. A row that it does disturb
stays behind with no weight, and is added again at the end. So each item's list of rows, which is
the MIS-tree's header table and node links, loses a few spans and gains a few.
"""

import numpy as np

from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import BoolArray, Int32Array, Int64Array
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.spans import Spans, run_of, span_of
from cotally_server.mining.ranking import Ranking

_MOST_GROWTH = size_threshold(4, 1)  # by one such part, before dead rows are worth clearing out


class UpdatedDatabase(Database):
    def __init__(
        self, old: Database, rows: Rows, weights: Int32Array, ranking: Ranking, old_rank: Int32Array
    ) -> None:
        """`rows` start with the old ones. `old_rank` is by rank, and -1 for a newcomer."""
        super().__init__(rows, weights, ranking)
        n, offset = old.rows.n, len(old.rows.items)
        is_dead, gone = np.zeros(offset + 1, np.bool_), np.flatnonzero(weights[:n] != old.weights)
        is_dead[rows.starts[gone[rows.starts[gone] < rows.starts[gone + 1]]]] = True
        for whole, before in old._by_item.items():
            new = Spans.by_item(rows.take(slice(n, None)), self.searched[n:], self.items, whole)
            most = len(before.spans) + len(new.spans)
            out = Spans(np.zeros(self.items + 1, np.int64), np.empty(most, np.int64))
            _splice(before, old_rank, is_dead, new, offset, out)
            self._by_item[whole] = Spans(out.starts, out.spans[: out.starts[-1]])


class LiveDatabase:
    """Follows weighted rows of labels, whose indexes never change, and the labels' ranks."""

    def __init__(self, database: Database, ranks: Int32Array) -> None:
        """The database has one row for each of those, in their order."""
        self.database, self.ranks = database, ranks
        self._source = np.arange(database.rows.n)  # by its row

    def update(
        self, rows: Rows, weights: Int32Array, ranks: Int32Array, ranking: Ranking
    ) -> "LiveDatabase":
        """Itself, or a new one if too many rows have changed."""
        old, was_ranked, is_ranked = self.database, self.ranks >= 0, ranks >= 0
        new_rank, old_rank = np.empty(old.items, np.int32), np.empty(len(ranking.items), np.int32)
        new_rank[self.ranks[was_ranked]] = ranks[was_ranked]
        old_rank[ranks[is_ranked]] = self.ranks[is_ranked]
        used = len(old.rows.items)
        items, kept = np.empty(used + used // _MOST_GROWTH, np.int32), old.weights.copy()
        # A row whose weight the database keeps is crossed off, which leaves those to add.
        left = weights.copy()
        if (is_newcomer := is_ranked & ~was_ranked).any():
            _negate_holders(rows, is_newcomer, left)
        _keep_ordered(old.rows, new_rank, self._source, left, items, kept)
        (again,) = left.nonzero()
        added = rows.take(again).relabel(ranks)
        dead_rows = old.rows.n + added.n - rows.n
        if used + len(added.items) > len(items) or dead_rows > rows.n // _MOST_GROWTH:
            return LiveDatabase(Database(rows.relabel(ranks), weights.copy(), ranking), ranks)
        items[used : used + len(added.items)] = added.items
        starts = np.concatenate((old.rows.starts, used + added.starts[1:]))
        all_rows, kept = Rows(starts, items[: starts[-1]]), np.append(kept, weights[again])
        self.database = UpdatedDatabase(old, all_rows, kept, ranking, old_rank)
        self.ranks, self._source = ranks, np.append(self._source, again)
        return self


@kernel
def _negate_holders(rows: Rows, is_wanted: BoolArray, weights: Int32Array) -> None:
    row = 0
    for at, label in enumerate(rows.items):
        if is_wanted[np.uint32(label)]:
            while rows.starts[np.uint64(row + 1)] <= at:
                row += 1
            weights[row] = -abs(weights[row])


@kernel
def _keep_ordered(
    rows: Rows,
    new_rank: Int32Array,
    source: Int64Array,
    left: Int32Array,
    items: Int32Array,
    weights: Int32Array,
) -> None:
    """Gives the items their new ranks. A row keeps its weight only if it is still right."""
    for at in range(len(rows.items)):
        items[at] = new_rank[np.uint32(rows.items[at])]
    for row in range(len(weights)):
        previous, is_right = -1, left[np.uint64(source[row])] == weights[row]
        for at in range(rows.starts[row], rows.starts[row + 1]):
            is_right &= items[np.uint64(at)] > previous
            previous = items[np.uint64(at)]
        if is_right:
            left[np.uint64(source[row])] = 0
        else:
            weights[row] = 0
            for at in range(rows.starts[row], rows.starts[row + 1]):
                items[np.uint64(at)] = 0


@kernel
def _splice(
    old: Spans, old_rank: Int32Array, is_dead: BoolArray, new: Spans, offset: int, out: Spans
) -> None:
    """`is_dead` is by where a row starts. The new rows start at `offset`."""
    used, shift = 0, span_of(offset, 0, 0)
    for rank, before in enumerate(old_rank):
        if before >= 0:
            for span in old.spans[old.starts[before] : old.starts[before + 1]]:
                out.spans[np.uint64(used)] = span
                used += not is_dead[np.uint64(run_of(span)[0])]
        for span in new.spans[new.starts[rank] : new.starts[rank + 1]]:
            out.spans[np.uint64(used)] = span + shift
            used += 1
        out.starts[rank + 1] = used
