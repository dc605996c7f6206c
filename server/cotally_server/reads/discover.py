"""Discover."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import Answer, NamedScope
from cotally_server.dataset.view import View
from cotally_server.mining.discover import (
    CheckSelfSufficiency,
    FindProductive,
    Goal,
    seed_score,
)
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import ANY_SIZE, Constraints, ItemCounts, Ranking, rank_items
from cotally_server.mining.substitutes import FindSubstitutes, can_avoid
from cotally_server.reads.mine_itemsets import NamedConstraints
from cotally_server.search.scheduler import Scheduler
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


def discover(snapshot: Snapshot, asked: Discovery) -> Answer:
    limits = snapshot.limits
    limits.check("max_results", asked.k)
    largest = asked.constraints.max_size
    largest = limits.max_itemset_size if largest == ANY_SIZE else largest
    limits.check("max_itemset_size", max(largest, asked.constraints.min_size))
    view = View(snapshot, asked.scope)
    constraints = asked.constraints.resolve(snapshot)
    item_counts = view.item_counts(constraints.required)
    levels = Significance(asked.alpha).log10_levels(view.distinct_items, max(largest, 2))
    goal = Goal(asked.by, max(view.state.transactions, 1), levels, asked.negative)
    goal = _seeded(goal, asked.k, constraints, item_counts, view)
    ranking = _rank(goal, item_counts, constraints)
    with ExitStack() as cleanup:
        search = Scheduler(view, ranking, cleanup)
        snapshot.release()
        board = Leaderboard(asked.k, ranking.name_order)
        # By lift the rarest items are the most promising, and by leverage the commonest.
        anchors = (
            ranking.rarest_first if goal.by == "lift" and not goal.negative else ranking.anchors
        )
        smallest = max(constraints.min_size, len(constraints.required), 2)
        if goal.negative:
            if smallest == 2 <= largest:
                board = search.best(FindSubstitutes(goal), board, anchors)
        else:
            # Without a seed, the smallest itemsets set the bar before any deep search.
            if goal.seed == -np.inf and smallest < largest:
                board = search.best(FindProductive(goal, smallest, smallest), board, anchors)
                smallest += 1
            if smallest <= largest:
                board = search.best(FindProductive(goal, smallest, largest), board, anchors)
        table = board.table.without("score")
        if table.n:
            table.update(search.once(CheckSelfSufficiency(goal), board))
    names = item_counts.names[ranking.items]
    return Answer(view.state, table, names, snapshot.unknown, table.n == asked.k)


def _seeded(
    goal: Goal, k: int, constraints: Constraints, item_counts: ItemCounts, view: View
) -> Goal:
    admits_pairs = constraints.min_size <= 2 <= constraints.max_size and not constraints.required
    if goal.by != "leverage" or not admits_pairs:
        return goal
    counts = item_counts.counts.copy()
    counts[[item for item in constraints.excluded if item < len(counts)]] = 0
    return replace(
        goal,
        seed=seed_score(goal, k, counts, item_counts.name_keys, view.count, view.snapshot.cancel),
    )


def _rank(goal: Goal, item_counts: ItemCounts, constraints: Constraints) -> Ranking:
    """By count, without the items that no result can hold."""
    counts = item_counts.counts
    if goal.negative:
        commonest = counts.max(initial=0)
        can_score = counts * (commonest + 1.0) >= goal.seed * goal.n**2
        useful = can_avoid(goal, counts, commonest) & can_score
    else:
        fewest = fewest_significant(goal.n, goal.log10_levels[2])
        useful = counts >= np.maximum(goal.floors(counts, goal.seed), fewest)
    useful &= useful[[item for item in constraints.required if item < len(counts)]].all()
    pruned = item_counts._replace(reach=item_counts.reach * useful)
    return rank_items(pruned, np.ones(len(counts), np.int32), constraints)
