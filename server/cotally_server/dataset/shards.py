"""The shards that workers hold: how a write reaches one, and how a read finds it."""

import operator
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int64Array
from cotally_server.pool.requests import Holdings, Request, worker_lost
from cotally_server.store.records import Records
from cotally_server.trees.details import NO_CUSTOMER, is_present
from cotally_server.trees.shard import Entries, Selection, Shard, ShardVersion

# How far a shard has got: a revision, and which of its steps, or 0 for the last.
Position = tuple[int, int]


@dataclass
class _HeldShard:
    worker: int
    shard: Shard = field(default_factory=Shard)
    position: Position | None = None  # None during a step, and so for good after one that fails
    versions: dict[int, ShardVersion] = field(default_factory=dict)  # by revision

    def retain(self, revisions: Collection[int]) -> None:
        for revision in self.versions.keys() - revisions:
            del self.versions[revision]


class ShardKey(NamedTuple):
    """Names a snapshot's version of the shard in every worker.

    A worker that has missed a write has no version under that name, so it can't answer.
    """

    dataset: str
    revisions: tuple[int, ...]  # by worker

    def find(self, worker: Holdings) -> ShardVersion:
        held: _HeldShard = worker[self.dataset]
        if version := held.versions.get(self.revisions[held.worker]):
            return version
        raise worker_lost()

    def worker_number(self, worker: Holdings) -> int:
        held: _HeldShard = worker[self.dataset]
        return held.worker

    def find_to_write(self, worker: Holdings) -> Shard:
        held: _HeldShard = worker[self.dataset]
        if held.position != (self.revisions[held.worker], 0):
            raise worker_lost()
        return held.shard


def shard_by_content(rows: Rows, shards: int) -> Int64Array:
    return rows.hashes() % shards


def shard_of(records: Records, shards: int) -> Int64Array:
    """By customer, so that sums over customers add. Else by content, so that equal rows merge.

    Events with attributes often have the same few items, or none, so they go by serial instead.
    """
    (customers, attributes), homes = records.details, shard_by_content(records.rows, shards)
    if attributes:
        is_event = reduce(operator.or_, map(is_present, attributes.values()))
        by_serial = shard_by_content(Rows.of_matrix(records.serials[:, None]), shards)
        homes = np.where(is_event, by_serial, homes)
    if customers is not None:
        homes = np.where(customers == NO_CUSTOMER, homes, customers % shards)
    return homes


@dataclass
class Apply(Request[int]):
    """One step of a write, or of building a shard. Returns the shard's size in bytes."""

    dataset: str
    worker: int
    follows: Position | None  # None starts a new shard
    reaches: Position
    added: Entries
    removed: Int64Array
    pinned: Collection[int]  # the earlier versions that may still be read

    def run(self, worker: Holdings, cancel: Cancel) -> int:
        if self.follows is None:
            old = worker.get(self.dataset)
            worker[self.dataset] = _HeldShard(self.worker, versions=old.versions if old else {})
        held: _HeldShard = worker[self.dataset]
        if held.position != self.follows:
            raise worker_lost()
        held.position, (revision, more) = None, self.reaches
        held.retain(self.pinned)
        held.shard.write(self.added, self.removed, bool(more))
        if not more:
            held.versions[revision] = held.shard.version()
        held.position = self.reaches
        return held.shard.nbytes


@dataclass
class Retain(Request[int]):
    """Frees every version but these. Returns the bytes that the older ones take."""

    dataset: str
    revisions: Collection[int]

    def run(self, worker: Holdings, cancel: Cancel) -> int:
        held: _HeldShard = worker[self.dataset]
        held.retain(self.revisions)
        return sum(
            older.bytes_apart_from(newer) for older, newer in pairwise(held.versions.values())
        )


@dataclass
class Select(Request[Selection]):
    shard: ShardKey
    rows: Rows
    limits: Int64Array

    def run(self, worker: Holdings, cancel: Cancel) -> Selection:
        return self.shard.find_to_write(worker).select(self.rows, self.limits)


@dataclass
class SelectCustomers(Request[Int64Array]):
    shard: ShardKey
    digests: Int64Array

    def run(self, worker: Holdings, cancel: Cancel) -> Int64Array:
        return self.shard.find_to_write(worker).serials_of(self.digests)
