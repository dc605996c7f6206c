"""The shards that workers hold: how a write reaches one, and how a read finds it."""

from dataclasses import dataclass
from typing import NamedTuple

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int64Array
from cotally_server.pool.requests import Holdings, Request, worker_lost
from cotally_server.trees.shard import Entries, Shard


class ShardKey(NamedTuple):
    """Names a snapshot's shard in every worker. No write overlaps a read of it."""

    uid: str

    def find(self, worker: Holdings) -> Shard:
        shard: Shard = worker[self.uid]
        if not shard.is_whole:
            raise worker_lost()
        return shard


def shard_of(rows: Rows, shards: int) -> Int64Array:
    """By content, so that equal rows share a node and a delete asks one shard."""
    return rows.hashes() % shards


@dataclass
class Apply(Request[int]):
    """One step of a write, or of building a shard. Returns the shard's size in bytes."""

    dataset: str
    added: Entries
    removed: Int64Array
    more: bool  # further steps follow
    building: bool  # the shard is new, and answers nothing until its last step

    def run(self, worker: Holdings, cancel: Cancel) -> int:
        shard = worker.setdefault(self.dataset, Shard()) if self.building else worker[self.dataset]
        shard.insert(self.added, self.more)
        shard.remove(self.removed, self.more)
        shard.is_whole = not self.more
        return int(shard.nbytes)


@dataclass
class Select(Request[Int64Array]):
    dataset: str
    rows: Rows
    limits: Int64Array

    def run(self, worker: Holdings, cancel: Cancel) -> Int64Array:
        return ShardKey(self.dataset).find(worker).select(self.rows, self.limits)
