"""Everything that a worker can be asked. A dataset is known by its uid, and an item by its id."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import Int32Array, Int64Array, pieces
from cotally_server.mining.database import Database, Ranking
from cotally_server.mining.growth import Growth, Stint
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.task import Assignment, Task
from cotally_server.pool.holdings import Copy, Holdings, OpenSearch, WeightedRows
from cotally_server.trees.companions import Quorum, find_companions
from cotally_server.trees.query_tree import Batch
from cotally_server.trees.shard import Entries, Scope, Shard

_RESULT_BYTES = 2**21
_SECONDS_FOR_A_RUN = 0.02

Reply_co = TypeVar("Reply_co", covariant=True)


class Request(Generic[Reply_co]):
    background = False

    def run(self, worker: Holdings, cancel: Cancel) -> Reply_co:
        raise NotImplementedError


@dataclass
class Ping(Request[None]):
    def run(self, worker: Holdings, cancel: Cancel) -> None:
        pass


@dataclass
class Apply(Request[int]):
    """One step of a write, or of building a shard. Returns the shard's size in bytes."""

    dataset: str
    added: Entries
    removed: Int64Array
    more: bool  # further steps follow
    building: bool  # the shard is new, and answers nothing until its last step

    def run(self, worker: Holdings, cancel: Cancel) -> int:
        if self.building:
            shard = worker.unfinished_shards.setdefault(self.dataset, Shard())
        else:
            shard = worker.shards[self.dataset]
        shard.insert(self.added, self.more)
        shard.remove(self.removed, self.more)
        if self.building and not self.more:
            worker.shards[self.dataset] = worker.unfinished_shards.pop(self.dataset)
        return shard.nbytes


@dataclass
class Select(Request[Int64Array]):
    dataset: str
    rows: Rows
    limits: Int64Array

    def run(self, worker: Holdings, cancel: Cancel) -> Int64Array:
        return worker.shards[self.dataset].select(self.rows, self.limits)


@dataclass
class Count(Request[Int32Array]):
    dataset: str
    batch: Batch
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> Int32Array:
        return worker.shards[self.dataset].count(self.batch, self.scope, cancel)


@dataclass
class CountItems(Request[tuple[int, Int32Array]]):
    dataset: str
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> tuple[int, Int32Array]:
        return worker.shards[self.dataset].item_counts(self.scope)


@dataclass
class FindCompanions(Request[Rows]):
    dataset: str
    itemsets: Rows
    quorum: Quorum
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> Rows:
        shard = worker.shards[self.dataset]
        return find_companions(shard, self.itemsets, self.quorum, self.scope, cancel)


@dataclass
class Prune(Request[None]):
    """Starts a copy. It is the only step of a search that reads the live shard."""

    copy: str
    dataset: str
    scope: Scope
    labels: Int32Array
    merge: bool

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        tree = worker.shards[self.dataset].pruned(self.scope, self.labels)
        worker.copies[self.copy] = Copy(tree, RowBag() if self.merge else None)


class Offer(NamedTuple):
    """A piece of a worker's own pruned rows, if one is left, for the other workers."""

    pieces: list[WeightedRows]
    more: bool


@dataclass
class ReadPruned(Request[Offer]):
    """Puts the worker's own rows in its copy."""

    background = True
    copy: str
    piece_items: int  # 0 if there is no other worker

    def run(self, worker: Holdings, cancel: Cancel) -> Offer:
        copy = worker.copies[self.copy]
        assert copy.tree is not None
        own, copy.tree = copy.tree.rows(), None
        cancel.check()
        copy.add(*own)
        if self.piece_items:
            rows, weights = copy.whole()
            cuts = pieces(rows.starts, self.piece_items)
            copy.unsent.extend((rows.take(piece), weights[piece]) for piece in cuts)
        return Offer([copy.unsent.popleft()] if copy.unsent else [], bool(copy.unsent))


@dataclass
class Merge(Request[Offer]):
    """Adds rows to a copy. In one that merges them, a negative weight removes."""

    background = True
    copy: str
    parts: list[WeightedRows]

    def run(self, worker: Holdings, cancel: Cancel) -> Offer:
        copy = worker.copies[self.copy]
        for part in self.parts:
            copy.add(*part)
        return Offer([copy.unsent.popleft()] if copy.unsent else [], bool(copy.unsent))


@dataclass
class Open(Request[None]):
    """Puts a copy in MIS order for a search."""

    background = True
    search: str
    copy: str
    ranks: Int32Array  # by the copy's labels
    ranking: Ranking
    keep: bool  # the copy, for later searches

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        copy, required = worker.copies[self.copy], self.ranking.required
        database = copy.database
        if not database or required != copy.required or not np.array_equal(self.ranks, copy.ranks):
            rows, weights = copy.whole()
            if not np.array_equal(self.ranks, np.arange(len(self.ranks))):
                rows = rows.relabel(self.ranks)
            database = Database(rows, weights, len(self.ranking.items), required)
            copy.database, copy.ranks, copy.required = database, self.ranks, required
        worker.searches[self.search] = OpenSearch(Growth(database, self.ranking))
        if not self.keep:
            del worker.copies[self.copy]


class Share(NamedTuple):
    """A run of a search's anchors."""

    start: int
    stop: int


class Results(NamedTuple):
    tables: list[tuple[Share, Table | None]]  # None ends a share, which may have been cut short
    more: bool


@dataclass
class Resume(Request[Results]):
    """The next piece of the results of the search's latest `Run`."""

    background = True
    search: str

    def run(self, worker: Holdings, cancel: Cancel) -> Results:
        search, tables, size = worker.searches[self.search], [], 0
        with cancel.calling(search.cancel.set):
            for share, table in search.results:
                tables.append((share, table))
                size += table.nbytes if table else 0
                if size >= _RESULT_BYTES:
                    break
        return Results(tables, size >= _RESULT_BYTES)


@dataclass
class Run(Resume):
    """Searches shares in turn. If they prove slow it leaves the rest, for idle workers to take."""

    task: Task | None  # None goes on with the last, and with what that has worked out
    shares: list[tuple[Share, Int32Array]]
    best: tuple[int, Table] | None  # a leaderboard's k and table

    def run(self, worker: Holdings, cancel: Cancel) -> Results:
        search = worker.searches[self.search]
        task = search.task = self.task or search.task
        assert task
        search.results = self._results(task, search.growth, search.cancel)
        return super().run(worker, cancel)

    def _results(
        self, task: Task, growth: Growth, cancel: Cancel
    ) -> Iterator[tuple[Share, Table | None]]:
        board = self.best and Leaderboard(self.best[0], growth.ranking.name_order, self.best[1])
        stint = Stint(time.perf_counter() + _SECONDS_FOR_A_RUN)
        for share, anchors in self.shares:
            job = Assignment(growth, anchors, board, cancel, stint)
            for table in task.run(job):
                yield share, table
            yield Share(share.start, share.stop - stint.unopened), None
            if stint.is_over:
                return


@dataclass
class After(Request[Reply_co]):
    """A request with others before it, in one round trip."""

    earlier: Sequence[Request[object]]
    last: Request[Reply_co]
    background: bool

    def run(self, worker: Holdings, cancel: Cancel) -> Reply_co:
        for request in self.earlier:
            request.run(worker, cancel)
        return self.last.run(worker, cancel)


@dataclass
class Forget(Request[None]):
    """Frees shards, copies and searches. Their keys are all distinct."""

    keys: list[str]

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        for held in (worker.shards, worker.unfinished_shards, worker.copies, worker.searches):
            for key in self.keys:
                held.pop(key, None)
