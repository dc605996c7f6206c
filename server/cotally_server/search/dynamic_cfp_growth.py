"""Dynamic CFP-Growth++ (Abuzayed and Ergenç 2017): each search runs on a copy of the live trees.

Every worker prunes a copy of its MEIT to the items that the search needs, and merges the nodes that
this empties. The rows then go to the workers that are to hold the whole copy.
"""

from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays import bitmaps
from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.stratified_view import Layout
from cotally_server.dataset.view import View
from cotally_server.errors import LimitExceededError
from cotally_server.mining.growth.database import Database, is_dense
from cotally_server.mining.growth.tags import joined, untagged
from cotally_server.mining.ranking import Ranking, labels_for
from cotally_server.pool.pool import Pipeline, Pool
from cotally_server.pool.requests import After, Forget, Holdings, Request
from cotally_server.pool.resident import Measure
from cotally_server.trees.scope import Scope

WeightedRows = tuple[Rows, Int32Array]

_ITEMS_IN_AN_EXCHANGE = size_threshold(2**23, 256)
# A worker's rows and their spans, with what an index or a search adds.
_BYTES_FOR_AN_OCCURRENCE, _BYTES_FOR_A_ROW = 16, 24
_LARGE_COPY = size_threshold(2**22, 200)  # occurrences
_MOST_OCCURRENCES = 2**31 - 2**20  # an index's offsets have 32 bits


def holders(pool: Pool, occurrences: int) -> list[int]:
    """For each of a search's threads, the worker that runs it and holds its copy.

    A machine holds a large copy once. Its kernels run side by side, since they release the GIL. A
    search of a small copy spends much of its time in Python, so each worker has its own.
    """
    return pool.first_on_each_machine() if occurrences > _LARGE_COPY else [*range(pool.size)]


class PrunedCopy:
    """Only making it needs the snapshot."""

    growth = 1.0  # its memory, beside a plain copy's

    def __init__(
        self,
        view: View,
        items: Int32Array,
        cleanup: ExitStack,
        merge: bool = False,
        source: "Source | None" = None,
        counts: Int32Array | None = None,
        share: float = 1,
    ) -> None:
        """A source with items of its own gives their `counts`, and the `share` that it copies."""
        snapshot, n = view.snapshot, view.state.transactions
        source, counts = source or MeitSource(view.scope), view.counts if counts is None else counts
        self.items, self.ids = items, len(counts)
        self.is_complete, self._is_by_stratum = False, source.tags > 0
        self._pool, self.key = snapshot.pool, snapshot.pool.new_key()
        occurrences = int(counts[items].sum(dtype=np.int64))
        if occurrences + source.tags * n > _MOST_OCCURRENCES:
            raise LimitExceededError(
                f"A search may read {_MOST_OCCURRENCES:,} occurrences of items, but this one needs "
                f"{occurrences:,}. Raise its thresholds, or give it a scope."
            )
        by_row = _BYTES_FOR_A_ROW + _BYTES_FOR_AN_OCCURRENCE * source.tags
        whole = _BYTES_FOR_AN_OCCURRENCE * occurrences + by_row * n
        self.holders = holders(self._pool, int(occurrences * share))
        self.nbytes = int(len({*self.holders}) * whole * share * self.growth)
        cleanup.enter_context(snapshot.budget.reserve(self.nbytes + sum(snapshot.shard_bytes)))
        cleanup.callback(self.finish)
        # Only in dense data are many rows equal that the MEIT hasn't merged.
        merge = merge or (is_dense(occurrences, n, len(items)) and source.tags < 2)
        piece_items = _ITEMS_IN_AN_EXCHANGE // self._pool.size
        labels = labels_for(items, len(counts))
        prune = _Prune(
            self.key, snapshot.shards, source, labels, merge, piece_items, {*self.holders}
        )
        # Freeing the last search's memory first lets this one reuse it. That must not be cancelled.
        self._offers = self._pool.ask_all(After([self._pool.tidying()], prune, background=True))

    def complete(self, pipeline: Pipeline, cancel: Cancel) -> None:
        """Each holder gets every other worker's rows, through here, a bounded piece at a time."""
        offers, self._offers = self._offers, []
        while True:
            others = (
                [p for other in offers if other is not own for p in other.pieces] for own in offers
            )
            merges = {
                worker: Merge(self.key, parts if worker in self.holders else [])
                for worker, parts in enumerate(others)
            }
            if not any(offer.more for offer in offers):
                break
            offers = self._pool.ask(merges.items(), cancel)
        for worker, merge in merges.items():
            pipeline.defer(worker, merge if worker in self.holders else Forget([self.key]))
            # A search by stratum is long, so it gains little from memory that is kept for reuse.
            if self._is_by_stratum and worker not in self.holders:
                pipeline.defer(worker, Measure(trim=True))

    def finish(self) -> None:
        """Called when its search ends."""
        self._pool.forget(self.key)


