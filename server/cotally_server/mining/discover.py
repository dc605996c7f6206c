"""The k strongest real itemsets, by OPUS Miner's branch and bound.

Every superset of X that holds an item of count a has the split of that item against the rest. That
bounds the superset three ways: leverage by support(X) (1 − a/N), lift by N/a, and p by the most
extreme table for count(X). Each is a least count for X, which pattern growth takes as its floors.
The adjusted measures are never more favourable than the plain ones, so the bounds still hold.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, FloatArray, Int32Array, offsets
from cotally_server.mining.frequent import FIRST_BUFFER
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.driver import LARGEST_BUFFER
from cotally_server.mining.growth.work import Search
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Kind, Ranking
from cotally_server.mining.rules import SUBSETS_IN_A_PIECE
from cotally_server.mining.task import Assignment
from cotally_server.mining.thresholds import UNREACHABLE
from cotally_server.stats.adjusted import COUNTS_IN_A_PIECE, Adjuster
from cotally_server.stats.fisher import least_significant_counts, passing
from cotally_server.stats.strata import Strata
from cotally_server.stats.verdicts import (
    Count,
    Evidence,
    FisherSettings,
    are_redundant,
    count_every_subset,
    judge,
)
from cotally_server.trees.query_tree import Batch

_MARGIN = 1 - 1e-9  # keeps a tie with the bar in the search, whatever the rounding
_SEED_ITEMS = 64


@dataclass(frozen=True)
class Goal:
    by: str  # "leverage" or "lift"
    n: int
    log10_levels: FloatArray
    strata: Strata | None
    negative: bool = False
    seed: float = -np.inf  # a score that k itemsets are known to reach

    def least_score(self, board: Leaderboard | None) -> float:
        return max(self.seed, bar.score) if board and (bar := board.bar) else self.seed

    def floors(self, counts: AnyArray, score: float) -> AnyArray:
        """The least count of an itemset that reaches `score` and holds an item with each count."""
        share, score = counts / self.n, max(score, 0) * _MARGIN
        if self.by == "lift":
            return np.where(share * score > 1, UNREACHABLE, 1)
        floors = score * self.n / np.maximum(1 - share, 1e-12)
        return np.ceil(floors).clip(1, UNREACHABLE)

    def score(self, a: AnyArray, b: AnyArray, both: AnyArray) -> FloatArray:
        """Of one split, in the same arithmetic as a verdict's."""
        observed, expected = both.astype(np.int64) * self.n, a.astype(np.int64) * b
        if self.by == "lift":
            return observed / expected
        return (observed - expected) / (self.n * self.n)

    def qualify(self, itemsets: Rows, name_keys: Int32Array, adjuster: Adjuster) -> Table:
        """The verdicts on those that are real and have no redundant proper subset."""
        evidence = count_every_subset(itemsets, adjuster.counter.count)
        n, keys = int(evidence.vector[-1:].sum()), name_keys[itemsets.items]
        settings = FisherSettings(n, self.log10_levels, keys, self.negative)
        table = Table(judge(evidence, settings, adjuster.cancel), items=itemsets)
        table = table.take(table["productive"] & ~_has_redundant_subset(evidence))
        adjuster.adjust(table, table["productive"], table["items"])
        table["score"] = table[f"adjusted_{self.by}"] * (-1 if self.negative else 1)
        return table.take(table["real"])


def seed_score(
    goal: Goal, k: int, counts: Int32Array, keys: Int32Array, adjuster: Adjuster
) -> float:
    """The kth best leverage among the pairs of a few promising items, so that pruning can start."""
    items = np.flatnonzero(counts)
    promise = counts[items] * (1 - counts[items] / goal.n)
    if len(items) > _SEED_ITEMS:
        items = items[np.argpartition(-promise, _SEED_ITEMS)[:_SEED_ITEMS]]
    items = items[np.argsort(counts[items])]
    pairs = Rows.of_matrix(items[np.column_stack(np.triu_indices(len(items), 1))])
    scores = goal.qualify(pairs, keys, adjuster)["score"]
    return float(np.sort(scores)[-k]) if len(scores) >= k else -np.inf


class _Floors:
    """The floors of one search, which depend on an item only through its count."""

    def __init__(self, goal: Goal, ranking: Ranking, smallest: int, largest: int) -> None:
        commonest = np.maximum(ranking.counts, ranking.counts[: ranking.required].max(initial=0))
        self._counts, column = np.unique(commonest, return_inverse=True)
        self._goal, self._sizes, self._column = goal, (smallest, largest), column.astype(np.int32)
        levels = np.minimum(goal.log10_levels, goal.log10_levels[smallest])
        self._significant = least_significant_counts(goal.n, self._counts, levels[: largest + 1])

    def search_above(self, score: float) -> Search:
        scoring = self._goal.floors(self._counts, score).astype(np.int32)
        floors = np.maximum(self._significant, scoring).reshape(-1)
        return Search(int(Kind.GENERATORS), *self._sizes, floors, len(self._counts), self._column)


