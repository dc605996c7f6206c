"""What a search works on: a copy of the transactions, pruned, merged and put in MIS order."""

from functools import cached_property

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, UInt64Array
from cotally_server.mining.growth.spans import Spans
from cotally_server.trees.cover_index import CoverIndex
from cotally_server.trees.intersect import count_batch
from cotally_server.trees.query_tree import Batch


def is_dense(occurrences: int, rows: int, items: int) -> bool:
    return 4 * occurrences >= rows * items


class Database:
    """Weighted rows of ranks. It never changes, so any number of searches can share it."""

    def __init__(self, rows: Rows, weights: Int32Array, items: int, required: int = 0) -> None:
        self.rows = rows
        self.weights = weights
        self.searched = weights  # 0 for a row that lacks a required item
        if required:
            self.searched = weights * (rows.sum(rows.items < required) == required)
        self.longest, self.total, self.items = rows.longest, int(self.searched.sum()), items
        self._by_item: dict[bool, Spans] = {}

    def spans_by_item(self, whole: bool) -> Spans:
        if whole not in self._by_item:
            self._by_item = {whole: Spans.by_item(self.rows, self.searched, self.items, whole)}
        return self._by_item[whole]

    @cached_property
    def all_spans(self) -> Spans:
        return Spans.of_all(self.rows, self.searched)

    def is_shared_by(self, rarest: int) -> bool:
        """Whether anchors, of which the rarest has this count, share bitmaps of all the rows.

        In dense data their own would be only a few times shorter, and building those would take
        most of the time.
        """
        dense = is_dense(len(self.rows.items), self.rows.n, self.items)
        return dense and 12 * rarest >= self.total > 0

    @cached_property
    def index(self) -> CoverIndex:
        if (self.weights == 1).all():
            return CoverIndex(self.rows)
        return CoverIndex(self.rows.take(np.repeat(np.arange(self.rows.n), self.weights)))

    def count(self, batch: Batch, cancel: Cancel, scope: UInt64Array | None = None) -> Int32Array:
        """Counts among all its transactions, whether or not they hold the required items."""
        scope = self.index.everything() if scope is None else scope
        return count_batch(self.index, scope, batch, cancel)
