"""Dynamic CFP-Growth++ (Abuzayed and Ergenç 2017): each search runs on a copy of the live trees.

Every worker prunes a copy of its MEIT to the items that the search needs, and merges the nodes that
this empties. The workers then exchange their rows, so that each has the whole copy.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.view import View
from cotally_server.mining.growth.database import Database, is_dense
from cotally_server.mining.ranking import Ranking, labels_for
from cotally_server.pool.pool import Pipeline
from cotally_server.pool.requests import After, Holdings, Request
from cotally_server.trees.pruning import PrunedTree
from cotally_server.trees.shard import Scope

WeightedRows = tuple[Rows, Int32Array]

_ITEMS_IN_AN_EXCHANGE = size_threshold(2**23, 256)
# A worker's rows and their spans, with what an index or a search adds.
_BYTES_FOR_AN_OCCURRENCE, _BYTES_FOR_A_ROW = 16, 24
# Reading the pruned rows of such a shard takes a millisecond or two, so it gets no call of its own.
_SHARD_BYTES_TO_READ_AT_ONCE = size_threshold(2**23, 2**12)


class PrunedCopy:
    """The front process's handle on a copy. Only making it needs the snapshot."""

    def __init__(self, view: View, items: Int32Array, cleanup: ExitStack, merge: bool = False):
        snapshot, n, shard_bytes = (
            view.snapshot,
            view.state.transactions,
            view.snapshot.dataset.shard_bytes,
        )
        self.items = items  # by the copy's label: the id
        self.is_complete = False  # every worker has the whole of it
        self._pool, self.key = snapshot.pool, snapshot.pool.new_key()
        occurrences = int(view.counts[items].sum(dtype=np.int64))
        self.nbytes = self._pool.size * (
            _BYTES_FOR_AN_OCCURRENCE * occurrences + _BYTES_FOR_A_ROW * n
        )
        cleanup.enter_context(snapshot.budget.reserve(self.nbytes + sum(shard_bytes)))
        cleanup.callback(self.finish)
        # Only in dense data are many rows equal that the MEIT hasn't merged.
        merge = merge or is_dense(occurrences, n, len(items))
        labels = labels_for(items, len(view.counts))
        prune = _Prune(self.key, snapshot.shards, view.scope, labels, merge)
        # Freeing the last search's memory first lets this one reuse it. That must not be cancelled.
        tidying = self._pool.tidying()
        self._offers: Sequence[_Offer] = ()
        if max(shard_bytes) > _SHARD_BYTES_TO_READ_AT_ONCE:
            self._pool.ask_all(After([tidying], prune, background=False))
        else:
            self._offers = self._pool.ask_all(After([tidying, prune], self._reading(), False))

    def complete(self, pipeline: Pipeline, cancel: Cancel) -> None:
        """Each worker gets every other's rows, through here, a bounded piece at a time."""
        offers, self._offers = self._offers or self._pool.ask_all(self._reading(), cancel), ()
        while True:
            others = (
                [p for other in offers if other is not own for p in other.pieces] for own in offers
            )
            merges = {worker: Merge(self.key, parts) for worker, parts in enumerate(others)}
            if not any(offer.more for offer in offers):
                break
            offers = self._pool.ask(merges, cancel)
        for worker, merge in merges.items():
            pipeline.defer(worker, merge)

    def finish(self) -> None:
        """Called when its search ends."""
        self._pool.forget(self.key)

    def _reading(self) -> "_ReadPruned":
        piece_items = _ITEMS_IN_AN_EXCHANGE // self._pool.size if self._pool.size > 1 else 0
        return _ReadPruned(self.key, piece_items)


def pruned_copy(view: View, ranking: Ranking, cleanup: ExitStack) -> PrunedCopy:
    return PrunedCopy(view, ranking.items, cleanup)


class _Offer(NamedTuple):
    """A piece of a worker's own pruned rows, if one is left, for the other workers."""

    pieces: list[WeightedRows]
    more: bool


@dataclass
class CopiedRows:
    """A copy as a worker holds it."""

    tree: PrunedTree | None  # this worker's own, until it is read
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
            rows, weights = self.whole()
            if not np.array_equal(ranks, np.arange(len(ranks))):
                rows = rows.relabel(ranks)
            self.ordered = order, Database(rows, weights, len(ranking.items), ranking.required)
        return self.ordered[1]


@dataclass
class _Prune(Request[None]):
    """The only step of a search that reads the live shard."""

    copy: str
    shard: ShardKey
    scope: Scope
    labels: Int32Array
    merge: bool

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        shard = self.shard.find(worker)
        tree = shard.pruned(shard.tids_in(self.scope), self.labels)
        worker[self.copy] = CopiedRows(tree, RowBag() if self.merge else None)


@dataclass
class _ReadPruned(Request[_Offer]):
    """Puts the worker's own rows in its copy."""

    background = True
    copy: str
    piece_items: int  # 0 if there is no other worker

    def run(self, worker: Holdings, cancel: Cancel) -> _Offer:
        copy: CopiedRows = worker[self.copy]
        assert copy.tree is not None
        own, copy.tree = copy.tree.rows(), None
        cancel.check()
        copy.add(*own)
        if self.piece_items:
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
