"""MineRules."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np

from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.values import Adjustment, Answer, Names
from cotally_server.dataset.view import View
from cotally_server.mining.growth.work import Search
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Kind, rank_items
from cotally_server.mining.rules import Bounds, FindBestRules, FindRules, Shape
from cotally_server.reads.mine_itemsets import Mining, MiningPlan, every_result
from cotally_server.search.dynamic_cfp_growth import pruned_copy
from cotally_server.search.dynamic_mis import LiveCopies
from cotally_server.search.scheduler import Scheduler
from cotally_server.stats.corrections import Significance


@dataclass(frozen=True)
class RuleChoice:
    bounds: Bounds
    significance: Significance
    adjustment: Adjustment
    by: str
    min_confidence: float
    max_consequent_size: int
    keep_redundant: bool
    not_antecedent: Names
    not_consequent: Names


def mine_rules(
    snapshot: Snapshot, mining: Mining, choice: RuleChoice, live: LiveCopies
) -> Iterator[Answer]:
    limits, view = snapshot.limits, View(snapshot, mining.scope)
    limits.check("max_results", mining.limit or 0)
    plan = MiningPlan.of(view, mining)
    sides = [snapshot.id_set(names) for names in (choice.not_antecedent, choice.not_consequent)]
    plan = plan._replace(unknown=snapshot.unknown)
    stratified = StratifiedView(view, choice.adjustment)
    with ExitStack() as cleanup:
        if stratified.layout:
            ranking = rank_items(plan.item_counts, plan.mis, plan.constraints)
            search = Scheduler(
                view, ranking, cleanup, partial(pruned_copy, layout=stratified.layout)
            )
        else:
            search = plan.schedule(view, live, cleanup)
        snapshot.release()
        constraints = plan.constraints._replace(min_size=max(plan.constraints.min_size, 2))
        barred = (np.isin(search.ranking.items, side) for side in sides)
        largest = min(limits.max_itemset_size, constraints.max_size)
        task = FindRules(
            Search.of(Kind.ALL, constraints),
            Shape(
                choice.max_consequent_size, choice.min_confidence, choice.keep_redundant, *barred
            ),
            choice.bounds,
            choice.significance.log10_rule_levels(
                view.distinct_items, largest, choice.max_consequent_size
            ),
            limits.max_results,
            stratified.strata,
        )
        if mining.limit is None:
            for table in every_result(search, task, limits.max_results):
                yield plan.answer(search, table)
        else:
            board = Leaderboard(mining.limit + 1, search.ranking.name_order)
            best = FindBestRules(task, choice.by)
            board = search.best(best, board, best.anchors(search.ranking))
            yield plan.answer(search, *board.first(mining.limit))