@dataclass
class FindReal:
    """Without a leaderboard, it yields all that could be in an itemset with the seed's score."""

    goal: Goal
    min_size: int
    max_size: int
    partners: Rows | None = None  # by rank, those with which it makes a real pair
    _floors: _Floors | None = None  # each worker makes them once

    def run(self, job: Assignment) -> Iterator[Table]:
        goal, ranking, board, counter = self.goal, job.ranking, job.board, job.counter
        self._floors = self._floors or _Floors(goal, ranking, max(self.min_size, 2), self.max_size)
        score, adjuster = goal.least_score(board), counter.adjuster(goal.strata)
        for table in job.grow(self._search_above(score), FIRST_BUFFER if board else LARGEST_BUFFER):
            wanted = score if board else -np.inf
            itemsets = self._passing_last_split(table, job, wanted).ordered_by(ranking.counts)
            itemsets = self._passing_item_splits(itemsets, ranking, wanted, counter.count)
            for piece in pieces(offsets(1 << itemsets.sizes), SUBSETS_IN_A_PIECE):
                found = goal.qualify(itemsets.take(piece), ranking.name_keys, adjuster)
                if board:
                    found = board.contenders(found)
                    board = board.add(found)
                if found.n:
                    yield found
            if goal.least_score(board) > score:
                score = goal.least_score(board)
                job.growth.search = self._search_above(score)

    def _search_above(self, score: float) -> Search:
        assert self._floors
        search = self._floors.search_above(score)
        return search._replace(partners=self.partners) if self.partners else search

    def _passes(
        self, a: AnyArray, b: AnyArray, both: AnyArray, size: AnyArray, score: float
    ) -> AnyArray:
        """Whether each split leaves its itemset a chance."""
        goal = self.goal
        return passing(goal.score(a, b, both) >= score, goal.log10_levels[size], goal.n, a, b, both)

    def _passing_last_split(self, table: Table, job: Assignment, score: float) -> Rows:
        """The search knows the counts for one split of each itemset, which rules out most."""
        itemsets, both = table["items"], table["count"]
        last = job.ranking.counts[itemsets.last_items()]
        passes = self._passes(last, table["parent_count"], both, itemsets.sizes, score)
        return self._reaching_by_stratum(itemsets.take(passes), both[passes], job.database, score)

    def _reaching_by_stratum(
        self, itemsets: Rows, both: AnyArray, database: Database, score: float
    ) -> Rows:
        """A pair's adjusted score takes only its items' counts, and often rules it out."""
        goal, pairs = self.goal, np.flatnonzero(itemsets.sizes == 2)
        if not (len(pairs) and goal.strata and (counts := database.items_by_stratum)):
            return itemsets
        reaches, share = np.ones(itemsets.n, np.bool_), 1 / np.maximum(goal.strata.sizes, 1)
        for piece in pieces(np.arange(len(pairs) + 1) * len(share), COUNTS_IN_A_PIECE):
            rows = pairs[piece]
            a, b = (counts.matrix[itemsets.items[itemsets.starts[rows] + at]] for at in (0, 1))
            expected = np.einsum("ps,s,ps->p", a, share, b) * _MARGIN
            if goal.by == "lift":
                reaches[rows] = both[rows] >= expected * max(score, 0)
            else:
                reaches[rows] = both[rows] >= expected + score * goal.n * _MARGIN
            reaches[rows] &= both[rows] + 1 > expected  # or its p is at least a half
        return itemsets.take(reaches)

    def _passing_item_splits(
        self, itemsets: Rows, ranking: Ranking, score: float, count: Count
    ) -> Rows:
        """The splits of one item against the rest take k counts, where all splits take 2^k."""
        if itemsets.longest <= 3:
            return itemsets
        batch = Batch.of(itemsets, itemsets.longest)
        vector, sizes = count(batch), itemsets.sizes
        owner = np.repeat(np.arange(itemsets.n), sizes)
        from_end = itemsets.starts[owner + 1] - np.arange(len(owner))
        own = batch.slots[owner]
        alone = ranking.counts[itemsets.items]
        passes = self._passes(alone, vector[own + from_end], vector[own], sizes[owner], score)
        return itemsets.take(itemsets.sum(passes) == sizes)


def _has_redundant_subset(evidence: Evidence) -> AnyArray:
    """Redundancy passes to supersets, so the immediate subsets tell."""
    itemsets = evidence.itemsets
    owner = np.repeat(np.arange(itemsets.n), itemsets.sizes)
    position = np.arange(len(owner)) - itemsets.starts[owner]
    masks = evidence.whole[owner] - (1 << position)
    return itemsets.sum(are_redundant(evidence, owner, masks)) > 0