def pruned_copy(
    view: View, ranking: Ranking, cleanup: ExitStack, layout: Layout | None = None
) -> PrunedCopy:
    """With a layout, each row keeps its stratum and its customer."""
    source = MeitSource(view.scope, layout, view.snapshot.pool.size)
    return PrunedCopy(view, ranking.items, cleanup, source=source)


class Source(Protocol):
    """How a worker reads its shard's part of a copy."""

    @property
    def tags(self) -> int: ...

    def read(self, worker: Holdings, key: ShardKey, labels: Int32Array) -> WeightedRows: ...


@dataclass(frozen=True)
class MeitSource:
    scope: Scope
    layout: Layout | None = None
    workers: int = 1

    @property
    def tags(self) -> int:
        return 1 + self.layout.has_customers if self.layout else 0

    def read(self, worker: Holdings, key: ShardKey, labels: Int32Array) -> WeightedRows:
        shard = key.find(worker)
        tids = self.scope.tids(shard)
        tree = shard.pruned(tids, labels)
        if not self.layout:
            return tree.rows()
        members = bitmaps.members(tids)
        weights = np.ones(len(members), np.int32)
        if not (self.layout.fields or self.layout.has_customers):  # so equal rows have equal tags
            nodes, one_of_node = shard.nodes[members], np.empty(len(tree.weights), np.int32)
            one_of_node[nodes] = members
            weights = np.bincount(nodes).astype(np.int32)
            members, weights = one_of_node[np.flatnonzero(weights)], weights[weights > 0]
        own, tags = self.layout.labels(shard), np.full((len(members), self.tags), -1, np.int32)
        tags[:, 0] = own.strata[own.profiles[members]]
        if len(own.customers):  # a negative number stays so
            tags[:, 1] = own.customers[members] * self.workers + key.worker_number(worker)
        return joined(tree.rows_at(shard.nodes[members]), Rows.of_matrix(tags)), weights


class _Offer(NamedTuple):
    """A piece of a worker's own pruned rows, if one is left, for the other workers."""

    pieces: list[WeightedRows]
    more: bool


@dataclass
class CopiedRows:
    """A copy as a worker holds it."""

    tags: int  # at the end of each row
    bag: RowBag | None  # where equal rows are merged, if that is worth its time
    parts: list[WeightedRows] = field(default_factory=list)  # where they go otherwise
    unsent: deque[WeightedRows] = field(default_factory=deque)
    ordered: tuple[object, Database] | None = None  # as last put in MIS order, and for which ranks

    def add(self, rows: Rows, weights: Int32Array) -> None:
        self.ordered = None
        if self.bag:
            self.bag.add(rows, weights)
        else:
            self.parts.append((rows, weights))

    def whole(self) -> WeightedRows:
        if self.bag:
            return self.bag.rows, self.bag.weights.copy()
        rows, weights = zip(*self.parts, strict=True)
        self.parts = [(Rows.concatenate(rows), np.concatenate(weights))]
        return self.parts[0]

    def offer(self) -> _Offer:
        return _Offer([self.unsent.popleft()] if self.unsent else [], bool(self.unsent))

    def in_order(self, ranks: Int32Array, ranking: Ranking) -> Database:
        """`ranks` is by the copy's labels."""
        order = ranks.tobytes(), ranking.required
        if not self.ordered or self.ordered[0] != order:
            (rows, weights), tags = self.whole(), None
            if self.tags:  # such a copy is put in order once
                (rows, tags), self.parts, self.bag = untagged(rows, self.tags), [], None
            if not np.array_equal(ranks, np.arange(len(ranks))):
                rows = rows.relabel(ranks)
            self.ordered = order, Database(rows, weights, ranking, tags)
        return self.ordered[1]


@dataclass
class _Prune(Request[_Offer]):
    """Starts a copy with the worker's own rows. No other step of a search reads the shard."""

    copy: str
    shard: ShardKey
    source: Source
    labels: Int32Array
    merge: bool
    piece_items: int
    holders: set[int]

    def run(self, worker: Holdings, cancel: Cancel) -> _Offer:
        copy = worker[self.copy] = CopiedRows(self.source.tags, RowBag() if self.merge else None)
        copy.add(*self.source.read(worker, self.shard, self.labels))
        if self.holders != {self.shard.worker_number(worker)}:
            rows, weights = copy.whole()
            cuts = pieces(rows.starts, self.piece_items)
            copy.unsent.extend((rows.take(piece), weights[piece]) for piece in cuts)
        return copy.offer()


@dataclass
class Merge(Request[_Offer]):
    """Adds rows to a copy. In one that merges them, a negative weight removes."""

    background = True
    copy: str
    parts: list[WeightedRows]

    def run(self, worker: Holdings, cancel: Cancel) -> _Offer:
        copy: CopiedRows = worker[self.copy]
        for part in self.parts:
            copy.add(*part)
        return copy.offer()
