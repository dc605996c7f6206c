"""A search as a worker runs it: some ranges of anchors at a time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import Int32Array
from cotally_server.mining.growth.driver import Growth, TimeSlice
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Ranking
from cotally_server.mining.task import Assignment, Task
from cotally_server.pool.requests import Holdings, Request
from cotally_server.search.anchors import AnchorRange

_RESULT_BYTES = size_threshold(2**21, 2**10)
_SECONDS_FOR_A_RUN = 0.02


@dataclass
class _RunningSearch:
    growth: Growth
    task: Task | None = None
    cancel: Cancel = field(default_factory=Cancel)
    results: Iterator[Any] = field(default_factory=lambda: iter(()))


@dataclass
class Open(Request[None]):
    """Puts a copy in MIS order for a search."""

    searches: list[str]  # one for each thread that will search it here
    copy: str
    ranks: Int32Array  # by the copy's labels
    ranking: Ranking

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        database = worker[self.copy].in_order(self.ranks, self.ranking)
        database.threads = len(self.searches)
        for search in self.searches:
            worker[search] = _RunningSearch(Growth(database, self.ranking))


class Results(NamedTuple):
    tables: list[tuple[AnchorRange, Table | None]]  # None ends a range, which may be cut short
    more: bool


@dataclass
class Resume(Request[Results]):
    """The next piece of the results of the search's latest `Run`."""

    background = True
    search: str

    def run(self, worker: Holdings, cancel: Cancel) -> Results:
        search, tables, size = worker[self.search], [], 0
        with cancel.calling(search.cancel.set):
            for anchor_range, table in search.results:
                tables.append((anchor_range, table))
                size += table.nbytes if table else 0
                if size >= _RESULT_BYTES:
                    break
        return Results(tables, size >= _RESULT_BYTES)


@dataclass
class Run(Resume):
    """Searches ranges in turn. If they prove slow it leaves the rest, for idle workers to take."""

    task: Task | None  # None goes on with the last, and with what that has worked out
    ranges: list[tuple[AnchorRange, Int32Array]]
    board: Leaderboard | None

    def run(self, worker: Holdings, cancel: Cancel) -> Results:
        search = worker[self.search]
        task = search.task = self.task or search.task
        assert task
        search.results = self._results(task, search.growth, search.cancel)
        return super().run(worker, cancel)

    def _results(
        self, task: Task, growth: Growth, cancel: Cancel
    ) -> Iterator[tuple[AnchorRange, Table | None]]:
        time_slice = TimeSlice(time.perf_counter() + _SECONDS_FOR_A_RUN)
        for anchor_range, anchors in self.ranges:
            job = Assignment(growth, anchors, self.board, cancel, time_slice)
            for table in task.run(job):
                yield anchor_range, table
            yield AnchorRange(anchor_range.start, anchor_range.stop - time_slice.unopened), None
            if time_slice.is_over:
                return
