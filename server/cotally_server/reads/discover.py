"""Discover."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import BoolArray, Int32Array, offsets
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.values import Adjustment, Answer, NamedScope
from cotally_server.dataset.view import View
from cotally_server.mining.discover import FindReal, Goal, seed_score
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import ANY_SIZE, Constraints, ItemCounts, Ranking, rank_items
from cotally_server.mining.self_sufficiency import self_sufficiency
from cotally_server.mining.substitutes import FindSubstitutes, can_avoid
from cotally_server.reads.mine_itemsets import NamedConstraints
from cotally_server.search.dynamic_cfp_growth import pruned_copy
from cotally_server.search.scheduler import Scheduler
from cotally_server.stats.adjusted import Adjuster
from cotally_server.stats.corrections import Significance
from cotally_server.stats.fisher import fewest_significant


@dataclass(frozen=True)
class Discovery:
    k: int
    by: str
    alpha: float
    constraints: NamedConstraints
    negative: bool
    scope: NamedScope
    adjustment: Adjustment


def discover(snapshot: Snapshot, asked: Discovery, cleanup: ExitStack) -> Answer:
    """The answer has its room in the budget until `cleanup` closes."""
    search = _Search(snapshot, asked, cleanup)
    board = search.avoiding() if asked.negative else search.attracting()
    table = board.table.without("score")
    if table.n:
        run = search.scheduler.side_by_side
        table.update(self_sufficiency(table["items"], search.goal, snapshot.pool.size, run))
    names = search.item_counts.names[search.scheduler.ranking.items]
    return Answer(search.view.state, table, names, snapshot.unknown, table.n == asked.k)


class _Search:
    def __init__(self, snapshot: Snapshot, asked: Discovery, cleanup: ExitStack) -> None:
        limits, largest = snapshot.limits, asked.constraints.max_size
        self._largest = largest = limits.max_itemset_size if largest == ANY_SIZE else largest
        limits.check("max_results", asked.k)
        limits.check("max_itemset_size", max(largest, asked.constraints.min_size))
        self.view = view = View(snapshot, asked.scope)
        constraints = asked.constraints.resolve(snapshot)
        self._smallest = max(constraints.min_size, len(constraints.required), 2)
        # What avoids a required item best is never with it, so that item prunes nothing.
        self.item_counts = view.item_counts(() if asked.negative else constraints.required)
        stratified = StratifiedView(view, asked.adjustment, asked.negative)
        self._needs_real_pairs = bool(stratified.layout) and not asked.negative
        self._schedule = partial(
            Scheduler,
            view,
            cleanup=cleanup,
            make_copy=partial(pruned_copy, layout=stratified.layout),
        )

        levels = Significance(asked.alpha).log10_levels(view.distinct_items, max(largest, 2))
        n = max(view.state.transactions, 1)
        self.goal = Goal(asked.by, n, levels, stratified.strata, asked.negative)
        if asked.by == "leverage" and self._smallest == 2 <= largest and not constraints.required:
            counts = view.counts.copy()
            counts[[item for item in constraints.excluded if item < len(counts)]] = 0
            keys = self.item_counts.name_keys
            self.goal = replace(
                self.goal, seed=seed_score(self.goal, asked.k, counts, keys, stratified.adjuster)
            )
        useful = _useful(self.goal, view.counts)
        if self._needs_real_pairs:
            for item in constraints.required:
                useful &= self._partners_of(item, useful, stratified.adjuster)
        self.scheduler = self._schedule(_rank(self.item_counts, useful, constraints))
        self._board = Leaderboard(asked.k, self.scheduler.ranking.name_order)

    def avoiding(self) -> Leaderboard:
        if not self._smallest == 2 <= self._largest:
            return self._board
        anchors = self.scheduler.ranking.anchors
        return self.scheduler.best(FindSubstitutes(self.goal), self._board, anchors)

    def attracting(self) -> Leaderboard:
        goal, ranking, board = self.goal, self.scheduler.ranking, self._board
        smallest, largest, partners = self._smallest, self._largest, None
        # By lift the rarest items are the most promising, and by leverage the commonest.
        anchors = ranking.rarest_first if goal.by == "lift" else ranking.anchors
        # Without a seed, the smallest itemsets set the bar before any deep search.
        if (
            goal.seed == -np.inf
            and smallest < largest
            and (smallest == 2 or not self._needs_real_pairs)
        ):
            board = self.scheduler.best(FindReal(goal, smallest, smallest), board, anchors)
            smallest += 1
        if self._needs_real_pairs and largest > 2 and len(anchors):
            board, smallest, pairs = self._real_pairs(board, smallest)
            partners = _partners(pairs, len(ranking.items))
            lower = np.bincount(
                pairs.items.reshape(-1, 2).max(axis=1), minlength=len(ranking.items)
            )
            anchors = anchors[lower[anchors] >= smallest - 1 - ranking.required]
        if smallest <= largest and len(anchors):
            board = self.scheduler.best(FindReal(goal, smallest, largest, partners), board, anchors)
        return board

    def _real_pairs(self, board: Leaderboard, smallest: int) -> tuple[Leaderboard, int, Rows]:
        """Those that a result can hold. If pairs are yet to be searched for, this does that too."""
        goal = replace(self.goal, seed=self.goal.least_score(board))
        ranking = self.scheduler.ranking
        task, found = FindReal(goal, 2, 2), []
        if ranking.required:  # its copy has only the rows with those, but a pair is tested on all
            useful = np.zeros(len(self.view.counts), np.bool_)
            useful[ranking.items[ranking.required :]] = True
            everywhere = self.item_counts._replace(reach=self.item_counts.counts)
            other = self._schedule(_rank(everywhere, useful, Constraints()))
            ranks = ranking.labels(len(useful))[other.ranking.items]
            found = [table["items"].relabel(ranks) for table in other.stream(task)]
        elif self._smallest == 2 < smallest and not board.bar:  # which then has every real pair
            found = [board.table["items"]] if board.table.n else []
        else:
            for table in self.scheduler.stream(task):
                found.append(table["items"])
                board = board.add(table) if smallest == 2 else board
            smallest = max(smallest, 3)
        return board.settled(), smallest, Rows.concatenate(found)

    def _partners_of(self, item: int, useful: BoolArray, adjuster: Adjuster) -> BoolArray:
        """Marks the item, and the useful ones that make a real pair with it."""
        marked = np.zeros_like(useful)
        if item < len(useful):
            others = np.setdiff1d(np.flatnonzero(useful & (self.item_counts.reach > 0)), item)
            pairs = Rows.of_matrix(np.column_stack((others, np.full(len(others), item))))
            real = self.goal.qualify(
                pairs.ordered_by(self.view.counts), self.item_counts.name_keys, adjuster
            )
            marked[real["items"].items] = True
        return marked


def _partners(pairs: Rows, ranks: int) -> Rows:
    one, other = pairs.items, pairs.items.reshape(-1, 2)[:, ::-1].reshape(-1)
    return Rows(offsets(np.bincount(one, minlength=ranks)), other[np.lexsort((other, one))])


def _useful(goal: Goal, counts: Int32Array) -> BoolArray:
    """The items that a result can hold."""
    if goal.negative:
        commonest = counts.max(initial=0)
        can_score = counts * (commonest + 1.0) >= goal.seed * goal.n**2
        useful: BoolArray = can_avoid(goal, counts, commonest) & can_score
        return useful
    fewest = fewest_significant(goal.n, goal.log10_levels[2])
    return counts >= np.maximum(goal.floors(counts, goal.seed), fewest)


def _rank(item_counts: ItemCounts, useful: BoolArray, constraints: Constraints) -> Ranking:
    """By count."""
    useful = useful & useful[[item for item in constraints.required if item < len(useful)]].all()
    pruned = item_counts._replace(reach=item_counts.reach * useful)
    return rank_items(pruned, np.ones(len(useful), np.int32), constraints)
