"""MineMIS and MineRules."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.dataset import Dataset
from cotally_server.dataset.search import OpenSearch
from cotally_server.dataset.values import Answer, NamedScope, Names
from cotally_server.dataset.view import View
from cotally_server.errors import InvalidArgumentError
from cotally_server.mining.database import ANY_SIZE, Census, Constraints, Kind, rank_items
from cotally_server.mining.frequent import FindItemsets
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.rules import Bounds, FindRules, Shape
from cotally_server.mining.task import Task, too_many_results
from cotally_server.mining.thresholds import Thresholds
from cotally_server.mining.work import Search
from cotally_server.stats.corrections import Significance
from cotally_server.trees.shard import EVERYTHING, Scope


class NamedConstraints(NamedTuple):
    min_size: int = 1
    max_size: int = ANY_SIZE
    containing: Names = ()
    excluding: Names = ()

    def resolve(self, view: View) -> Constraints:
        required, excluded = view.id_set(self.containing), view.id_set(self.excluding)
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


@dataclass(frozen=True)
class RuleChoice:
    bounds: Bounds
    significance: Significance
    by: str
    min_confidence: float
    max_consequent_size: int
    keep_redundant: bool
    not_antecedent: Names
    not_consequent: Names


class Mine:
    """What a mining call takes from its view: the thresholds at that revision, and a copy."""

    def __init__(self, view: View, mining: Mining) -> None:
        self.mining, self.state = mining, view.state
        self.constraints = mining.constraints.resolve(view)
        self.census: Census = view.census(self.constraints.required)
        self.mis = mining.thresholds.minimum_counts(
            view.counts, view.state.transactions, view.ids_of
        )
        self._view = view

    @property
    def unknown(self) -> Names:
        return self._view.unknown

    @property
    def basis(self) -> tuple[Constraints, Scope]:
        """The ids that the request's names have at this revision."""
        return self.constraints, self._view.scope

    @property
    def searched_scope(self) -> Scope:
        """The transactions that can add to the count of a result."""
        within, without = self._view.scope
        return Scope(tuple({*within, *self.constraints.required}), without)

    def open(
        self, catalog: Catalog, cleanup: ExitStack, mis: Int32Array | None = None, floor: int = 1
    ) -> OpenSearch:
        """At the request's thresholds, or else at `mis`."""
        mining, own = self.mining, mis is None
        mis = self.mis if mis is None else mis
        ranking = rank_items(self.census, mis, self.constraints, mining.kind, floor)
        is_plain = self._view.scope == EVERYTHING and not ranking.required and floor == 1
        shared_by = (
            (mining.thresholds, own) if is_plain and mining.thresholds != Thresholds() else None
        )
        return OpenSearch(catalog, self._view, ranking, cleanup, shared_by)

    def answer(self, search: OpenSearch, table: Table, truncated: bool = False) -> Answer:
        names = self.census.names[search.ranking.items]
        return Answer(self.state, table, names, self.unknown, truncated)


Found = Iterator[tuple[Mine, OpenSearch, Table, bool]]


def mine_itemsets(catalog: Catalog, name: str, mining: Mining, cancel: Cancel) -> Iterator[Answer]:
    for mine, search, table, truncated in find_itemsets(catalog, catalog.get(name), mining, cancel):
        yield mine.answer(search, table, truncated)


def find_itemsets(catalog: Catalog, dataset: Dataset, mining: Mining, cancel: Cancel) -> Found:
    """At least one table, with ranks for items."""
    if mining.limit is not None:
        yield _most_frequent(catalog, dataset, mining, mining.limit, cancel)
        return
    with ExitStack() as cleanup:
        with catalog.view(dataset, mining.scope, cancel) as view:
            mine = Mine(view, mining)
            search = mine.open(catalog, cleanup)
        task = FindItemsets(Search.of(mining.kind, mine.constraints), catalog.limits.max_results)
        for table in every_result(search, task, catalog.limits.max_results):
            yield mine, search, table, False


def every_result(search: OpenSearch, task: Task, max_results: int) -> Iterator[Table]:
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


def _most_frequent(
    catalog: Catalog, dataset: Dataset, mining: Mining, limit: int, cancel: Cancel
) -> tuple[Mine, OpenSearch, Table, bool]:
    """Searches above a floor, which prunes the copy, and lowers it until there are enough."""
    catalog.limits.check("max_results", limit)
    floor = 1 if mining.kind is Kind.MAXIMAL else 0
    while True:
        with ExitStack() as cleanup:
            with catalog.view(dataset, mining.scope, cancel) as view:
                mine = Mine(view, mining)
                floor = floor or _kth_largest(mine.census.reach, limit + 1)
                search = mine.open(catalog, cleanup, floor=floor)
            task = FindItemsets(Search.of(mining.kind, mine.constraints, floor), limit)
            board = Leaderboard(limit + 1, search.ranking.name_order)
            board = search.best(task, board, search.ranking.anchors)
        if board.bar or floor <= mine.mis.min(initial=floor):
            return mine, search, *_first(board, limit)
        floor = max(floor // 4, 1)


def _kth_largest(counts: AnyArray, k: int) -> int:
    counts = counts[counts > 0]
    return (
        int(np.partition(counts, -min(k, len(counts)))[-min(k, len(counts))]) if len(counts) else 1
    )


def _first(board: Leaderboard, limit: int) -> tuple[Table, bool]:
    """A board of one more than `limit` tells whether anything was left out."""
    return board.table.take(slice(limit)).without("score"), board.table.n > limit


def mine_rules(
    catalog: Catalog, name: str, mining: Mining, choice: RuleChoice, cancel: Cancel
) -> Iterator[Answer]:
    limits = catalog.limits
    limits.check("max_results", mining.limit or 0)
    with ExitStack() as cleanup:
        with catalog.view(catalog.get(name), mining.scope, cancel) as view:
            mine = Mine(view, mining)
            sides = [view.id_set(names) for names in (choice.not_antecedent, choice.not_consequent)]
            search = mine.open(catalog, cleanup)
        constraints = mine.constraints._replace(min_size=max(mine.constraints.min_size, 2))
        barred = (np.isin(search.ranking.items, side) for side in sides)
        largest = min(limits.max_itemset_size, constraints.max_size)
        task = FindRules(
            Search.of(Kind.ALL, constraints),
            Shape(
                choice.max_consequent_size, choice.min_confidence, choice.keep_redundant, *barred
            ),
            choice.bounds,
            mine.state.transactions,
            choice.significance.log10_rule_levels(
                view.distinct_items, largest, choice.max_consequent_size
            ),
            choice.by,
            limits.max_results,
        )
        if mining.limit is None:
            for table in every_result(search, task, limits.max_results):
                yield mine.answer(search, table)
        else:
            board = Leaderboard(mining.limit + 1, search.ranking.name_order)
            board = search.best(task, board, search.ranking.anchors)
            yield mine.answer(search, *_first(board, mining.limit))
