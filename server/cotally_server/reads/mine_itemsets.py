"""MineMIS, and what the other mining calls share with it."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import Answer, NamedScope, Names, State
from cotally_server.dataset.view import View
from cotally_server.errors import InvalidArgumentError
from cotally_server.mining.frequent import FindItemsets
from cotally_server.mining.growth.work import Search
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import ANY_SIZE, Constraints, ItemCounts, Kind, rank_items
from cotally_server.mining.task import Task, too_many_results
from cotally_server.mining.thresholds import Thresholds
from cotally_server.search.dynamic_mis import LiveCopies
from cotally_server.search.scheduler import Scheduler
from cotally_server.trees.scope import EVERYTHING, Scope

_ROWS_IN_A_PIECE = 2**16
_MOST_TO_SPELL_AS_FOUND = size_threshold(2**14, 5)


class NamedConstraints(NamedTuple):
    min_size: int = 1
    max_size: int = ANY_SIZE
    containing: Names = ()
    excluding: Names = ()

    def resolve(self, snapshot: Snapshot) -> Constraints:
        required, excluded = snapshot.id_set(self.containing), snapshot.id_set(self.excluding)
        if set(required) & set(excluded):
            raise InvalidArgumentError("An item can't be both in `containing` and in `excluding`.")
        return Constraints(self.min_size, self.max_size, required, excluded)


@dataclass(frozen=True)
class Mining:
    thresholds: Thresholds
    constraints: NamedConstraints = field(default_factory=NamedConstraints)
    kind: Kind = Kind.ALL
    limit: int | None = None
    scope: NamedScope = field(default_factory=NamedScope)


class MiningPlan(NamedTuple):
    """A mining call at one revision: its ids, its thresholds, and the items' counts."""

    mining: Mining
    state: State
    scope: Scope
    constraints: Constraints
    item_counts: ItemCounts
    mis: Int32Array
    unknown: Names

    @staticmethod
    def of(view: View, mining: Mining) -> "MiningPlan":
        snapshot, state = view.snapshot, view.state
        constraints = mining.constraints.resolve(snapshot)
        counts = view.item_counts(constraints.required)
        mis = mining.thresholds.minimum_counts(view.counts, state.transactions, snapshot.ids_of)
        return MiningPlan(mining, state, view.scope, constraints, counts, mis, snapshot.unknown)

    def schedule(
        self,
        view: View,
        live: LiveCopies,
        cleanup: ExitStack,
        mis: Int32Array | None = None,
        floor: int = 1,
    ) -> Scheduler:
        """A search at the request's thresholds, or else at `mis`."""
        thresholds, own = self.mining.thresholds, mis is None
        mis = self.mis if mis is None else mis
        ranking = rank_items(self.item_counts, mis, self.constraints, self.mining.kind, floor)
        if self.scope != EVERYTHING or ranking.required or floor > 1 or thresholds == Thresholds():
            return Scheduler(view, ranking, cleanup)
        return Scheduler(view, ranking, cleanup, partial(live.copy_for, (thresholds, own)))

    def answer(self, search: Scheduler, table: Table, truncated: bool = False) -> Answer:
        ranking = search.ranking
        names, by_name = self.item_counts.names[ranking.items], np.empty_like(ranking.name_order)
        by_name[ranking.name_order] = np.arange(len(by_name))
        return Answer(
            self.state, table, names, self.unknown, truncated, None, search.is_live, by_name
        )


Found = tuple[MiningPlan, Scheduler, Table, bool]


def mine_itemsets(snapshot: Snapshot, mining: Mining, live: LiveCopies) -> Iterator[Answer]:
    for plan, search, table, truncated in find_itemsets(snapshot, mining, live):
        yield plan.answer(search, table, truncated)


def find_itemsets(snapshot: Snapshot, mining: Mining, live: LiveCopies) -> Iterator[Found]:
    """At least one table, with ranks for items."""
    view, most = View(snapshot, mining.scope), snapshot.limits.max_results
    plan = MiningPlan.of(view, mining)
    if mining.limit is not None:
        yield from _most_frequent(view, plan, mining.limit, live)
        return
    with ExitStack() as cleanup:
        search = plan.schedule(view, live, cleanup)
        snapshot.release()
        task = FindItemsets(Search.of(mining.kind, plan.constraints), most)
        for table in every_result(search, task, most):
            yield plan, search, table, False


def every_result(search: Scheduler, task: Task, max_results: int) -> Generator[Table, None, None]:
    total = 0
    with closing(search.stream(task)) as tables:
        for table in tables:
            total += table.n
            if total > max_results:
                raise too_many_results(max_results)
            if table.n:
                yield table
    if not total:
        yield Table()


def _most_frequent(view: View, plan: MiningPlan, limit: int, live: LiveCopies) -> Iterator[Found]:
    """Searches above a floor, which prunes the copy, and lowers it until there are enough."""
    view.snapshot.limits.check("max_results", limit)
    kind = plan.mining.kind
    floor = 1 if kind is Kind.MAXIMAL else _kth_largest(plan.item_counts.reach, limit + 1)
    while True:
        with ExitStack() as cleanup:
            search = plan.schedule(view, live, cleanup, floor=floor)
            if is_last := floor <= plan.mis.min(initial=floor):
                view.snapshot.release()
            task = FindItemsets(Search.of(kind, plan.constraints, floor), limit)
            board = _best(search, task, limit + 1, is_last)
            if board.bar or is_last:
                view.snapshot.release()
                table, truncated = board.first(limit)
                del board
                for start in range(0, max(table.n, 1), _ROWS_IN_A_PIECE):
                    yield (
                        plan,
                        search,
                        table.take(slice(start, start + _ROWS_IN_A_PIECE)),
                        truncated,
                    )
                return
        floor = max(floor // 4, 1)


def _best(search: Scheduler, task: FindItemsets, k: int, is_last: bool) -> Leaderboard:
    """A long search meets many times k itemsets, so it finds the bar before it spells any out."""
    anchors, board = search.ranking.anchors, Leaderboard(k, search.ranking.name_order)
    if k > _MOST_TO_SPELL_AS_FOUND and task.search.kind != Kind.GENERATORS:
        scores = search.best(replace(task, is_spelled=False), board.scores(), anchors)
        if not (scores.bar or is_last):
            return board
        board = replace(board, bar=scores.bar)
    return search.best(task, board, anchors)


def _kth_largest(counts: AnyArray, k: int) -> int:
    counts = counts[counts > 0]
    return (
        int(np.partition(counts, -min(k, len(counts)))[-min(k, len(counts))]) if len(counts) else 1
    )
