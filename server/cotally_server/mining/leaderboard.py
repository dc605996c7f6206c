"""The best k results so far."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import Int32Array


class Bar(NamedTuple):
    """The last of a full leaderboard."""

    score: float
    count_: int
    size: int


@dataclass(frozen=True)
class Leaderboard:
    """In order of `score`, then the most frequent, then the smallest, then by sorted names."""

    k: int
    name_order: Int32Array  # by item
    table: Table = field(default_factory=Table)

    @property
    def bar(self) -> Bar | None:
        if self.table.n < self.k:
            return None
        last = self.table.take(slice(self.k - 1, self.k))
        size = sum(len(rows.items) for rows in _itemsets(last))
        return Bar(float(last["score"][0]), int(last["count"][0]), size)

    def first(self, limit: int) -> tuple[Table, bool]:
        """Those rows, and whether there are more, which a board of one more than `limit` tells."""
        return self.table.take(slice(limit)).without("score"), self.table.n > limit

    def contenders(self, table: Table) -> Table:
        """The rows whose scores don't rule them out."""
        scores = table["score"]
        least = bar.score if (bar := self.bar) else -np.inf
        if len(scores) > self.k:
            least = max(least, np.partition(scores, -self.k)[-self.k])
        return table.take(scores >= least)

    def add(self, table: Table) -> "Leaderboard":
        if not table.n:
            return self
        table = Table.concatenate([self.table, self.contenders(table)])
        itemsets = _itemsets(table)
        keys: list[Any] = [-table["score"], -table["count"], sum(rows.sizes for rows in itemsets)]
        for rows in itemsets:
            keys.extend(rows.relabel(self.name_order).padded())
        return replace(self, table=table.take(np.lexsort(keys[::-1])[: self.k]))


def _itemsets(table: Table) -> list[Rows]:
    return [column for column in table.values() if isinstance(column, Rows)]
