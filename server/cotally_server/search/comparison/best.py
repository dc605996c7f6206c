"""The k strongest differences between two groups. Pattern growth finds the sets that could be."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import offsets
from cotally_server.dataset.budget import Reservation
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.view import View
from cotally_server.mining.differences import (
    FindCandidates,
    least_counts,
    may_differ,
    measures,
    most_versus,
)
from cotally_server.mining.discover import Goal
from cotally_server.mining.growth.work import GENERATORS, Search
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Constraints, Kind, Ranking, rank_items
from cotally_server.mining.rules import SUBSETS_IN_A_PIECE
from cotally_server.pool.requests import After
from cotally_server.search.comparison.conditions import Conditions
from cotally_server.search.comparison.copies import BlockCopy, SampledRows
from cotally_server.search.comparison.counts import ConditionCounter, IndexConditions
from cotally_server.search.comparison.verdicts import Verdicts
from cotally_server.search.dynamic_cfp_growth import PrunedCopy
from cotally_server.search.scheduler import Copy, Scheduler

_USUAL_SIZE, _SEED_CONDITIONS = size_threshold(4, 2), 48
# Blocks of bits suit transactions that meet at least one condition in so many.
_SPARSEST_BLOCKS = size_threshold(64, 3)
_FEW_ROWS = size_threshold(2**14, 8)  # which cost next to nothing to copy
_BITS_FOR_A_ROUND = size_threshold(2**31, 2**8)  # fewer take less time than another round
_SETS_IN_A_FIRST_ROUND = size_threshold(128, 2)
_BYTES_FOR_A_LISTED_TID = 16  # with the room that a bitmap may take instead


class DifferenceSearch:
    """`cleanup` frees what the workers hold, and the room in the budget that the results take."""

    def __init__(
        self,
        first: View,
        both: StratifiedView,
        conditions: Conditions,
        goal: Goal,
        cleanup: ExitStack,
    ) -> None:
        snapshot, counts = first.snapshot, conditions.item_counts
        self._goal, self._first, self._view = goal, first.state.transactions, both.view
        self._floors, self._cleanup = least_counts(goal, self._first), cleanup
        least = np.full(len(counts.counts), self._floors[0], np.int32)
        # For closed itemsets an excluded item stays, as the last rank and as no anchor.
        ranking = rank_items(counts, least, Constraints(excluded=(conditions.marker,)), Kind.CLOSED)
        self.ranking, self._conditions = ranking._replace(has_groups=True), conditions
        ranked = conditions.ranked(ranking)
        self._counts, occurrences = ranked.counts, int(ranked.counts.sum(dtype=np.int64))
        self._is_dense = goal.n * len(ranking.items) <= _SPARSEST_BLOCKS * occurrences
        ranked = ranked.as_bitmaps() if self._is_dense else ranked
        wanted, second = max(self._first, _FEW_ROWS), goal.n - self._first
        self._share = 1.0 if self._is_dense or second <= 2 * wanted else wanted / second

        self._room = cleanup.enter_context(Reservation(snapshot.budget))
        self._counter = ConditionCounter(snapshot, key := snapshot.pool.new_key(), goal.strata)
        self.verdicts = Verdicts(self._counter, goal, len(ranking.items) - 1)
        if len(ranking.anchors):
            bitmap = snapshot.state.transactions // 8
            sizes = np.minimum(ranked.counts * np.int64(_BYTES_FOR_A_LISTED_TID), bitmap)
            cleanup.enter_context(snapshot.budget.reserve(int(sizes.sum())))
            cleanup.callback(snapshot.pool.forget, key)
            index = IndexConditions(
                key, snapshot.shards, ranked, first.scope, both.view.scope, both.layout
            )
            snapshot.ask_shards(After([snapshot.pool.tidying()], index, background=True))

    def best(self, k: int) -> Table:
        """The many sets that are larger than usual wait for the bar that the smaller ones set."""
        board, largest = Leaderboard(k, self.ranking.name_order), len(self._floors) - 1
        self._goal = replace(self._goal, seed=self._seed(board))
        scheduler = Scheduler(self._view, self.ranking, self._cleanup, self._copy)
        for sizes in ((1, min(_USUAL_SIZE, largest)), (_USUAL_SIZE + 1, largest)):
            if sizes[0] <= largest and len(self.ranking.anchors):
                with closing(scheduler.stream(self._task(*sizes, board))) as tables:
                    for table in tables:
                        board = self._add_best(self._fully_counted(table, board), board)
        return board.table.without("score")

    def _seed(self, board: Leaderboard) -> float:
        """The kth best score among a few promising conditions and their pairs."""
        goal, counts, met = self._goal, self.ranking.counts[:-1], self._counts[:-1]
        ranks = np.flatnonzero(
            may_differ(goal, self._first, np.ones_like(met), counts, met - counts)
        )
        excess = counts[ranks] - met[ranks] * (self._first / goal.n)
        ranks = ranks[np.argsort(-excess)[:_SEED_CONDITIONS]]
        if len(self._floors) <= 3 or len(ranks) * (len(ranks) + 1) // 2 < board.k:
            return -np.inf
        sets = Rows.of_matrix(ranks[np.column_stack(np.triu_indices(len(ranks)))])
        sets = sets.ordered_by(self._counts)  # which makes a rank with itself a set of one
        count, met = self.verdicts.counted(sets)
        table = Table(items=sets, count=count, versus_count=met - count).take(count > 0)
        return goal.least_score(self._add_best(self._hopeful(table, goal), board))

    def _copy(self, view: View, ranking: Ranking, cleanup: ExitStack) -> Copy:
        groups, counts = self._counter.key, self._conditions.counts_in_both
        if self._is_dense:
            return BlockCopy(groups, len(counts), view, ranking, cleanup)
        share = (self._first + self._share * (self._goal.n - self._first)) / self._goal.n
        source = SampledRows(groups, self._share)
        return PrunedCopy(view, ranking.items, cleanup, source=source, counts=counts, share=share)

    def _hopeful(self, table: Table, goal: Goal) -> Table:
        counts = table["count"], table["versus_count"]
        return table.take(may_differ(goal, self._first, table["items"].sizes, *counts))

    def _above(self, board: Leaderboard) -> Goal:
        return replace(self._goal, seed=self._goal.least_score(board))

    def _task(self, smallest: int, largest: int, board: Leaderboard) -> FindCandidates:
        goal, sizes = self._above(board), np.arange(largest + 1)
        scoring = goal.floors(np.full(1, self._first), goal.seed)
        floors = np.maximum(self._floors[np.maximum(sizes, smallest)], scoring).astype(np.int32)
        search = Search(GENERATORS, smallest, largest, floors, 1, np.zeros(1, np.int32))
        families = self._conditions.families(self.ranking)
        search = search._replace(families=families, has_every_row=self._share == 1)
        if self._is_dense and goal.n > 2 * _FEW_ROWS:
            search = search._replace(most_versus=most_versus(goal, self._first, largest))
        return FindCandidates(goal, self._first, search)

    def _fully_counted(self, table: Table, board: Leaderboard) -> Table:
        """Each round counts more of the second group, for the sets that still have a chance."""
        goal, share = self._above(board), self._share
        table["items"] = table["items"].ordered_by(self._counts)
        while share < 1 and table.n:
            is_last = table.n * goal.n * (1 - share) < _BITS_FOR_A_ROUND
            start, share = share, 1.0 if is_last else min(3 * share, 1.0)
            table["versus_count"] += self._counter.count_in_second(table["items"], start, share)
            table = self._hopeful(table, goal)
        return table

    def _add_best(self, table: Table, board: Leaderboard) -> Leaderboard:
        """Tests the best first, until the rest are under the bar."""
        goal, most = self._goal, max(board.k, _SETS_IN_A_FIRST_ROUND)
        counts, met = table["count"], table["count"] + table["versus_count"]
        scores = goal.score(met, np.full(1, self._first), counts)
        left = np.lexsort((-counts, -scores))
        while True:
            if bar := board.bar:
                is_tied = (scores[left] == bar.score) & (counts[left] >= bar.count_)
                left = left[(scores[left] > bar.score) | is_tied]
            if not len(left):
                return board
            work = offsets(2 << table["items"].sizes[left[:most]])
            taken = pieces(work, SUBSETS_IN_A_PIECE)[0].stop
            conditions = self.verdicts.sifted(table.take(left[:taken]))
            left, most = left[taken:], 8 * most
            rules = self.verdicts.differences([(self._counter, conditions)])
            versus = rules["antecedent_count"] - rules["count"]
            found = measures(rules["count"], versus, self._first, goal.n)
            found |= {name: rules[name] for name in ("log10_p", "adjusted_log10_p", "log10_alpha")}
            found |= {"conditions": conditions.take(rules["owner"]), "score": found[goal.by]}
            self._room.resize(board.bytes_to_add(found))
            board = board.add(found)
