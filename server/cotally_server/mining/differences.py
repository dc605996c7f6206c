"""The sets of conditions that could set a first group of transactions apart from a second.

The last rank marks the first group. Pattern growth counts it and the copied part of the second in
one pass. More of the second could only weaken a set, so one that fails already is ruled out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, BoolArray, FloatArray, Int32Array
from cotally_server.mining.discover import Goal
from cotally_server.mining.growth.work import Search
from cotally_server.mining.task import Assignment
from cotally_server.stats.fisher import least_significant_counts, passing

_LIMITED_COUNTS, _LIMITS = 2**14, 256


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


def may_differ(
    goal: Goal, first: int, sizes: AnyArray, count: AnyArray, versus: AnyArray
) -> BoolArray:
    """Which of some sets reach the seed's score and their level, with these counts."""
    firsts, met = np.full(len(count), first), count + versus
    chosen = goal.score(met, firsts, count) >= max(goal.seed, goal.by == "lift")
    return passing(chosen, goal.log10_levels[sizes], goal.n, met, firsts, count)


def most_versus(goal: Goal, first: int, size: int) -> Int32Array:
    """As `Search` has it. It grows with the count, so a few counts stand for those below them."""
    last = min(first, _LIMITED_COUNTS)
    counts = np.unique(np.geomspace(1, last, _LIMITS).round().astype(np.int64))
    most, sizes = np.full(len(counts), -1), np.full(len(counts), size)
    for bit in reversed(range((goal.n - first + 1).bit_length())):
        more = np.minimum(most + (1 << bit), goal.n - first)
        most = np.where(may_differ(goal, first, sizes, counts, more), more, most)
    limits = np.maximum.accumulate(most).repeat(np.diff(counts, prepend=-1))
    return np.append(limits, goal.n).astype(np.int32)


@dataclass(frozen=True)
class FindCandidates:
    goal: Goal
    first: int  # transactions in the first group
    search: Search

    def run(self, job: Assignment) -> Iterator[Table]:
        goal = self.goal
        for table in job.grow(self.search):
            sizes, count, versus = table["items"].sizes, table["count"], table["versus_count"]
            chosen = may_differ(goal, self.first, sizes, count, versus)
            if self.search.has_every_row:  # then the last condition can be seen to add something
                first = np.where(sizes == 1, self.first, table["parent_count"])
                n = np.where(sizes == 1, goal.n, first + table["parent_versus"])
                chosen = passing(chosen, goal.log10_levels[sizes], n, count + versus, first, count)
            yield table.without("parent_count", "parent_versus").take(chosen)
