"""The transactions of a snapshot that are in one scope, and counts among them."""

from dataclasses import dataclass

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.feed import Changes
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import NamedScope
from cotally_server.mining.ranking import ItemCounts
from cotally_server.pool.requests import Holdings, Request
from cotally_server.trees.query_tree import Batch
from cotally_server.trees.shard import EVERYTHING, Scope


class View:
    """`state`, `counts` and `distinct_items` are the scope's. A snapshot can have many views."""

    def __init__(self, snapshot: Snapshot, scope: NamedScope) -> None:
        self.snapshot, self.scope = snapshot, EVERYTHING
        self.state, self.counts = snapshot.state, snapshot.counts
        self.distinct_items = snapshot.distinct_items
        if any(scope):
            self.scope = Scope(*map(snapshot.id_set, scope))
            n, self.counts = self._count_items(self.scope)
            self.state = self.state._replace(transactions=n)
            self.distinct_items = int(np.count_nonzero(self.counts))

    def item_counts(self, required: tuple[int, ...] = ()) -> ItemCounts:
        """They stay true of this revision after the snapshot is released."""
        counts, keys = self.counts.copy(), self.snapshot.dataset.vocabulary.name_keys.copy()
        narrower = self.scope._replace(within=self.scope.within + required)
        reach = self._count_items(narrower)[1] if required else counts
        return ItemCounts(counts, reach, self.snapshot.names(), keys)

    def count(self, batch: Batch) -> Int32Array:
        """Counts a batch's Query-Tree on every shard, and adds the counts."""
        total, *others = self.snapshot.ask_shards(_Count(self.snapshot.shards, batch, self.scope))
        for vector in others:
            total += vector
        return total

    def rows_written(
        self, changes: Changes, required: tuple[int, ...] = ()
    ) -> tuple[Rows, Rows] | None:
        """The rows that entered the scope and that left it, if the changes tell."""
        scope = self.scope._replace(within=self.scope.within + required)
        written = changes.added.rows, changes.removed.rows
        added, removed = (rows.take(scope.admits(rows)) if any(scope) else rows for rows in written)
        return added, removed

    def _count_items(self, scope: Scope) -> tuple[int, Int32Array]:
        replies = self.snapshot.ask_shards(_CountItems(self.snapshot.shards, scope))
        total = np.zeros(len(self.snapshot.counts), np.int32)
        for _, counts in replies:
            total[: len(counts)] += counts[: len(total)]
        return sum(n for n, _ in replies), total


@dataclass
class _Count(Request[Int32Array]):
    shard: ShardKey
    batch: Batch
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> Int32Array:
        shard = self.shard.find(worker)
        return shard.count(
            self.batch, shard.tids_in(self.scope) if any(self.scope) else None, cancel
        )


@dataclass
class _CountItems(Request[tuple[int, Int32Array]]):
    shard: ShardKey
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> tuple[int, Int32Array]:
        shard = self.shard.find(worker)
        return shard.item_counts(shard.tids_in(self.scope))
