"""The best k results so far."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table, narrowed
from cotally_server.arrays.types import AnyArray, Int32Array

_SMALL_BOARD = size_threshold(2**11, 4)  # rows that cost next to nothing to choose from, or to send
_COPIES_WHILE_CHOOSING = 4
_BYTES_FOR_A_SCORE = 20  # with its count and size


class Bar(NamedTuple):
    """The last of a full leaderboard."""

    score: float
    count_: int
    size: int


@dataclass(frozen=True)
class Leaderboard:
    """In order of `score`, then the most frequent, then the smallest, then by sorted names.

    New rows wait until they are a quarter of a large board, and the best k are then chosen without
    sorting. So a row costs the same for any k, and `bar` may lag until the board is `settled`.
    """

    k: int
    name_order: Int32Array  # by item
    kept: Table = field(default_factory=Table)  # at most k rows, in no order
    waiting: tuple[Table, ...] = ()
    rows_waiting: int = 0
    bar: Bar | None = None  # k results reach it. None only while there are fewer.

    @cached_property
    def table(self) -> Table:
        """The best k, in order."""
        kept = self.settled().kept
        return kept.take(self._order(kept)) if kept.n else kept

    @property
    def nbytes(self) -> int:
        return self.kept.nbytes + sum(table.nbytes for table in self.waiting)

    @property
    def bytes_for_scores(self) -> int:
        """The most that a worker's `scores` take as they fill."""
        return _COPIES_WHILE_CHOOSING * _BYTES_FOR_A_SCORE * self.k

    def bytes_to_add(self, table: Table) -> int:
        return _COPIES_WHILE_CHOOSING * (self.nbytes + table.nbytes)

    def first(self, limit: int) -> tuple[Table, bool]:
        """Those rows, and whether there are more, which a board of one more than `limit` tells."""
        return self.table.take(slice(limit)).without("score"), self.table.n > limit

    def contenders(self, table: Table) -> Table:
        """The rows whose scores don't rule them out."""
        scores = table["score"]
        least = self.bar.score if self.bar else -np.inf
        if len(scores) > self.k:
            least = max(least, np.partition(scores, -self.k)[-self.k])
        return table.take(scores >= least)

    def add(self, table: Table) -> "Leaderboard":
        if not table.n or not (table := self._entries(self.contenders(table))).n:
            return self
        waiting, rows = self.waiting, self.rows_waiting + table.n
        if waiting and waiting[-1].n < _SMALL_BOARD:
            waiting, table = waiting[:-1], Table.concatenate([waiting[-1], table])
        board = replace(self, waiting=(*waiting, table), rows_waiting=rows)
        excess = self.kept.n + rows - self.k
        can_wait = self.kept.n == self.k > _SMALL_BOARD and excess < self.k // 4
        return board if excess < 0 or can_wait else board.settled()

    def settled(self) -> "Leaderboard":
        """With no rows waiting, and so with the true bar."""
        if not self.waiting:
            return self
        table, bar = Table.concatenate([self.kept, *self.waiting]), self.bar
        if table.n >= self.k:
            scores = table["score"]
            least = np.partition(scores, -self.k)[-self.k]
            better, tied = np.flatnonzero(scores > least), np.flatnonzero(scores == least)
            tied = tied[self._order(table.take(tied))[: self.k - len(better)]]
            last = table.take(tied[-1:])
            bar = Bar(float(least), int(last["count"][0]), int(self._sizes(last)[0]))
            table = table.take(np.append(better, tied))
        return replace(self, kept=table, waiting=(), rows_waiting=0, bar=bar)

    def scores(self) -> "Scoreboard":
        """For a worker, which needs only to raise the bar. A large board gives just its bar."""
        board = Scoreboard(self.k, self.name_order[:0], bar=self.bar)
        if self.k > _SMALL_BOARD or not (kept := self.settled().kept).n:
            return board
        return replace(board, kept=board._entries(kept))

    def _entries(self, table: Table) -> Table:
        return table

    def _sizes(self, table: Table) -> AnyArray:
        return _sizes(table)

    def _order(self, table: Table) -> AnyArray:
        keys: list[Any] = [-table["score"], -table["count"], narrowed(self._sizes(table))]
        for rows in _itemsets(table):
            keys.extend(self._name_keys(rows))
        return np.lexsort(keys[::-1])

    def _name_keys(self, rows: Rows) -> AnyArray:
        """By position, each row's sorted names, and then zeros. Narrow keys are sorted by radix."""
        rows, kind = rows.relabel(self.name_order + 1), np.min_scalar_type(len(self.name_order))
        matrix = np.zeros((rows.n, rows.longest), kind)
        matrix[np.arange(rows.longest) < rows.sizes[:, None]] = rows.items.astype(kind)
        return np.ascontiguousarray(matrix.T)


class Scoreboard(Leaderboard):
    """A leaderboard that keeps of each row only what the bar is made of."""

    def _entries(self, table: Table) -> Table:
        sizes = table["size"] if "size" in table else _sizes(table)
        return Table(score=table["score"], count=table["count"], size=sizes)

    def _sizes(self, table: Table) -> AnyArray:
        sizes: AnyArray = table["size"]
        return sizes


def _itemsets(table: Table) -> list[Rows]:
    return [column for column in table.values() if isinstance(column, Rows)]


def _sizes(table: Table) -> AnyArray:
    return sum((rows.sizes for rows in _itemsets(table)), np.zeros(table.n, np.int64))
