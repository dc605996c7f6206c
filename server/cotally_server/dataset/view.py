"""The transactions of a snapshot that are in one scope, and counts among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array, resized
from cotally_server.dataset.attributes import ValueCounts
from cotally_server.dataset.columns import Columns
from cotally_server.dataset.feed import Changes
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import NamedScope
from cotally_server.mining.ranking import ItemCounts
from cotally_server.pool.requests import Holdings, Request
from cotally_server.store.records import Records
from cotally_server.trees.details import is_present
from cotally_server.trees.query_tree import Batch
from cotally_server.trees.scope import EVERYTHING, Field, Scope, remembered

_SLOTS_WORTH_NARROWING = size_threshold(2**16, 4)  # to halve what is sent


class _Summary(NamedTuple):
    """What the front process keeps up for a whole dataset, and the shards work out for a scope."""

    counts: Int32Array  # by item
    size_counts: Int64Array
    has_customers: bool


class View:
    """Its state and counts are the scope's. A snapshot can have any number of views."""

    def __init__(self, snapshot: Snapshot, scope: NamedScope | Scope, zone: str = "") -> None:
        self.snapshot, self.zone, self.scope = snapshot, zone, EVERYTHING
        if isinstance(scope, Scope):
            self.scope = scope
        elif any(scope):
            self.scope, self.zone = self.columns.scope(scope), scope.zone
        self.counts, self.size_counts, self.has_customers = self._summary(self.scope)
        self.state, self.distinct_items = snapshot.state, snapshot.distinct_items
        if self.scope != EVERYTHING:
            self.state = self.state._replace(transactions=int(self.size_counts.sum()))
            self.distinct_items = int(np.count_nonzero(self.counts))

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.snapshot)

    def item_counts(self, required: tuple[int, ...] = ()) -> ItemCounts:
        """They stay true of this revision after the snapshot is released."""
        keys = self.snapshot.vocabulary.name_keys.copy()
        reach = self._summary(self.scope.holding(required)).counts if required else self.counts
        return ItemCounts(self.counts, reach, self.snapshot.names(), keys)

    def count(self, batch: Batch) -> Int32Array:
        """Counts a batch's Query-Tree on every shard, and adds the counts."""
        scope = None if self.scope == EVERYTHING else self.scope
        first, *others = self.snapshot.ask_shards(_Count(self.snapshot.shards, batch, scope))
        total: Int32Array = first.astype(np.int32, copy=False)
        for vector in others:
            total += vector
        return total

    def value_counts(self, fields: Sequence[Field]) -> list[ValueCounts]:
        kept = [field for field in fields if field.holds_texts and self.scope == EVERYTHING]
        known = {field: self.snapshot.attributes.values(field.attribute) for field in kept}
        if others := [field for field in fields if field not in known]:
            request = _CountValues(self.snapshot.shards, self.scope, others)
            by_field = zip(*self.snapshot.ask_shards(request), strict=True)
            known |= zip(others, map(_merged, by_field), strict=True)
        return [known[field] for field in fields]

    def rows_written(self, changes: Changes, required: tuple[int, ...] = ()) -> tuple[Rows, Rows]:
        """The rows that were added to the scope and removed from it."""
        added, removed = (admitted(each, self.scope.holding(required)).rows for each in changes)
        return added, removed

    def _summary(self, scope: Scope) -> _Summary:
        snapshot = self.snapshot
        if scope == EVERYTHING:
            return _Summary(snapshot.counts, snapshot.size_counts, snapshot.has_customers)

        def ask() -> _Summary:
            replies = snapshot.ask_shards(_Summarise(snapshot.shards, scope))
            counts, size_counts, customers = zip(*replies, strict=True)
            by_size = _added(size_counts, len(snapshot.size_counts))
            return _Summary(_added(counts, len(snapshot.counts)), by_size, any(customers))

        return remembered(snapshot.version.cache, scope, ask)


def admitted(records: Records, scope: Scope) -> Records:
    if scope == EVERYTHING:
        return records
    return records.take(scope.admits(records.rows, records.times, records.details))


def _merged(parts: Sequence[ValueCounts]) -> ValueCounts:
    values, counts = map(np.concatenate, zip(*parts, strict=True))
    order = values.argsort(kind="stable")  # which merges sorted runs
    values, is_first = values[order], np.ones(len(order), np.bool_)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first], np.add.reduceat(counts[order], is_first.nonzero()[0])


def _added(vectors: tuple[AnyArray, ...], size: int) -> AnyArray:
    total: AnyArray = np.sum([resized(each, size) for each in vectors], 0, vectors[0].dtype)
    return total


@dataclass
class _Count(Request[AnyArray]):
    shard: ShardKey
    batch: Batch
    scope: Scope | None  # None is quicker to send than EVERYTHING

    def run(self, worker: Holdings, cancel: Cancel) -> AnyArray:
        shard = self.shard.find(worker)
        vector = shard.count(self.batch, self.scope.tids(shard) if self.scope else None, cancel)
        is_narrow = len(vector) > _SLOTS_WORTH_NARROWING and len(shard.sizes) < 2**16
        return vector.astype(np.uint16) if is_narrow else vector


@dataclass
class _Summarise(Request[_Summary]):
    shard: ShardKey
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> _Summary:
        shard = self.shard.find(worker)
        tids = self.scope.tids(shard)
        members = bitmaps.members(tids)
        has_customers = (
            shard.customers is not None and shard.customers[members].max(initial=-1) >= 0
        )
        counts = shard.index.item_counts(tids)
        return _Summary(counts, np.bincount(shard.sizes[members]), bool(has_customers))


@dataclass
class _CountValues(Request[list[ValueCounts]]):
    shard: ShardKey
    scope: Scope
    fields: list[Field]

    def run(self, worker: Holdings, cancel: Cancel) -> list[ValueCounts]:
        shard = self.shard.find(worker)
        tids = self.scope.tids(shard)
        is_whole = np.bitwise_count(tids).sum() == len(shard.sizes)
        members = slice(None) if is_whole else bitmaps.members(tids).astype(np.intp)
        return [_value_counts(field.column(shard)[members]) for field in self.fields]


def _value_counts(column: AnyArray) -> ValueCounts:
    if column.dtype.kind == "f":
        return np.unique(column[is_present(column)], return_counts=True)
    counts = np.bincount(column + np.int64(1))[1:]
    values = counts.nonzero()[0]
    return values, counts[values]
