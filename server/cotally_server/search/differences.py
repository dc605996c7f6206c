"""The k strongest differences between two groups, and what each is owed to.

A difference is a real rule whose consequent is the first group's mark. Pattern growth finds the
sets that could be one, and the shards count those sets' subsets on their own transactions.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import RowLists, Table
from cotally_server.arrays.types import AnyArray, offsets
from cotally_server.dataset.budget import Reservation
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.view import View
from cotally_server.mining.differences import (
    FindCandidates,
    least_counts,
    may_differ,
    measures,
    most_versus,
    passing,
)
from cotally_server.mining.discover import Goal
from cotally_server.mining.growth.tags import joined
from cotally_server.mining.growth.work import GENERATORS, Search
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Constraints, Kind, Ranking, rank_items
from cotally_server.mining.rules import SUBSETS_IN_A_PIECE, each_item_adds, measured_rules
from cotally_server.pool.requests import After
from cotally_server.search.condition_copies import BlockCopy, SampledRows
from cotally_server.search.condition_counts import ConditionCounter, IndexConditions
from cotally_server.search.conditions import Conditions
from cotally_server.search.dynamic_cfp_growth import PrunedCopy
from cotally_server.search.scheduler import Copy, Scheduler
from cotally_server.stats.adjusted import start_adjusted
from cotally_server.stats.verdicts import count_every_subset
from cotally_server.trees.query_tree import EVERY_SUBSET, Batch

_USUAL_SIZE, _SEED_CONDITIONS = size_threshold(4, 2), 48
_SPARSEST_BLOCKS = size_threshold(
    64, 3
)  # they suit transactions that meet one condition in so many
_FEW_ROWS = size_threshold(2**14, 8)  # which cost next to nothing to copy
_BITS_FOR_A_ROUND = size_threshold(2**31, 2**8)  # fewer take less time than another round
_SETS_IN_A_FIRST_ROUND = size_threshold(128, 2)
_BYTES_FOR_A_LISTED_TID, _COPIES_OF_A_BOARD = 16, 4  # with the room that a bitmap takes instead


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

    def owners(self, conditions: Rows) -> RowLists:
        """What each of the differences, which are in order, is owed to."""
        sets = [frozenset(conditions.row(row).tolist()) for row in range(conditions.n)]
        owed_to: list[list[int]] = [[] for _ in sets]
        holders: dict[int, set[int]] = {}
        for row, each in enumerate(sets):
            for condition in each:
                holders.setdefault(condition, set()).add(row)

        def blame(suspicions: list[tuple[list[int], list[int]]]) -> None:
            """Each has some rows, and the owners whose transactions are set aside for them."""
            suspicions = [each for each in suspicions if all(each)]
            tests = [
                (
                    self._counter.without(sets[each] for each in owners),
                    conditions.take(np.array(rows)),
                )
                for rows, owners in suspicions
            ]
            pairs = [(row, owners) for rows, owners in suspicions for row in rows]
            passed = set(self._differences(tests)["owner"].tolist() if tests else ())
            for test, (row, owners) in enumerate(pairs):
                owed_to[row] = owed_to[row] if test in passed else owners

        supersets = (set.intersection(*map(holders.__getitem__, each)) for each in sets)
        blame([([row], sorted(each - {row})) for row, each in enumerate(supersets)])
        for row, each in enumerate(sets):
            if not owed_to[row]:
                weaker = range(row + 1, len(sets))
                blame([([at for at in weaker if not (owed_to[at] or each < sets[at])], [row])])
        return RowLists(Rows.of(owed_to), conditions)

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
        count, met = self._counted(sets)
        table = Table(items=sets, count=count, versus_count=met - count).take(count > 0)
        return goal.least_score(self._add_best(self._hopeful(table, goal), board))

    def _copy(self, view: View, ranking: Ranking, cleanup: ExitStack) -> Copy:
        groups, counts = self._counter.key, self._conditions.counts_in_both
        if self._is_dense:
            return BlockCopy(groups, len(counts), view, ranking, cleanup)
        share = (self._first + self._share * (self._goal.n - self._first)) / self._goal.n
        source = SampledRows(groups, self._share)
        return PrunedCopy(view, ranking.items, cleanup, source=source, counts=counts, share=share)

    def _counted(self, sets: Rows) -> AnyArray:
        """In the first group, and in both."""
        return self._counter.count(Batch.of(self._marked(sets), 1)).reshape(-1, 2).T

    def _marked(self, sets: Rows) -> Rows:
        return joined(sets, Rows.of_matrix(np.full((sets.n, 1), len(self.ranking.items) - 1)))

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
            conditions = self._sifted(table.take(left[:taken]))
            left, most = left[taken:], 8 * most
            rules = self._differences([(self._counter, conditions)])
            versus = rules["antecedent_count"] - rules["count"]
            found = measures(rules["count"], versus, self._first, goal.n)
            found |= {name: rules[name] for name in ("log10_p", "adjusted_log10_p", "log10_alpha")}
            found |= {"conditions": conditions.take(rules["owner"]), "score": found[goal.by]}
            self._room.resize(_COPIES_OF_A_BOARD * (board.nbytes + found.nbytes))
            board = board.add(found)

    def _sifted(self, table: Table) -> Rows:
        """Most sets are a difference with an idle condition, which the few differences show up."""
        sets: Rows = table["items"]
        for position in range(sets.longest - 1):
            if sets.n * self._goal.n < _BITS_FOR_A_ROUND // 16:
                break
            masks = (1 << sets.sizes) - 1 & ~(1 << np.minimum(position, sets.sizes - 1))
            first, n = self._counted(sets.parts(np.arange(sets.n), masks))
            levels, met = (
                self._goal.log10_levels[sets.sizes],
                table["count"] + table["versus_count"],
            )
            table = table.take(
                passing(np.ones(sets.n, np.bool_), levels, n, met, first, table["count"])
            )
            sets = table["items"]
        return sets

    def _differences(self, tests: Sequence[tuple[ConditionCounter, Rows]]) -> Table:
        """The tests of the sets that are differences. `owner` is a set's place among them all."""
        marked = [self._marked(each) for _, each in tests]
        batches = [
            (among, Batch.of(each, EVERY_SUBSET))
            for (among, _), each in zip(tests, marked, strict=True)
        ]
        itemsets = Rows.concatenate(marked)
        evidence = count_every_subset(itemsets, lambda _: self._counter.count_each(batches))
        sides, levels = 1 << itemsets.sizes - 1, self._goal.log10_levels[itemsets.sizes - 1]
        rows = np.flatnonzero(each_item_adds(evidence, np.arange(itemsets.n), sides, levels))
        rules = measured_rules(evidence, rows, sides[rows], levels[rows])
        rules = rules.take(rules["significant"])
        start_adjusted(rules, rules["significant"], self._goal.strata)
        if self._goal.strata and self._goal.strata.divide_transactions:
            cuts = rules["owner"].searchsorted(offsets([each.n for each in marked]))
            parts = [rules.take(slice(*cut)) for cut in pairwise(cuts)]
            for (among, _), part in zip(tests, parts, strict=True):
                if part.n:
                    among.adjuster().adjust(
                        part, part["real"], itemsets.take(part["owner"]), part["side"]
                    )
            rules = Table.concatenate(parts)
        return rules.take(rules["real"])
