"""Frequent itemsets of each kind: all of them, or the most frequent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cotally_server.arrays.table import FrontCoded, Table, narrowed
from cotally_server.mining.growth.work import Search
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Kind
from cotally_server.mining.task import Assignment, too_many_results
from cotally_server.stats.verdicts import Evidence
from cotally_server.trees.query_tree import Batch

FIRST_BUFFER = 256  # for a top-k search, whose floors rise only between buffers


@dataclass(frozen=True)
class FindItemsets:
    search: Search
    max_results: int
    is_spelled: bool = True  # or else a top-k search gives only what a `Scoreboard` keeps

    def run(self, job: Assignment) -> Iterator[Table]:
        return self._most_frequent(job, job.board) if job.board else self._all(job)

    def _all(self, job: Assignment) -> Iterator[Table]:
        for table in job.grow(self.search):
            if job.growth.is_sure_to_pass(self.max_results):
                raise too_many_results(self.max_results)
            table = self._of_kind(table, job)
            if isinstance(table["items"], FrontCoded):
                table = Table(items=table["items"].narrowed(), count=narrowed(table["count"]))
            yield table

    def _most_frequent(self, job: Assignment, board: Leaderboard) -> Iterator[Table]:
        for table in job.grow(self._search_above(board), FIRST_BUFFER):
            if not self.is_spelled:
                table = Table(count=table["count"], size=table["items"].sizes)
            found = self._of_kind(table.take(table["count"] >= self.search.floors[0]), job)
            found = board.contenders(Table(found, score=found["count"]))
            board = board.add(found)
            job.growth.search = self._search_above(board)
            yield found

    def _search_above(self, board: Leaderboard) -> Search:
        """A tie in count goes to the smaller itemset, so a larger one needs a higher count."""
        if not (bar := board.bar):
            return self.search
        floors = np.full(bar.size + 2, bar.count_, np.int32)
        floors[-1] += 1
        return self.search._replace(floors=floors)

    def _of_kind(self, table: Table, job: Assignment) -> Table:
        table = table.without("parent_count")
        if self.search.kind != Kind.GENERATORS:
            return table
        itemsets = table["items"].take(slice(None)).ordered_by(job.ranking.counts)
        batch = Batch.of(itemsets, itemsets.longest)
        return table.take(~Evidence.of(batch, job.counter.count(batch)).redundant)
