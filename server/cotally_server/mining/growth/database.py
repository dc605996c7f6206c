"""What a search works on: a copy of the transactions, pruned, merged and put in MIS order."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array, UInt64Array, offsets
from cotally_server.mining.growth.blocks import NO_BLOCKS, Blocks
from cotally_server.mining.growth.spans import FIRST_VERSUS_PLANE, Spans
from cotally_server.mining.ranking import Ranking
from cotally_server.stats.adjusted import Adjuster
from cotally_server.stats.strata import Strata
from cotally_server.trees.cover_index import CoverIndex
from cotally_server.trees.intersect import count_batch, count_by_stratum
from cotally_server.trees.query_tree import Batch
from cotally_server.trees.tally import Labels, StratumCounts, count_bitmaps

_Part = TypeVar("_Part")

_ITEMS_IN_A_PIECE = size_threshold(2**20, 2**6)
_MOST_KEPT_COUNTS = size_threshold(2**21, 2**5)


def is_dense(occurrences: int, rows: int, items: int) -> bool:
    return 4 * occurrences >= rows * items


def _once(make: Callable[["Database"], _Part]) -> Callable[["Database"], _Part]:
    """The first of its threads to want a part makes it, and the others wait."""

    @wraps(make)
    def get(database: "Database") -> _Part:
        with database.lock:
            if make.__name__ not in database.parts:
                database.parts[make.__name__] = make(database)
            part: _Part = database.parts[make.__name__]
        return part

    return get


class Database:
    """Weighted rows of ranks. It doesn't change during a search, so its threads can share it."""

    def __init__(
        self, rows: Rows, weights: Int32Array, ranking: Ranking, tags: AnyArray | None = None
    ) -> None:
        """`tags` has each row's stratum and, if there are any, its customer.

        No item's count may exceed the ranking's.
        """
        self.blocks, self.threads = NO_BLOCKS, 1  # that will search it
        self.lock, self.parts = threading.RLock(), dict[str, Any]()
        self.rows, self.weights, self._tags = rows, weights, tags
        self.longest, self.items, self._ranking = rows.longest, len(ranking.items), ranking
        self.total = int(self._with_required().sum(dtype=np.int64))
        self._by_item: dict[bool, Spans] = {}

    @staticmethod
    def of_blocks(blocks: Blocks, ranking: Ranking) -> "Database":
        """It has no rows, so it serves pattern growth alone."""
        database = Database(Rows.of([]), np.zeros(0, np.int32), ranking)
        database.blocks, database.longest = blocks, blocks.ranks
        return database

    @property
    def searched(self) -> Int64Array:
        """The rows' weights, as `Spans` takes them."""
        rows, weights = self.rows, self._with_required().astype(np.int64)
        if self._ranking.has_groups:
            last = rows.items.take(rows.starts[1:] - 1)
            weights[(last != self.items - 1) | (rows.sizes == 0)] <<= FIRST_VERSUS_PLANE
        return weights

    def _with_required(self) -> Int32Array:
        """The weights, with 0 for a row that lacks a required item."""
        if not (required := self._ranking.required):
            return self.weights
        return np.where(self.rows.sum(self.rows.items < required) == required, self.weights, 0)

    def spans_by_item(self, whole: bool) -> Spans:
        with self.lock:
            if whole not in self._by_item:
                spans = Spans.by_item(self.rows, self.searched, self.items, whole, self.threads)
                self._by_item = {whole: spans}
            return self._by_item[whole]

    @property
    @_once
    def all_spans(self) -> Spans:
        return Spans.of_all(self.rows, self.searched)

    def is_shared_by(self, rarest: int) -> bool:
        """Whether anchors, of which the rarest has this count, share bitmaps of all the rows.

        In dense data their own would be only a few times shorter, and building those would take
        most of the time.
        """
        dense = is_dense(len(self.rows.items), self.rows.n, self.items)
        return dense and 12 * rarest >= self.total > 0

    @property
    @_once
    def index(self) -> CoverIndex:
        # A piece at a time, since all the repeated rows would be another copy.
        rows, weights = self.rows, self.weights
        cuts = pieces(offsets(rows.sizes * weights), _ITEMS_IN_A_PIECE)
        repeated = (rows.take(np.arange(cut.start, cut.stop).repeat(weights[cut])) for cut in cuts)
        return CoverIndex(self._ranking.counts, int(weights.sum()), repeated)

    @property
    @_once
    def labels(self) -> Labels:
        assert self._tags is not None
        strata, *customers = np.ascontiguousarray(self._tags.repeat(self.weights, axis=1))
        count = int(strata.max(initial=0)) + 1
        labels = Labels(strata, np.arange(count, dtype=np.int32), count)
        if not customers:
            return labels.with_bitmaps()
        return labels._replace(customers=customers[0], customer_count=int(customers[0].max()) + 1)

    @property
    @_once
    def items_by_stratum(self) -> StratumCounts | None:
        """Nearly every adjusted test needs some of these. None if they would take too much room."""
        if self._tags is None or self.items * self.labels.stratum_count > _MOST_KEPT_COUNTS:
            return None
        alone = Rows.of_matrix(np.arange(self.items)[:, None])
        return count_by_stratum(self.index, self.index.everything(), alone, self.labels, Cancel())

    def counter(self, cancel: Cancel) -> "DatabaseCounter":
        return DatabaseCounter(self, cancel, None)


@dataclass(frozen=True)
class DatabaseCounter:
    """Counts among a database's transactions, whether or not they hold the required items."""

    database: Database
    cancel: Cancel
    only: UInt64Array | None

    @property
    def tids(self) -> UInt64Array:
        return self.database.index.everything() if self.only is None else self.only

    def count(self, batch: Batch) -> Int32Array:
        return count_batch(self.database.index, self.tids, batch, self.cancel)

    def count_by_stratum(self, itemsets: Rows) -> StratumCounts:
        index, labels = self.database.index, self.database.labels
        if self.only is not None or not (kept := self.database.items_by_stratum):
            return count_by_stratum(index, self.tids, itemsets, labels, self.cancel)
        first, larger = itemsets.items[itemsets.starts[:-1]], np.flatnonzero(itemsets.sizes > 1)
        matrix, repeats = kept.matrix[first], kept.repeats[first]
        counted = count_by_stratum(index, self.tids, itemsets.take(larger), labels, self.cancel)
        matrix[larger], repeats[larger] = counted
        return StratumCounts(matrix, repeats)

    def without(self, itemsets: Iterable[Iterable[int]]) -> "DatabaseCounter":
        """With the transactions that hold any of these set aside."""
        return replace(self, only=self.database.index.lacking(self.tids, [*map(list, itemsets)]))

    def adjuster(self, strata: Strata | None) -> Adjuster:
        """`strata` are those of the whole database."""
        if strata and self.only is not None:
            sizes = np.bitwise_count(self.only).sum(dtype=np.int64)[None]
            if strata.divide_transactions:
                sizes = count_bitmaps([self.only], 1, self.database.labels).matrix[0]
            strata = strata._replace(sizes=sizes.astype(np.int64))
        return Adjuster(strata, self, self.cancel)
