"""Counts sets of conditions on the shards, each of which indexes its own for one comparison."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, UInt64Array, offsets
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.stratified_view import Layout
from cotally_server.pool.requests import Holdings, Request
from cotally_server.stats.adjusted import Adjuster
from cotally_server.stats.strata import Strata
from cotally_server.trees.condition_index import RankedConditions
from cotally_server.trees.cover_index import CoverIndex
from cotally_server.trees.intersect import count_batch, count_by_stratum
from cotally_server.trees.query_tree import Batch
from cotally_server.trees.scope import Scope
from cotally_server.trees.tally import Labels, StratumCounts, count_bitmaps

Itemsets = tuple[tuple[int, ...], ...]


class IndexedGroups(NamedTuple):
    """A worker's part of the two groups."""

    conditions: CoverIndex
    both: UInt64Array
    second: UInt64Array
    labels: Labels | None

    def part_of_second(self, start: float, stop: float) -> UInt64Array:
        """From one share of its transactions to another, in whole words."""
        before = offsets(np.bitwise_count(self.second))
        first, last = before.searchsorted(np.array([start, stop]) * before[-1])
        part = np.zeros_like(self.second)
        part[first:last] = self.second[first:last]
        return part


@dataclass
class IndexConditions(Request[None]):
    background = True
    key: str
    shard: ShardKey
    conditions: RankedConditions
    first: Scope
    both: Scope
    layout: Layout | None

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        shard = self.shard.find(worker)
        both, first = self.both.tids(shard), self.first.tids(shard)
        labels = self.layout.labels(shard) if self.layout else None
        worker[self.key] = IndexedGroups(
            self.conditions.indexed(shard, both), both, both & ~first, labels
        )


@dataclass(frozen=True)
class ConditionCounter:
    """Among the transactions of both groups that hold none of the itemsets that are set aside."""

    snapshot: Snapshot
    key: str
    strata: Strata | None
    set_aside: Itemsets = ()

    def without(self, itemsets: Iterable[Iterable[int]]) -> "ConditionCounter":
        return replace(self, set_aside=tuple(map(tuple, itemsets)))

    def count(self, batch: Batch) -> Int32Array:
        return self.count_each([(self, batch)])

    def count_each(self, batches: Sequence[tuple["ConditionCounter", Batch]]) -> Int32Array:
        """Their vectors end to end, from one round of counting."""
        return self._added(_Count(self.key, [(each.set_aside, batch) for each, batch in batches]))

    def count_in_second(self, itemsets: Rows, start: float, stop: float) -> Int32Array:
        """In its part from one share to another."""
        return self._added(_CountInSecond(self.key, Batch.of(itemsets), start, stop))

    def count_by_stratum(self, itemsets: Rows | None) -> StratumCounts:
        """None stands for the empty set alone."""
        request = _CountByStratum(self.key, self.set_aside, itemsets)
        return StratumCounts.added(self.snapshot.ask_shards(request))

    def adjuster(self) -> Adjuster:
        strata = self.strata
        if strata and strata.divide_transactions and self.set_aside:
            strata = strata._replace(sizes=self.count_by_stratum(None).matrix[0].astype(np.int64))
        return Adjuster(strata, self, self.snapshot.cancel)

    def _added(self, request: Request[Int32Array]) -> Int32Array:
        total, *others = self.snapshot.ask_shards(request)
        return sum(others, total)


@dataclass
class _Count(Request[Int32Array]):
    background = True
    key: str
    batches: list[tuple[Itemsets, Batch]]

    def run(self, worker: Holdings, cancel: Cancel) -> Int32Array:
        index, both, _, _ = worker[self.key]
        return np.concatenate(
            [
                count_batch(index, index.lacking(both, set_aside), batch, cancel)
                for set_aside, batch in self.batches
            ]
        )


@dataclass
class _CountInSecond(Request[Int32Array]):
    background = True
    key: str
    batch: Batch
    start: float
    stop: float

    def run(self, worker: Holdings, cancel: Cancel) -> Int32Array:
        groups: IndexedGroups = worker[self.key]
        part = groups.part_of_second(self.start, self.stop)
        index = groups.conditions.narrowed_to(part, self.batch.itemsets.items)
        return count_batch(index, part, self.batch, cancel)


@dataclass
class _CountByStratum(Request[StratumCounts]):
    background = True
    key: str
    set_aside: Itemsets
    itemsets: Rows | None

    def run(self, worker: Holdings, cancel: Cancel) -> StratumCounts:
        index, both, _, labels = worker[self.key]
        tids = index.lacking(both, self.set_aside)
        if self.itemsets is None:
            return count_bitmaps([tids], 1, labels)
        return count_by_stratum(index, tids, self.itemsets, labels, cancel)
