"""What sets a first group of transactions apart from a second.

The last rank marks the first group, so a difference is a real rule whose consequent is that rank.
Pattern growth counts both groups in one pass. That settles nearly every set of conditions, and only
the rest have all their subsets counted.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import RowLists, Table
from cotally_server.arrays.types import AnyArray, FloatArray, Int32Array, offsets
from cotally_server.mining.discover import Goal
from cotally_server.mining.frequent import FIRST_BUFFER
from cotally_server.mining.growth.database import DatabaseCounter
from cotally_server.mining.growth.tags import joined
from cotally_server.mining.growth.work import GENERATORS, Search
from cotally_server.mining.rules import SUBSETS_IN_A_PIECE, each_item_adds, measured_rules
from cotally_server.mining.task import Assignment
from cotally_server.stats.fisher import LOG10_TOLERANCE, least_significant_counts, log10_p_values
from cotally_server.stats.verdicts import count_every_subset


def log10_levels(alpha: float, conditions: int, largest: int) -> FloatArray:
    """By size: the sets of k conditions share alpha / 2^k."""
    tests = (2**size * math.comb(conditions, size) or 1 for size in range(largest + 1))
    return np.array([math.log10(alpha) - math.log10(each) for each in tests])


def least_counts(goal: Goal, first: int) -> Int32Array:
    """By size, the least count in the first group of a difference of that size or larger."""
    levels = np.maximum.accumulate(np.append(goal.log10_levels[1], goal.log10_levels[1:])[::-1])
    return least_significant_counts(goal.n, np.full(1, first, np.int32), levels[::-1])[:, 0]


def measures(count: AnyArray, versus_count: AnyArray, first: int, n: int) -> Table:
    both, met = count.astype(np.int64), count.astype(np.int64) + versus_count
    return Table(
        count=both,
        versus_count=met - both,
        support=both / max(first, 1),
        versus_support=versus_count / max(n - first, 1),
        rate=both / np.maximum(met, 1),
        baseline_rate=np.full(len(both), first / max(n, 1)),
        lift=both * n / np.maximum(met * first, 1),
        leverage=(both * n - met * first) / max(n * n, 1),
    )


def _differences(goal: Goal, conditions: Rows, among: DatabaseCounter) -> tuple[AnyArray, Table]:
    """Which of these are differences, and their tests."""
    marker, sizes = np.full((conditions.n, 1), among.database.items - 1), conditions.sizes
    evidence = count_every_subset(joined(conditions, Rows.of_matrix(marker)), among.count)
    owner, levels = np.arange(conditions.n), goal.log10_levels[sizes]
    rows = np.flatnonzero(each_item_adds(evidence, owner, 1 << sizes, levels))
    rules = measured_rules(evidence, rows, 1 << sizes[rows], levels[rows])
    if rules["significant"].any():
        adjuster = among.adjuster(goal.strata)
        adjuster.adjust(rules, rules["significant"], evidence.itemsets.take(rows), rules["side"])
    rules = rules.take(rules.get("real", rules["significant"]))
    return rules["owner"], rules


@dataclass(frozen=True)
class FindDifferences:
    goal: Goal
    first: int  # transactions in the first group

    def run(self, job: Assignment) -> Iterator[Table]:
        goal, board = self.goal, job.board
        assert board is not None
        for table in job.grow(self._search_above(goal.least_score(board)), FIRST_BUFFER):
            hopeful = self._hopeful(table, goal.least_score(board)).ordered_by(job.ranking.counts)
            for piece in pieces(offsets(2 << hopeful.sizes), SUBSETS_IN_A_PIECE):
                conditions = hopeful.take(piece)
                rows, rules = _differences(goal, conditions, job.counter)
                if len(rows):
                    versus = rules["antecedent_count"] - rules["count"]
                    found = measures(rules["count"], versus, self.first, goal.n)
                    tests = {
                        name: rules[name] for name in ("log10_p", "adjusted_log10_p", "log10_alpha")
                    }
                    found = Table(
                        found, **tests, conditions=conditions.take(rows), score=found[goal.by]
                    )
                    found = board.contenders(found)
                    board = board.add(found)
                    yield found
            job.growth.search = self._search_above(goal.least_score(board))

    def _search_above(self, score: float) -> Search:
        scoring = self.goal.floors(np.full(1, self.first), score)
        floors = np.maximum(least_counts(self.goal, self.first), scoring).astype(np.int32)
        return Search(GENERATORS, 1, len(floors) - 1, floors, 1, np.zeros(1, np.int32))

    def _hopeful(self, table: Table, score: float) -> Rows:
        """Those that reach the score, pass overall, and whose last condition adds something."""
        goal, sizes, first = self.goal, table["items"].sizes, np.full(table.n, self.first)
        both, met = table["count"], table["count"] + table["versus_count"]
        parent_first = np.where(sizes == 1, first, table["parent_count"])
        parent = np.where(sizes == 1, goal.n, parent_first + table["parent_versus"])
        chosen = goal.score(met, first, both) >= max(score, 1 if goal.by == "lift" else 0)
        for n, with_first in ((parent, parent_first), (np.full(table.n, goal.n), first)):
            rows = np.flatnonzero(chosen)
            levels = goal.log10_levels[sizes[rows]]
            log10_p = log10_p_values(n[rows], met[rows], with_first[rows], both[rows], levels)
            chosen[rows] = log10_p <= levels + LOG10_TOLERANCE
        hopeful: Rows = table["items"].take(chosen)
        return hopeful


@dataclass(frozen=True)
class FindOwners:
    """Yields one table with what each difference of the leaderboard is owed to."""

    goal: Goal

    def run(self, job: Assignment) -> Iterator[Table]:
        assert job.board is not None
        conditions: Rows = job.board.table["conditions"]
        sets = [frozenset(conditions.row(row).tolist()) for row in range(conditions.n)]
        owed_to: list[list[int]] = [[] for _ in sets]
        holders: dict[int, set[int]] = {}
        for row, each in enumerate(sets):
            for condition in each:
                holders.setdefault(condition, set()).add(row)

        def blame(rows: list[int], owners: list[int]) -> None:
            if rows and owners:
                rest = job.counter.without(sets[owner] for owner in owners)
                passing, _ = _differences(self.goal, conditions.take(np.array(rows)), rest)
                for row in np.delete(rows, passing).tolist():
                    owed_to[row] = owners

        for row, each in enumerate(sets):
            blame([row], sorted(set.intersection(*map(holders.__getitem__, each)) - {row}))
        for row, each in enumerate(sets):
            if not owed_to[row]:
                weaker = range(row + 1, len(sets))
                blame(
                    [other for other in weaker if not (owed_to[other] or each < sets[other])], [row]
                )
        yield Table(owed_to=RowLists(Rows.of(owed_to), conditions))
